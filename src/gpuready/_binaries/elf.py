"""Single questions about an ELF file. They raise `UnreadableBinaryError` and nothing else."""

import os
from pathlib import Path

from gpuready._binaries.elf_dynamic import read_dynamic
from gpuready._binaries.elf_file import open_elf
from gpuready._binaries.elf_symbols import SymbolTable
from gpuready._binaries.errors import UnreadableBinaryError

_NOT_IN_FILE = 8  # SHT_NOBITS
_IN_FIRST_SECTION = 0xFFFF
_MOST_SECTIONS = 1 << 18


def needed_libraries(library: Path) -> list[str]:
    """Nothing for a file that is not ELF, which the loader would not take either."""
    try:
        with open_elf(str(library)) as file:
            return list(read_dynamic(file).needed)
    except UnreadableBinaryError:
        return []


def section_span(path: str, name: str) -> tuple[int, int] | None:
    """The offset and size of the first section of that name, which lie inside the file."""
    with open_elf(path) as file:
        header, layout = file.header, file.layout("II8xIII12x", "II16xQQI20x")
        if not header.sections_at:
            return None
        # Numbers too large for the header are kept in the first section.
        *_, large_count, large_index = file.record(layout, header.sections_at)
        count = header.section_count or large_count
        index = large_index if header.section_names == _IN_FIRST_SECTION else header.section_names
        if header.section_size != layout.size or not index < count <= _MOST_SECTIONS:
            raise UnreadableBinaryError("is damaged: its section headers make no sense")
        _, _, offset, size, _ = file.record(layout, header.sections_at + index * layout.size)
        names, wanted = file.read(offset, size), os.fsencode(name) + b"\0"
        for name_at, kind, offset, size, _ in file.records(layout, header.sections_at, count):
            if kind != _NOT_IN_FILE and names.startswith(wanted, name_at):
                if offset + size > file.size:
                    raise UnreadableBinaryError("is cut short")
                return offset, size
    return None


def function_bytes(path: str, symbol: str, count: int) -> bytes | None:
    """The first bytes of an exported function or datum: fewer where the file ends before.

    None where there is no such symbol, or its bytes are not in the file.
    """
    with open_elf(path) as file:
        address = SymbolTable(file, read_dynamic(file)).address(os.fsencode(symbol))
        offset = None if address is None else file.find_offset(address)
        return None if offset is None else file.read(offset, min(count, file.size - offset))
