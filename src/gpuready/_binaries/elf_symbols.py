"""The symbols that an ELF file asks for, and the look-up of those it defines."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice

from gpuready._binaries.elf_dynamic import DT_STRTAB, VERSION_INDEX, Dynamic
from gpuready._binaries.elf_file import ElfFile
from gpuready._binaries.elf_hash import GnuHashTable, Reference, SysvHashTable, gnu_hash
from gpuready._binaries.elf_relocations import relocated_symbols
from gpuready._binaries.errors import UnreadableBinaryError

_HASH, _SYMTAB, _GNU_HASH, _VERSYM = 4, 6, 0x6FFFFEF5, 0x6FFFFFF0
_GLOBAL, _WEAK, _UNIQUE = 1, 2, 10
_TLS = 6
_CODE_AND_DATA = (0, 1, 2, 5, _TLS, 10)
_EXPORTED = {bond << 4 | kind for bond in (_GLOBAL, _WEAK, _UNIQUE) for kind in _CODE_AND_DATA}
_VISIBLE = (0, 3)
_ABSOLUTE = 0xFFF1
_UNVERSIONED, _OLDEST_VERSION = 1, 2
_MOST_SYMBOLS, _MOST_UNDEFINED = 1 << 22, 1 << 17


class SymbolTable:
    def __init__(self, file: ElfFile, dynamic: Dynamic) -> None:
        if _SYMTAB not in dynamic.tags:
            raise UnreadableBinaryError("is damaged: it has no symbol table")
        self._file, self._dynamic, self._tags = file, dynamic, dynamic.tags
        self._symbols = file.offset_of(self._tags[_SYMTAB])

    def undefined(self) -> list[Reference]:
        """Without the weak ones."""
        return self._references(self._undefined())

    def used(self, *, lazily: bool = False) -> list[Reference]:
        """Those of `undefined` that loading the file looks for."""
        undefined = self._undefined()
        relocated = relocated_symbols(self._file, self._dynamic, lazily=lazily)
        return self._references({each: undefined[each] for each in relocated if each in undefined})

    def address(self, name: bytes) -> int | None:
        """Of the symbol's default version."""
        found = self._definitions([Reference.to(name)])
        return next((address for _, address, version in found if version <= VERSION_INDEX), None)

    def satisfied(self, references: Iterable[Reference]) -> set[Reference]:
        """By the rules of glibc's `check_match`."""
        # A program's copy of a library's datum has the version that the program needs.
        names = {index: need.name for index, need in self._dynamic.version_needs.items()}
        names |= self._dynamic.version_definitions
        satisfied = set()
        for reference, _, version in self._definitions(references):
            index, default = version & VERSION_INDEX, version <= VERSION_INDEX
            if reference.version:
                matches = names[index] == reference.version if index in names else default
            else:
                matches = default or index <= _OLDEST_VERSION
            if matches:
                satisfied.add(reference)
        return satisfied

    def _undefined(self) -> dict[int, int]:
        """The offset of each one's name, by its index."""
        # Linkers put them before the hashed ones, but state no number where none is hashed.
        count = self._table.unhashed if self._table else 0
        if count <= 1:
            count = max(relocated_symbols(self._file, self._dynamic, lazily=False), default=0) + 1
        symbols = self._file.records(self._file.layout("I8xBxH", "IBxH16x"), self._symbols, count)
        found = (
            (index, name)
            for index, (name, info, section) in enumerate(islice(symbols, _MOST_SYMBOLS))
            if not section and info >> 4 == _GLOBAL
        )
        return dict(islice(found, _MOST_UNDEFINED))

    def _references(self, undefined: dict[int, int]) -> list[Reference]:
        names, versions = self._names(undefined.values()), self._versions(undefined)
        hashes = {offset: gnu_hash(name) for offset, name in names.items()}
        needs = {key: (need.name, need.file) for key, need in self._dynamic.version_needs.items()}
        return [
            Reference(names[name], hashes[name], *needs.get(versions[index] & VERSION_INDEX, ()))
            for index, name in undefined.items()
        ]

    def _definitions(self, references: Iterable[Reference]) -> list[tuple[Reference, int, int]]:
        """Each with the address and version of every symbol that has its name."""
        candidates = list(self._table.candidates(references)) if self._table else []
        layout, wide = self._file.layout("II4xBBH", "IBBHQ8x"), self._file.wide
        symbols = self._file.records_at(layout, self._symbols, (index for _, index in candidates))
        exported = {}
        for index, fields in symbols.items():
            if wide:
                name, info, other, section, address = fields
            else:
                name, address, info, other, section = fields
            placed = address or section == _ABSOLUTE or info & 15 == _TLS
            if section and placed and info in _EXPORTED and other & 3 in _VISIBLE:
                exported[index] = name, address
        names, versions = (
            self._names(name for name, _ in exported.values()),
            self._versions(exported),
        )
        return [
            (reference, symbol[1], versions[index])
            for reference, index in candidates
            if (symbol := exported.get(index)) and names[symbol[0]] == reference.name
        ]

    @cached_property
    def _table(self) -> GnuHashTable | SysvHashTable | None:
        if _GNU_HASH in self._tags:
            return GnuHashTable(self._file, self._file.offset_of(self._tags[_GNU_HASH]))
        if _HASH in self._tags:
            return SysvHashTable(self._file, self._file.offset_of(self._tags[_HASH]))
        return None

    def _names(self, offsets: Iterable[int]) -> dict[int, bytes]:
        return self._file.strings_at(self._file.offset_of(self._tags[DT_STRTAB]), offsets)

    def _versions(self, indexes: Collection[int]) -> Mapping[int, int] | Sequence[int]:
        if _VERSYM not in self._tags or not indexes:
            return dict.fromkeys(indexes, _UNVERSIONED)
        return self._file.numbers("H", self._file.offset_of(self._tags[_VERSYM]), max(indexes) + 1)
