"""Small reads from a part of a file. Errors are worded to follow the file's name: "is empty"."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from struct import Struct
from typing import Any, BinaryIO, NamedTuple

from gpuready._binaries.errors import UnreadableBinaryError

_FIRST_WINDOW, _WIDEST_WINDOW = 64, 1 << 16


class Region(NamedTuple):
    """Offsets count from the region's start."""

    file: BinaryIO
    start: int
    size: int

    def part(self, offset: int, size: int | None = None) -> "Region":
        if offset + (size or 0) > self.size:
            raise UnreadableBinaryError("is cut short or damaged")
        return Region(self.file, self.start + offset, self.size - offset if size is None else size)

    def read(self, offset: int, most: int) -> bytes:
        if offset >= self.size:
            return b""
        self.file.seek(self.start + offset)
        return self.file.read(min(most, self.size - offset))

    def record(self, layout: Struct, offset: int = 0) -> tuple[Any, ...]:
        data = self.read(offset, layout.size)
        if len(data) < layout.size:
            raise UnreadableBinaryError("is cut short or damaged")
        return layout.unpack(data)

    def find(self, offset: int, *marks: bytes) -> int | None:
        """The first of any of these. It is nearly always at hand, so the window starts small."""
        window, overlap = _FIRST_WINDOW, max(map(len, marks))
        while data := self.read(offset, window + overlap):
            if found := [at for mark in marks if 0 <= (at := data.find(mark)) < window]:
                return offset + min(found)
            offset += window
            window = min(2 * window, _WIDEST_WINDOW)
        return None


@contextmanager
def open_region(path: str) -> Iterator[Region]:
    if "\0" in path:
        raise UnreadableBinaryError("cannot be read: its name holds a NUL")
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # opening a pipe could block for ever
            raise UnreadableBinaryError("is not a regular file")
        if not status.st_size:
            raise UnreadableBinaryError("is empty")
        with open(path, "rb", buffering=0) as file:
            yield Region(file, 0, status.st_size)
    except OSError as error:
        raise UnreadableBinaryError(f"cannot be read: {error.strerror}") from error
