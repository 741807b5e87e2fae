"""What the start of a cubin tells."""

import re
from contextlib import suppress
from struct import Struct

from gpuready._binaries.cuda_fatbin import Entry
from gpuready._binaries.decompress import lz4_start, zstd_start
from gpuready._binaries.errors import UnreadableBinaryError

_LZ4, _ZSTD = 0x2000, 0x8000
_ELF = b"\x7fELF"
# Older cubins have the toolkit as their ELF version (124). Later ones name it in a note.
_HEADER = Struct("<20xI")
_TOOLKITS = range(30, 200)
_NOTE = re.compile(rb"Cuda compilation tools, release (\d\d\.\d\d?)\b")
_LONGEST_START = 1 << 20
_LARGEST_STUB = 4096


def toolkit_of(cubin: Entry) -> str | None:
    if len(header := _start(cubin, _HEADER.size)) < _HEADER.size:
        return None
    (version,) = _HEADER.unpack(header)
    if version in _TOOLKITS:
        return f"{version // 10}.{version % 10}"
    match = _NOTE.search(_start(cubin, _LONGEST_START))
    return match.group(1).decode() if match else None


def is_stub(entry: Entry) -> bool:
    """A cubin with no function, which nvcc leaves for its default GPU in kernel-less code."""
    if entry.payload.size > _LARGEST_STUB:
        return False
    data = _start(entry, _LONGEST_START)
    return b".shstrtab" in data and b".text" not in data


def _start(entry: Entry, size: int) -> bytes:
    """Nothing where it cannot be had: the entries' headers still stand."""
    data = entry.payload.read(0, _LONGEST_START)
    with suppress(UnreadableBinaryError):
        if entry.flags & _ZSTD:
            data = zstd_start(data, size)
        elif entry.flags & _LZ4:
            data = lz4_start(data[: entry.packed_size], size)
    return data[:size] if data.startswith(_ELF) else b""
