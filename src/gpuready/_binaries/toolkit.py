"""Which CUDA a library was built with, from its cubins or else its PTX."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from struct import Struct

import msgspec

from gpuready._binaries import cuda_fatbin
from gpuready._binaries.decompress import lz4_start, zstd_start
from gpuready._binaries.errors import UnreadableBinaryError
from gpuready._binaries.gpu_sections import gpu_sections
from gpuready._binaries.region import open_region
from gpuready._model.versions import numbers

_LZ4, _ZSTD = 0x2000, 0x8000
# Older cubins have the toolkit as their ELF version (124). Later ones name it in a note.
_HEADER = Struct("<4s16xI")
_TOOLKITS = range(30, 200)
_NOTE = re.compile(rb"Cuda compilation tools, release (\d\d\.\d\d?)\b")
_LONGEST_START = 1 << 20
_MOST_SAMPLES = 8


def built_with(library: Path) -> str | None:
    """The newest toolkit among a sample of its entries: a library can link in older code."""
    cubins: dict[str, cuda_fatbin.Entry] = {}
    ptx = (0, 0)
    with open_region(str(library)) as whole:
        section = gpu_sections(str(library), whole).cuda
        for entry in cuda_fatbin.entries(section) if section else ():
            if entry.name.startswith("compute_"):
                ptx = max(ptx, entry.version)
            elif entry.payload.size < cubins.setdefault(entry.name, entry).payload.size:
                cubins[entry.name] = entry
        sample = sorted(cubins.values(), key=lambda entry: entry.payload.size)[:_MOST_SAMPLES]
        found = max(filter(None, map(_in_cubin, sample)), key=numbers, default=None)
    return found or _ptx_releases().get(".".join(map(str, ptx)))


def _in_cubin(entry: cuda_fatbin.Entry) -> str | None:
    data = entry.payload.read(0, _LONGEST_START)

    def start(size: int) -> bytes:
        if entry.flags & _ZSTD:
            return zstd_start(data, size)
        return lz4_start(data, size) if entry.flags & _LZ4 else data[:size]

    with suppress(UnreadableBinaryError):  # the kernels' headers still stand
        magic, version = _HEADER.unpack(start(_HEADER.size).ljust(_HEADER.size, b"\0"))
        if magic != b"\x7fELF":
            return None
        if version in _TOOLKITS:
            return f"{version // 10}.{version % 10}"
        if match := _NOTE.search(start(_LONGEST_START)):
            return match.group(1).decode()
    return None


@cache
def _ptx_releases() -> dict[str, str]:
    data = Path(__file__).with_name("ptx_releases.toml").read_bytes()
    return msgspec.toml.decode(data, type=dict[str, str])
