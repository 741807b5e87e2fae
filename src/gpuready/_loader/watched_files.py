"""This machine's files for the loader's model: each noted in a `Watched`, and read once."""

import errno
import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import takewhile

from gpuready._binaries.elf_file import open_elf
from gpuready._binaries.elf_hash import Reference
from gpuready._binaries.elf_symbols import SymbolTable
from gpuready._binaries.errors import UnreadableBinaryError
from gpuready._loader.library import Library, Obstacle, read_library
from gpuready._system.watched import Watched

_CONTENT_LIMIT = 16 << 20


class WatchedFiles:
    def __init__(self, watched: Watched) -> None:
        self._watched = watched
        self._libraries: dict[tuple[int, int], Library | Obstacle] = {}
        self._contents: dict[str, bytes] = {}
        self._undefined: dict[Library, list[Reference]] = {}
        self._used: dict[tuple[Library, bool], set[Reference]] = {}
        self._supplied: dict[Library, set[Reference]] = defaultdict(set)
        self._absent: dict[Library, set[Reference]] = defaultdict(set)

    def open(self, path: str) -> Library | Obstacle | None:
        signature = self._watched.signature(path)
        if isinstance(signature, int):
            return self._obstacle(path, signature)
        if signature[:2] not in self._libraries:
            self._libraries[signature[:2]] = _read(path)
        return self._libraries[signature[:2]]

    def is_folder(self, path: str) -> bool:
        return self._watched.is_folder(path)

    def watch_names(self, folder: str) -> None:
        self._watched.names_in(folder)

    def identity(self, path: str) -> tuple[int, int] | None:
        return self._watched.identity(path)

    def real_path(self, path: str) -> str:
        return self._watched.real_path(path)

    def content(self, path: str) -> bytes:
        if path not in self._contents and self._watched.is_file(path):
            with suppress(OSError), open(path, "rb") as file:
                self._contents[path] = file.read(min(self._watched.size(path) or 0, _CONTENT_LIMIT))
        return self._contents.get(path, b"")

    def processor(self) -> Collection[str]:
        # Not watched: this file's times say nothing of its content.
        with suppress(OSError), open("/proc/cpuinfo", encoding="ascii", errors="replace") as file:
            return set("".join(takewhile(str.strip, file)).split())
        return ()

    def undefined(self, library: Library) -> list[Reference]:
        if library not in self._undefined:
            with _symbols(library) as table:
                self._undefined[library] = table.undefined()
        return self._undefined[library]

    def used(self, library: Library, *, lazily: bool) -> Collection[Reference]:
        if (library, lazily) not in self._used:
            with _symbols(library) as table:
                self._used[library, lazily] = set(table.used(lazily=lazily))
        return self._used[library, lazily]

    def supplied(self, library: Library, references: Collection[Reference]) -> set[Reference]:
        supplied, absent = self._supplied[library], self._absent[library]
        if new := set(references) - supplied - absent:
            with _symbols(library) as table:
                supplied.update(table.satisfied(new))
            absent.update(new - supplied)
        return supplied.intersection(references)

    def known_supply(self, library: Library) -> set[Reference]:
        return self._supplied[library]

    def _obstacle(self, path: str, number: int) -> Obstacle | None:
        if number == errno.ENOENT:
            if not os.path.islink(path):
                return None
            return Obstacle(f"is a link to {self.real_path(path)}, which does not exist")
        if number == errno.EACCES:
            return Obstacle("lies in a folder that you may not enter")
        if number == errno.ELOOP:
            return Obstacle("is a link that leads back to itself", ends_list=True)
        return Obstacle(f"cannot be opened: {os.strerror(number)}", ends_list=True)


@lru_cache(maxsize=1)
def files_of(watched: Watched) -> WatchedFiles:
    """Shared by the processes that are modelled one after another over the same `watched`."""
    return WatchedFiles(watched)


def _read(path: str) -> Library | Obstacle:
    try:
        with open_elf(path) as file:
            return read_library(path, file)
    except UnreadableBinaryError as error:
        if isinstance(error.__cause__, PermissionError):
            return Obstacle(str(error))
        return Library(path, defect=str(error))


@contextmanager
def _symbols(library: Library) -> Iterator[SymbolTable]:
    if not library.dynamic:
        raise UnreadableBinaryError(library.defect)
    with open_elf(library.path) as file:
        yield SymbolTable(file, library.dynamic)
