"""Which GPU architectures a library holds code for, from its fatbin headers alone."""

import mmap
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpuready._binaries.errors import UnreadableBinaryError
from gpuready._model.kernels import Kernels, capability_of

_MAGIC = struct.pack("<I", 0xBA55ED50)
_CONTAINER = struct.Struct("<6xHQ")  # header size, payload size
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")  # kind, header size, payload size, architecture, flags
_PREFIXES = {1: "compute", 2: "sm"}
_ARCHITECTURE_SPECIFIC = 0x100000
_FAMILY_SPECIFIC = 0x200000

# Builds carry a few optional kernels for GPUs that the bulk of their code does not serve.
_SHARE_OF_FULL_SUPPORT = 0.5


def read_kernels(libraries: Iterable[Path]) -> Kernels:
    """The architectures that these libraries, taken together, really support."""
    return supported(sum(map(count_entries, libraries), Counter[str]()))


def supported(counts: Counter[str]) -> Kernels:
    # Kernels written for one architecture alone come on top of its share, and set no scale.
    general = [count for name, count in counts.items() if not name.endswith("a")]
    least = max(general or counts.values(), default=0) * _SHARE_OF_FULL_SUPPORT
    names = sorted((name for name in counts if counts[name] >= least), key=_by_generation)
    return Kernels(
        native=tuple(name for name in names if name.startswith("sm_")),
        ptx=tuple(name for name in names if name.startswith("compute_")),
    )


def count_entries(library: Path) -> Counter[str]:
    try:
        with (
            library.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            start, size = _pe_section(data) if data[:2] == b"MZ" else _elf_section(library)
            if start + size > len(data):
                raise ValueError("the file is cut short")
            return Counter(_entries(data, start, start + size))
    except (OSError, ValueError, OverflowError, struct.error) as error:
        raise UnreadableBinaryError(f"{library.name}: {error}") from error


def _entries(data: mmap.mmap, position: int, end: int) -> Iterator[str]:
    # Containers are padded to an alignment that varies with the toolkit.
    while (position := data.find(_MAGIC, position, end)) >= 0:
        header_size, payload_size = _CONTAINER.unpack_from(data, position)
        entry = position + header_size
        position = entry + payload_size
        if header_size < _CONTAINER.size or position > end:
            raise ValueError("a fatbin container overruns its section")
        while entry < position:
            kind, header_size, payload_size, architecture, flags = _ENTRY.unpack_from(data, entry)
            if header_size < _ENTRY.size:
                raise ValueError("a fatbin entry has no header")
            entry += header_size + payload_size
            if kind in _PREFIXES:
                yield f"{_PREFIXES[kind]}_{architecture}{_suffix(flags)}"


def _suffix(flags: int) -> str:
    if flags & _ARCHITECTURE_SPECIFIC:
        return "a"
    return "f" if flags & _FAMILY_SPECIFIC else ""


def _by_generation(name: str) -> tuple[tuple[int, int], str]:
    return capability_of(name), name


def _elf_section(library: Path) -> tuple[int, int]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with library.open("rb") as file:
            section = ELFFile(file).get_section_by_name(".nv_fatbin")
            return (section["sh_offset"], section["sh_size"]) if section else (0, 0)
    except ELFError as error:
        raise ValueError(error) from error


def _pe_section(data: mmap.mmap) -> tuple[int, int]:
    import pefile

    try:
        sections = pefile.PE(data=data, fast_load=True).sections
    except pefile.PEFormatError as error:
        raise ValueError(error) from error
    for section in sections:
        if section.Name == b".nv_fatb":  # PE cuts section names to eight bytes
            return section.PointerToRawData, section.SizeOfRawData
    return 0, 0
