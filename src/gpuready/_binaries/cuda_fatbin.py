"""NVIDIA's fatbins: a run of containers, each with one source file's code for several GPUs."""

from collections.abc import Iterator
from struct import Struct
from typing import NamedTuple

from gpuready._binaries.errors import OpaqueBinaryError, UnreadableBinaryError
from gpuready._binaries.region import Region

MAGIC = b"\x50\xed\x55\xba"
_CONTAINER = Struct("<6xHQ")  # header size, payload size
# kind, header size, padded size, packed size, minor and major version, architecture, flags
_ENTRY = Struct("<H2xIQI4xHHI8xQ")
_PREFIXES = {1: "compute", 2: "sm"}
_ARCHITECTURES = range(10, 1000)
_ARCHITECTURE_SPECIFIC = 0x100000
_FAMILY_SPECIFIC = 0x200000


class Entry(NamedTuple):
    """A cubin or a PTX file. For PTX, `version` is that of its language."""

    name: str
    version: tuple[int, int]
    flags: int
    packed_size: int
    payload: Region


def entries(section: Region) -> Iterator[Entry]:
    position, known, unknown = 0, False, False
    # Containers are padded to an alignment that varies with the toolkit.
    while (start := section.find(position, MAGIC)) is not None:
        header_size, size = section.record(_CONTAINER, start)
        if header_size < _CONTAINER.size:
            raise UnreadableBinaryError("is damaged: a fatbin has no header")
        container, offset = section.part(start + header_size, size), 0
        position = start + header_size + size
        while offset < container.size:
            fields = container.record(_ENTRY, offset)
            kind, header_size, size, packed_size, minor, major, number, flags = fields
            if header_size < _ENTRY.size or (kind in _PREFIXES and number not in _ARCHITECTURES):
                raise UnreadableBinaryError("is damaged: a fatbin's entry makes no sense")
            payload = container.part(offset + header_size, size)
            offset += header_size + size
            if kind in _PREFIXES:
                known = True
                name = f"{_PREFIXES[kind]}_{number}{_suffix(flags)}"
                yield Entry(name, (major, minor), flags, packed_size, payload)
            else:
                unknown = True
    if section.size and not position:
        raise UnreadableBinaryError("is damaged: its section of CUDA kernels holds no fatbin")
    if unknown and not known:
        raise OpaqueBinaryError("holds CUDA code that is neither cubins nor PTX, such as LTO IR")


def _suffix(flags: int) -> str:
    if flags & _ARCHITECTURE_SPECIFIC:
        return "a"
    return "f" if flags & _FAMILY_SPECIFIC else ""
