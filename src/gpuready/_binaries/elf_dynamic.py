"""What an ELF file tells the loader. Like the loader, this needs no section headers."""

import os
from collections.abc import Iterator
from struct import Struct
from typing import NamedTuple

from gpuready._binaries.elf_file import PT_DYNAMIC, PT_INTERP, ElfFile
from gpuready._binaries.errors import UnreadableBinaryError

DT_STRTAB = 5
_NEEDED, _SONAME, _RPATH, _BIND_NOW, _RUNPATH, _FLAGS = 1, 14, 15, 24, 29, 30
_FLAGS_1, _VERDEF, _VERNEED = 0x6FFFFFFB, 0x6FFFFFFC, 0x6FFFFFFE
_AUXILIARY, _FILTER = 0x7FFFFFFD, 0x7FFFFFFF
_DF_BIND_NOW = 0x8
_DF_1_NOW, _DF_1_NOOPEN, _DF_1_NODEFLIB, _DF_1_PIE = 0x1, 0x40, 0x800, 0x8000000
_VERSION_BASE, _VERSION_WEAK = 1, 2
VERSION_INDEX = 0x7FFF  # the bit above these marks a version that is not the default

_MOST_ENTRIES = 1 << 13
_MOST_TEXT = 1 << 20


class VersionNeed(NamedTuple):
    file: str
    name: str
    weak: bool


class Dynamic(NamedTuple):
    interpreter: str | None
    soname: str | None
    needed: tuple[str, ...]
    filters: dict[str, bool]  # libraries that supply its symbols, and whether each has to exist
    rpath: str | None
    runpath: str | None
    # Both by the index that the file's symbols refer to them with.
    version_needs: dict[int, VersionNeed]
    version_definitions: dict[int, str]
    versions: frozenset[str]  # those it defines, and its own name if it has a list of them
    tags: dict[int, int]

    @property
    def binds_now(self) -> bool:
        flagged = self.tags.get(_FLAGS, 0) & _DF_BIND_NOW or self._flag(_DF_1_NOW)
        return bool(flagged) or _BIND_NOW in self.tags

    @property
    def is_program(self) -> bool:
        return self._flag(_DF_1_PIE)

    @property
    def refuses_dlopen(self) -> bool:
        return self._flag(_DF_1_NOOPEN)

    @property
    def shuns_default_folders(self) -> bool:
        return self._flag(_DF_1_NODEFLIB)

    def _flag(self, bit: int) -> bool:
        return bool(self.tags.get(_FLAGS_1, 0) & bit)


def read_dynamic(file: ElfFile) -> Dynamic:
    if any(each.offset + each.size > file.size for each in file.loads):
        raise UnreadableBinaryError("is cut short")
    entries = list(_entries(file))
    tags = dict(entries)
    if DT_STRTAB not in tags:
        raise UnreadableBinaryError("is damaged: it has no string table")
    names = _Names(file, file.offset_of(tags[DT_STRTAB]))
    interpreter = next(
        (each for each in file.segments if each.kind == PT_INTERP and each.size), None
    )
    defined = list(_defined(file, tags[_VERDEF], names)) if _VERDEF in tags else []
    return Dynamic(
        interpreter=os.fsdecode(file.string(interpreter.offset)) if interpreter else None,
        soname=names.at(tags[_SONAME]) if _SONAME in tags else None,
        needed=tuple(names.at(value) for tag, value in entries if tag == _NEEDED),
        filters={
            names.at(value): tag == _FILTER
            for tag, value in entries
            if tag in (_FILTER, _AUXILIARY)
        },
        rpath=names.at(tags[_RPATH]) if _RPATH in tags else None,
        runpath=names.at(tags[_RUNPATH]) if _RUNPATH in tags else None,
        version_needs=dict(_needs(file, tags[_VERNEED], names)) if _VERNEED in tags else {},
        version_definitions={index: name for index, name in defined if index},
        versions=frozenset(name for _, name in defined),
        tags=tags,
    )


class _Names:
    def __init__(self, file: ElfFile, start: int) -> None:
        self._file, self._start, self._allowance = file, start, _MOST_TEXT

    def at(self, offset: int) -> str:
        name = self._file.string(self._start + offset)
        self._allowance -= len(name) + 16
        if self._allowance < 0:
            raise UnreadableBinaryError("is damaged: its names are of an absurd length")
        return os.fsdecode(name)


def _entries(file: ElfFile) -> Iterator[tuple[int, int]]:
    segment = next((each for each in reversed(file.segments) if each.kind == PT_DYNAMIC), None)
    if not segment or not segment.size:
        raise UnreadableBinaryError("is not dynamically linked")
    layout, start = file.layout("II", "QQ"), file.offset_of(segment.address)
    # The loader goes by the closing entry, whatever size the segment claims.
    for number in range(_MOST_ENTRIES):
        tag, value = file.record(layout, start + number * layout.size)
        if not tag:
            return
        yield tag, value
    raise UnreadableBinaryError("is damaged: its dynamic section has no end")


def _linked(file: ElfFile, layout: Struct, offset: int) -> Iterator[tuple[int, ...]]:
    """Each record's offset and fields, in a list whose last field is the step to the next."""
    for _ in range(_MOST_ENTRIES):
        *fields, step = file.record(layout, offset)
        yield offset, *fields
        if not step:
            return
        offset += step
    raise UnreadableBinaryError("is damaged: its list of versions has no end")


def _needs(file: ElfFile, address: int, names: _Names) -> Iterator[tuple[int, VersionNeed]]:
    for offset, library, first in _linked(file, file.layout("4xIII"), file.offset_of(address)):
        for _, flags, index, name in _linked(file, file.layout("4xHHII"), offset + first):
            need = VersionNeed(names.at(library), names.at(name), bool(flags & _VERSION_WEAK))
            yield index & VERSION_INDEX, need


def _defined(file: ElfFile, address: int, names: _Names) -> Iterator[tuple[int, str]]:
    word, layout = file.layout("I"), file.layout("2xHH6xII")
    for offset, flags, index, first in _linked(file, layout, file.offset_of(address)):
        name = names.at(file.record(word, offset + first)[0])
        yield 0 if flags & _VERSION_BASE else index & VERSION_INDEX, name
