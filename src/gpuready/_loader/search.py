"""The files that glibc comes to, in order, when one object asks for a name."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuready._loader.files import Files
from gpuready._loader.glibc import Glibc
from gpuready._loader.library import Library, Obstacle
from gpuready._loader.loaded import Loaded
from gpuready._model.software import Copy, Through

_TOKEN = re.compile(r"\$(?:(ORIGIN|LIB|PLATFORM)\b|\{(ORIGIN|LIB|PLATFORM)\})", re.ASCII)


@dataclass
class Results:
    """The loader takes the first of `copies`. The rest is what it met on the way there."""

    copies: dict[Library, Copy] = field(default_factory=dict)
    searched: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)


class _Folder(NamedTuple):
    path: str
    places: list[str]  # its subfolders for this processor and then itself, where they exist


class Search:
    def __init__(
        self, files: Files, glibc: Glibc, executable: Loaded, library_path: str, cwd: str
    ) -> None:
        self._files, self._glibc, self._executable, self._cwd = files, glibc, executable, cwd
        self._lists: dict[tuple[str, str], list[_Folder]] = {}
        self._library_path = self._folders(library_path.replace(";", ":"), executable)
        self._defaults = [self._folder(path) for path in glibc.default_folders]

    def run(self, name: str, by: Loaded) -> Results:
        results = Results()
        if "/" in name:
            if path := self.expand(name, by):
                self._try(self.tidy(path), "path", results)
            return results
        for through, folders in self._steps(by):
            self._walk(name, through, folders, results)
        system = tuple(f"{path}/" for path in self._glibc.default_folders)
        path = self._glibc.cached(name)
        if path and not (by.dynamic.shuns_default_folders and path.startswith(system)):
            self._try(os.path.join(self._cwd, path), "ld.so.cache", results)
        if not by.dynamic.shuns_default_folders:
            self._walk(name, "default", self._defaults, results)
        return results

    def watch_for_links(self, failed: Results) -> None:
        """A first attempt at a cure is often a wrong link, which looks like no file at all."""
        # The working directory changes too often.
        for folder in {os.path.dirname(path) for path in failed.absent} - {self._cwd}:
            self._files.watch_names(folder)

    def expand(self, text: str, owner: Loaded) -> str | None:
        """None where it holds a token whose value is not known."""
        if "$" not in text:
            return text
        values = {"ORIGIN": owner.origin, "LIB": self._glibc.lib, "PLATFORM": self._glibc.platform}
        if not all(values[bare or braced] for bare, braced in _TOKEN.findall(text)):
            return None
        return _TOKEN.sub(lambda token: values[token[1] or token[2]] or "", text)

    def tidy(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.join(self._tidy_folder(folder), name)

    def _steps(self, by: Loaded) -> Iterator[tuple[Through, list[_Folder]]]:
        if by.dynamic.runpath is None:
            chain = [by]
            while parent := chain[-1].parent:
                chain.append(parent)
            for owner in dict.fromkeys([*chain, self._executable]):
                if owner.dynamic.runpath is None:
                    yield "RPATH", self._folders(owner.dynamic.rpath, owner)
        yield "LD_LIBRARY_PATH", self._library_path
        yield "RUNPATH", self._folders(by.dynamic.runpath, by)

    def _walk(self, name: str, through: Through, folders: list[_Folder], results: Results) -> None:
        for folder in folders:
            if not results.copies:
                results.searched.append(folder.path)
            for place in folder.places:
                obstacle = self._try(os.path.join(place, name), through, results)
                if obstacle and obstacle.ends_list and place == folder.path:
                    return

    def _try(self, path: str, through: Through, results: Results) -> Obstacle | None:
        found = self._files.open(path)
        if isinstance(found, Library):
            if not (reason := found.foreign_to(self._glibc.host)):
                results.copies.setdefault(found, Copy(path, through))
                return None
            found = Obstacle(reason)
        elif not found and through == "ld.so.cache":
            found = Obstacle("is in ld.so.cache, but is gone")
        elif not found:
            results.absent.append(path)
        if found and not results.copies:
            results.skipped.append(f"{path}: {found.reason}")
        return found

    def _folders(self, text: str | None, owner: Loaded) -> list[_Folder]:
        if not text:
            return []
        if (text, owner.origin) not in self._lists:
            entries = dict.fromkeys(self.expand(entry, owner) for entry in text.split(":"))
            folders = [self._folder(entry) for entry in entries if entry is not None]
            self._lists[text, owner.origin] = folders
        return self._lists[text, owner.origin]

    def _folder(self, entry: str) -> _Folder:
        path = self._tidy_folder(entry)
        # The loader takes every relative folder to exist.
        if os.path.isabs(entry) and not self._files.is_folder(path):
            return _Folder(path, [])
        subfolders = [
            os.path.join(path, each)
            for each in self._glibc.subfolders
            if self._files.is_folder(os.path.join(path, each.partition("/")[0]))
        ]
        return _Folder(path, [*filter(self._files.is_folder, subfolders), path])

    def _tidy_folder(self, folder: str) -> str:
        folder = os.path.join(self._cwd, folder)
        short = "/" + os.path.normpath(folder).lstrip("/")
        if ".." not in folder.split("/"):
            return short
        # After a link, `..` leads out of its target.
        return short if self._files.identity(short) == self._files.identity(folder) else folder
