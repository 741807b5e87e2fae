"""Which symbols an ELF file uses. The loader looks for no others, and linkers do leave others."""

from collections.abc import Iterator

from gpuready._binaries.elf_dynamic import Dynamic
from gpuready._binaries.elf_file import ElfFile
from gpuready._binaries.errors import UnreadableBinaryError

_PLTRELSZ, _RELA, _RELASZ, _REL, _RELSZ, _PLTREL, _JMPREL = 2, 7, 8, 17, 18, 20, 23
_RELACOUNT, _RELCOUNT = 0x6FFFFFF9, 0x6FFFFFFA
_MOST_RELOCATIONS = 1 << 22


def relocated_symbols(file: ElfFile, dynamic: Dynamic, *, lazily: bool) -> Iterator[int]:
    """Their indexes; `lazily`, without the functions that are looked for only when called."""
    tags = dynamic.tags
    layouts = {_REL: file.layout("4xI", "8xQ"), _RELA: file.layout("4xI4x", "8xQ8x")}
    # The tags of each table's start, size and format, and how many of its first use no symbol.
    tables = [
        (_RELA, _RELASZ, _RELA, tags.get(_RELACOUNT, 0)),
        (_REL, _RELSZ, _REL, tags.get(_RELCOUNT, 0)),
    ]
    if not lazily or dynamic.binds_now:
        tables.append((_JMPREL, _PLTRELSZ, _REL if tags.get(_PLTREL) == _REL else _RELA, 0))
    shift = 32 if file.wide else 8
    for start, size, kind, relative in tables:
        layout = layouts[kind]
        count = tags.get(size, 0) // layout.size - relative
        if count > _MOST_RELOCATIONS:
            raise UnreadableBinaryError("is damaged: a table is of an absurd size")
        if start in tags and count > 0:
            entries = file.records(
                layout, file.offset_of(tags[start]) + relative * layout.size, count
            )
            yield from (info >> shift for (info,) in entries)
