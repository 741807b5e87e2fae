"""Reads ld.so.cache, in the format of glibc 2.32 and later and in the older two."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

_OLD_MAGIC, _NEW_MAGIC = b"ld.so-1.7.0", b"glibc-ld.so.cache1.1"
_OLD_HEADER, _OLD_ENTRY = struct.Struct("=12xI"), struct.Struct("=iII")
_NEW_HEADER, _NEW_ENTRY = struct.Struct("=20xI8xI12x"), struct.Struct("=iII4xQ")
_EXTENSIONS, _EXTENSION = struct.Struct("=II"), struct.Struct("=I4xII")
_EXTENSIONS_MAGIC, _SUBFOLDER_NAMES = 0xEAA42174, 1
_NAMED_SUBFOLDER = 1 << 62
_LONGEST_PATH = 4096
_MOST_ENTRIES = 1 << 17
_MOST_SUBFOLDERS = 256


class Entry(NamedTuple):
    path: str
    flags: int  # the kind of library and its architecture
    subfolder: str | None = None  # of glibc-hwcaps
    legacy: int = 0  # a bit for each legacy subfolder that it lies in


class Cache:
    """A damaged one is as good as none, as it is to the loader."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._base = 0  # what the offsets of strings count from
        self._rows: list[tuple[int, ...]] = []
        self._subfolders: list[str] = []
        with suppress(struct.error):
            self._read()

    def entries(self, name: str) -> list[Entry]:
        """In the cache's order. Like the loader, this halves the sorted list, and reads little."""
        wanted, low, high = _sort_key(os.fsencode(name)), 0, len(self._rows)
        while low < high:
            middle = (low + high) // 2
            if _sort_key(self._string(self._rows[middle][1])) > wanted:
                low = middle + 1
            else:
                high = middle
        return list(self._run(low, wanted))

    def _run(self, start: int, wanted: list[tuple[int, int]]) -> Iterator[Entry]:
        for flags, name, path, *rest in self._rows[start : start + _MOST_SUBFOLDERS]:
            if _sort_key(self._string(name)) != wanted:
                return
            entry, bits = Entry(os.fsdecode(self._string(path)), flags), sum(rest)
            if not bits & _NAMED_SUBFOLDER:
                yield entry._replace(legacy=bits)
            elif (index := bits & 0xFFFFFFFF) < len(self._subfolders):
                yield entry._replace(subfolder=self._subfolders[index])

    def _read(self) -> None:
        data, start = self._data, 0
        if data.startswith(_OLD_MAGIC):
            (count,) = _OLD_HEADER.unpack_from(data)
            end = _OLD_HEADER.size + count * _OLD_ENTRY.size
            start = end + -end % 8
            if not data.startswith(_NEW_MAGIC, start):
                self._base, self._rows = end, self._table(_OLD_ENTRY, _OLD_HEADER.size, count)
                return
        if data.startswith(_NEW_MAGIC, start):
            count, extensions = _NEW_HEADER.unpack_from(data, start)
            self._base, self._rows = start, self._table(_NEW_ENTRY, start + _NEW_HEADER.size, count)
            if extensions:
                self._read_subfolders(extensions)

    def _read_subfolders(self, offset: int) -> None:
        magic, count = _EXTENSIONS.unpack_from(self._data, offset)
        sections = self._table(_EXTENSION, offset + _EXTENSIONS.size, count)
        spans = {tag: (start, size) for tag, start, size in sections}
        if magic == _EXTENSIONS_MAGIC and _SUBFOLDER_NAMES in spans:
            start, size = spans[_SUBFOLDER_NAMES]
            names = self._table(struct.Struct("=I"), start, min(size // 4, _MOST_SUBFOLDERS))
            self._subfolders = [os.fsdecode(self._string(name)) for (name,) in names]

    def _table(self, layout: struct.Struct, start: int, count: int) -> list[tuple[int, ...]]:
        end = start + count * layout.size
        if end > len(self._data) or count > _MOST_ENTRIES:
            return []
        return list(layout.iter_unpack(self._data[start:end]))

    def _string(self, offset: int) -> bytes:
        start = self._base + offset
        return self._data[start : start + _LONGEST_PATH].partition(b"\0")[0]


def _sort_key(name: bytes) -> list[tuple[int, int]]:
    """ldconfig compares runs of digits as numbers, and puts them after any other character."""
    parts = re.findall(rb"(\d{1,18})|(.)", name, re.DOTALL)
    return [(1, int(digits)) if digits else (0, other[0]) for digits, other in parts]
