"""The symbols that an ELF file asks for, and the look-up of those it defines."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from gpuready._binaries.elf_dynamic import DT_STRTAB, VERSION_INDEX, Dynamic
from gpuready._binaries.elf_file import ElfFile
from gpuready._binaries.elf_hash import GnuHashTable, SysvHashTable, gnu_hash
from gpuready._binaries.errors import UnreadableBinaryError

_PLTRELSZ, _HASH, _SYMTAB, _RELA, _RELASZ, _REL, _RELSZ = 2, 4, 6, 7, 8, 17, 18
_PLTREL, _JMPREL = 20, 23
_GNU_HASH, _VERSYM, _RELACOUNT, _RELCOUNT = 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFF9, 0x6FFFFFFA
_GLOBAL, _WEAK, _UNIQUE = 1, 2, 10
_TLS = 6
_CODE_AND_DATA = (0, 1, 2, 5, _TLS, 10)
_VISIBLE = (0, 3)
_ABSOLUTE = 0xFFF1
_OLDEST_VERSION = 2
_MOST_RELOCATIONS = 1 << 22
_MOST_SYMBOLS = 1 << 21
_MOST_TEXT = 16 << 20


class Reference(NamedTuple):
    """A symbol that has to be found. The linker saw its `version` in `library`."""

    name: bytes
    hash: int
    version: str | None = None
    library: str | None = None

    @classmethod
    def to(cls, name: bytes, version: str | None = None, library: str | None = None) -> "Reference":
        return cls(name, gnu_hash(name), version, library)


class Definition(NamedTuple):
    address: int
    size: int
    version_index: int
    hidden: bool  # an older version, which only those who name it get


class SymbolTable:
    def __init__(self, file: ElfFile, dynamic: Dynamic) -> None:
        if _SYMTAB not in dynamic.tags:
            raise UnreadableBinaryError("is damaged: it has no symbol table")
        self._file, self._dynamic, self._tags = file, dynamic, dynamic.tags
        self._names = file.offset_of(self._tags[DT_STRTAB])
        self._symbols = file.offset_of(self._tags[_SYMTAB])
        self._versions = file.offset_of(self._tags[_VERSYM]) if _VERSYM in self._tags else None
        self._layout, self._half = file.layout("IIIBBH", "IBBHQQ"), file.layout("H")

    def references(self, *, lazily: bool = False) -> list[Reference]:
        """The undefined symbols that are not weak; `lazily`, without those that are only called.

        The loader looks for no symbol but those that a relocation uses, and linkers leave others.
        """
        used = self._relocated(lazily)
        if max(used, default=0) > _MOST_SYMBOLS:
            raise UnreadableBinaryError("is damaged: a relocation names no symbol")
        layout = self._file.layout("I8xBxH", "IBxH16x")
        symbols = self._file.records(layout, self._symbols, max(used, default=-1) + 1)
        undefined = [
            (index, name)
            for index, (name, info, section) in enumerate(symbols)
            if not section and info >> 4 == _GLOBAL and index in used
        ]
        references, allowance = [], _MOST_TEXT
        for index, offset in undefined:
            name = self._file.string(self._names + offset)
            if (allowance := allowance - len(name) - 128) < 0:
                raise UnreadableBinaryError("is damaged: its names are of an absurd length")
            need = self._dynamic.version_needs.get(self._version_of(index) & VERSION_INDEX)
            references.append(Reference.to(name, *((need.name, need.file) if need else ())))
        return references

    def definitions(self, reference: Reference) -> Iterator[Definition]:
        """Of that name, in any version."""
        if not self._table:
            return
        for index in self._table.candidates(reference.name, reference.hash):
            fields = self._file.record(self._layout, self._symbols + index * self._layout.size)
            if self._file.wide:
                name, info, other, section, address, size = fields
            else:
                name, address, size, info, other, section = fields
            if (
                section
                and (address or section == _ABSOLUTE or info & 15 == _TLS)
                and info >> 4 in (_GLOBAL, _WEAK, _UNIQUE)
                and info & 15 in _CODE_AND_DATA
                and other & 3 in _VISIBLE
                and self._file.string(self._names + name) == reference.name
            ):
                version = self._version_of(index)
                yield Definition(address, size, version & VERSION_INDEX, version > VERSION_INDEX)

    def satisfies(self, reference: Reference) -> bool:
        """By the rules of glibc's `check_match`."""
        defaults = 0
        for found in self.definitions(reference):
            if reference.version:
                version = self._dynamic.version_definitions.get(found.version_index)
                # A program's copy of a library's datum has the version that the program needs.
                if need := self._dynamic.version_needs.get(found.version_index):
                    version = need.name
                if version == reference.version or not (version or found.hidden):
                    return True
            elif found.version_index <= _OLDEST_VERSION:
                return True
            else:
                defaults += not found.hidden
        return defaults == 1

    @cached_property
    def _table(self) -> GnuHashTable | SysvHashTable | None:
        if _GNU_HASH in self._tags:
            return GnuHashTable(self._file, self._file.offset_of(self._tags[_GNU_HASH]))
        if _HASH in self._tags:
            return SysvHashTable(self._file, self._file.offset_of(self._tags[_HASH]))
        return None

    def _version_of(self, index: int) -> int:
        if self._versions is None:
            return 1
        return self._file.record(self._half, self._versions + 2 * index)[0]

    def _relocated(self, lazily: bool) -> set[int]:
        file, tags = self._file, self._tags
        layouts = {_REL: file.layout("4xI", "8xQ"), _RELA: file.layout("4xI4x", "8xQ8x")}
        # Where each table starts, its size, its format, and how many of its first use no symbol.
        tables = [
            (_RELA, _RELASZ, _RELA, tags.get(_RELACOUNT, 0)),
            (_REL, _RELSZ, _REL, tags.get(_RELCOUNT, 0)),
        ]
        if not lazily or self._dynamic.binds_now:
            tables.append((_JMPREL, _PLTRELSZ, _REL if tags.get(_PLTREL) == _REL else _RELA, 0))
        used: set[int] = set()
        shift = 32 if file.wide else 8
        for start, size, kind, relative in tables:
            layout = layouts[kind]
            count = tags.get(size, 0) // layout.size - relative
            if count > _MOST_RELOCATIONS:
                raise UnreadableBinaryError("is damaged: a table is of an absurd size")
            if start in tags and count > 0:
                offset = file.offset_of(tags[start]) + relative * layout.size
                entries = file.records(layout, offset, count)
                used |= {min(info >> shift, _MOST_SYMBOLS + 1) for (info,) in entries}
        return used
