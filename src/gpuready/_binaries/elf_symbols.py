"""The symbols that an ELF file asks for, and the look-up of those it defines."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from gpuready._binaries.elf_dynamic import DT_STRTAB, VERSION_INDEX, Dynamic
from gpuready._binaries.elf_file import ElfFile
from gpuready._binaries.elf_hash import GnuHashTable, Reference, SysvHashTable
from gpuready._binaries.elf_relocations import MOST_SYMBOLS, relocated_symbols
from gpuready._binaries.errors import UnreadableBinaryError

_HASH, _SYMTAB, _GNU_HASH, _VERSYM = 4, 6, 0x6FFFFEF5, 0x6FFFFFF0
_GLOBAL, _WEAK, _UNIQUE = 1, 2, 10
_TLS = 6
_CODE_AND_DATA = (0, 1, 2, 5, _TLS, 10)
_VISIBLE = (0, 3)
_ABSOLUTE = 0xFFF1
_OLDEST_VERSION = 2
_MOST_TEXT = 16 << 20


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

    def references(self, among: Collection[int] | None = None) -> list[Reference]:
        """The undefined symbols that are not weak: all, or those `among` these indexes."""
        # Linkers put them before the hashed ones, but state no number where none is hashed.
        count = self._table.unhashed if self._table else 0
        if among is not None or count <= 1:
            count = max(self.relocated() if among is None else among, default=0) + 1
        if count > MOST_SYMBOLS:
            raise UnreadableBinaryError("is damaged: a table is of an absurd size")
        symbols = self._file.records(self._file.layout("I8xBxH", "IBxH16x"), self._symbols, count)
        undefined = (
            (index, name)
            for index, (name, info, section) in enumerate(symbols)
            if not section and info >> 4 == _GLOBAL and (among is None or index in among)
        )
        references, allowance = [], _MOST_TEXT
        for index, offset in undefined:
            name = self._file.string(self._names + offset)
            if (allowance := allowance - len(name) - 128) < 0:
                raise UnreadableBinaryError("is damaged: its names are of an absurd length")
            need = self._dynamic.version_needs.get(self._version_of(index) & VERSION_INDEX)
            references.append(Reference.to(name, *((need.name, need.file) if need else ())))
        return references

    def relocated(self, *, lazily: bool = False) -> set[int]:
        return relocated_symbols(self._file, self._dynamic, lazily=lazily)

    def satisfied(self, references: Iterable[Reference]) -> list[Reference]:
        likely = self._table.sift(references) if self._table else ()
        return [reference for reference in likely if self._satisfies(reference)]

    def definitions(self, reference: Reference) -> Iterator[Definition]:
        """Of that name, in any version."""
        if not self._table:
            return
        for index in self._table.candidates(reference):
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

    def _satisfies(self, reference: Reference) -> bool:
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
