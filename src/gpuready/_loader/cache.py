"""Reads ld.so.cache, in the format of glibc 2.32 and later and in the older two."""

import os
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
_LONGEST_NAME, _LONGEST_PATH = 255, 4096
_MOST_ENTRIES, _MOST_COPIES, _MOST_SUBFOLDERS = 1 << 16, 256, 256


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
        self._by_name: dict[bytes, list[tuple[int, ...]]] = {}
        for row in self._rows:
            if len(rows := self._by_name.setdefault(self._string(row[1]), [])) < _MOST_COPIES:
                rows.append(row)

    def entries(self, name: str) -> Iterator[Entry]:
        """In the cache's order."""
        for flags, _, path, *rest in self._by_name.get(os.fsencode(name), ()):
            entry, bits = Entry(os.fsdecode(self._string(path, _LONGEST_PATH)), flags), sum(rest)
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
            # The loader counts these from the file's start, even where ldconfig does not.
            self._subfolders = [os.fsdecode(self._string(at - self._base)) for (at,) in names]

    def _table(self, layout: struct.Struct, start: int, count: int) -> list[tuple[int, ...]]:
        end = start + count * layout.size
        if end > len(self._data) or count > _MOST_ENTRIES:
            return []
        return list(layout.iter_unpack(self._data[start:end]))

    def _string(self, offset: int, limit: int = _LONGEST_NAME) -> bytes:
        start = self._base + offset
        return self._data[start : start + limit].partition(b"\0")[0]
