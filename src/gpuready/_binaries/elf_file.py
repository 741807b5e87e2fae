"""An ELF file's header and segments, and bounded reads from it.

Nothing is mapped: mapped pages count as our memory, and a file that shrinks would kill us.
"""

import os
import stat
import struct
import sys
from array import array
from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import BinaryIO, NamedTuple

from gpuready._binaries.errors import UnreadableBinaryError

ET_EXEC, ET_DYN = 2, 3
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_GNU_STACK = 1, 2, 3, 0x6474E551

_MAGIC = b"\x7fELF"
_LONGEST_HEADER = 64
# A damaged file can claim any size. Real tables are far smaller, or are read in pieces.
_LONGEST_READ = 16 << 20
_LONGEST_STRING = 1 << 20
_MOST_BYTES = 512 << 20
_MOST_TEXT = 16 << 20
_PIECE = 1 << 14  # entries
_WINDOW = 1 << 16


class Header(NamedTuple):
    ident: bytes
    kind: int
    machine: int
    version: int
    segments_at: int
    sections_at: int
    segment_size: int
    segment_count: int
    section_size: int
    section_count: int
    section_names: int

    @property
    def bits(self) -> int:
        return 32 * self.ident[4]

    @property
    def order(self) -> str:
        """As `struct` writes it."""
        return ">" if self.ident[5] == 2 else "<"


class Segment(NamedTuple):
    kind: int
    offset: int
    address: int
    size: int  # in the file
    flags: int


class ElfFile:
    """Errors are worded to follow the file's name: "is empty"."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file = file
        self._allowance = _MOST_BYTES
        self.size = size
        start = self.read(0, min(size, _LONGEST_HEADER))
        if not start:
            raise UnreadableBinaryError("is empty")
        if not _MAGIC.startswith(start[:4]):
            raise UnreadableBinaryError("is not an ELF file")
        if len(start) < _LONGEST_HEADER:
            raise UnreadableBinaryError("is cut short")
        self.wide = start[4] == 2
        self._order = ">" if start[5] == 2 else "<"
        layout = self.layout("16sHHI4xII6xHHHHH", "16sHHI8xQQ6xHHHHH")
        self.header = Header(*layout.unpack_from(start))

    def layout(self, narrow: str, wide: str | None = None) -> struct.Struct:
        """Of a record, given its fields in 32-bit files and, if they differ, in 64-bit ones."""
        return struct.Struct(self._order + (wide if wide and self.wide else narrow))

    def read(self, offset: int, size: int) -> bytes:
        self._allowance -= size
        if offset + size > self.size:
            raise UnreadableBinaryError("is cut short")
        if offset < 0 or not 0 <= size <= _LONGEST_READ or self._allowance < 0:
            raise UnreadableBinaryError("is damaged: a table is of an absurd size")
        self._file.seek(offset)
        data = self._file.read(size)
        if len(data) < size:
            raise UnreadableBinaryError("is cut short")
        return data

    def record(self, layout: struct.Struct, offset: int) -> tuple[int, ...]:
        return layout.unpack(self.read(offset, layout.size))

    def records(self, layout: struct.Struct, offset: int, count: int) -> Iterator[tuple[int, ...]]:
        for first in range(0, count, _PIECE):
            size = min(_PIECE, count - first) * layout.size
            yield from layout.iter_unpack(self.read(offset + first * layout.size, size))

    def numbers(self, code: str, offset: int, count: int) -> "array[int]":
        numbers = array(code)
        numbers.frombytes(self.read(offset, count * numbers.itemsize))
        if (self._order == ">") != (sys.byteorder == "big"):
            numbers.byteswap()
        return numbers

    def string(self, offset: int) -> bytes:
        size = 128
        while size <= _LONGEST_STRING and offset < self.size:
            text, end, _ = self.read(offset, min(size, self.size - offset)).partition(b"\0")
            if end:
                return text
            size *= 4
        raise UnreadableBinaryError("is damaged: a name has no end")

    def records_at(
        self, layout: struct.Struct, start: int, indexes: Iterable[int]
    ) -> dict[int, tuple[int, ...]]:
        """Scattered records of one table, by index, in far fewer reads than one each."""
        found, size, unpack = {}, layout.size, layout.unpack_from
        for near in _clusters(indexes, _WINDOW // size):
            first = near[0]
            data = self.read(start + first * size, (near[-1] - first + 1) * size)
            found.update({index: unpack(data, (index - first) * size) for index in near})
        return found

    def strings_at(self, start: int, offsets: Iterable[int]) -> dict[int, bytes]:
        found, allowance = {}, _MOST_TEXT
        for near in _clusters(offsets, _WINDOW):
            first = near[0]
            data = (
                self.read(start + first, near[-1] - first) + self.string(start + near[-1]) + b"\0"
            )
            for offset in near:
                found[offset] = text = data[offset - first : data.index(0, offset - first)]
                if (allowance := allowance - len(text)) < 0:
                    raise UnreadableBinaryError("is damaged: its names are of an absurd length")
        return found

    @cached_property
    def segments(self) -> list[Segment]:
        header, layout = self.header, self.layout("III4xI4xI4x", "IIQQ8xQ16x")
        if header.segment_count and header.segment_size != layout.size:
            raise UnreadableBinaryError("is damaged: its program headers are of the wrong size")
        records = self.records(layout, header.segments_at, header.segment_count)
        if self.wide:
            return [Segment(kind, at, to, size, flags) for kind, flags, at, to, size in records]
        return [Segment(*record) for record in records]

    @cached_property
    def loads(self) -> list[Segment]:
        """The segments that are mapped from the file."""
        return [each for each in self.segments if each.kind == PT_LOAD and each.size]

    def find_offset(self, address: int) -> int | None:
        """Where the bytes that are loaded at `address` lie in the file."""
        for segment in reversed(self.loads):  # a later one is mapped over an earlier one
            if 0 <= address - segment.address < segment.size:
                return segment.offset + address - segment.address
        return None

    def offset_of(self, table: int) -> int:
        if (offset := self.find_offset(table)) is None:
            raise UnreadableBinaryError("is damaged: a table lies outside what is loaded")
        return offset


def _clusters(places: Iterable[int], width: int) -> Iterator[list[int]]:
    ordered, start = sorted(set(places)), 0
    while start < len(ordered):
        end = bisect(ordered, ordered[start] + width, start)
        yield ordered[start:end]
        start = end


@contextmanager
def open_elf(path: str) -> Iterator[ElfFile]:
    try:
        status = _status(path)
        if not stat.S_ISREG(status.st_mode):  # opening a pipe could block for ever
            folder = stat.S_ISDIR(status.st_mode)
            raise UnreadableBinaryError("is a folder" if folder else "is not a regular file")
        with open(path, "rb", buffering=0) as file:
            yield ElfFile(file, status.st_size)
    except OSError as error:
        raise UnreadableBinaryError(f"cannot be read: {error.strerror}") from error


def _status(path: str) -> os.stat_result:
    try:
        return os.stat(path)
    except ValueError as error:
        raise UnreadableBinaryError("cannot be read: no file can have that name") from error
