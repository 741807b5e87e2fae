"""What `inspect` looks into: some files on disk, or a wheel's members."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path, PurePath
from typing import Literal

from packaging.utils import canonicalize_name

from gpuready._binaries.errors import UnreadableBinaryError
from gpuready._binaries.region import open_region
from gpuready._model.finding import Finding

LIBRARY = re.compile(r"\.(so(\.\d+)*|dll|pyd|fatbin|kpack)$", re.IGNORECASE)
LOOSE_CODE = re.compile(r"\.(cubin|ptx|hsaco|co)$", re.IGNORECASE)
LONGEST_TEXT, LONGEST_VERSION = 1 << 20, 100
_METADATA = re.compile(rf"([^-]+)-([^-]{{1,{LONGEST_VERSION}}})(-.*)?\.(dist|egg)-info")


class Contents(ABC):
    kind: Literal["wheel", "library", "folder", "package"]
    title: str
    files: dict[PurePath, str]  # each with the name that it is shown by
    findings: tuple[Finding, ...] = ()

    @abstractmethod
    def on_disk(self, file: PurePath) -> AbstractContextManager[Path]: ...

    @abstractmethod
    def texts(self, root: PurePath, pattern: str) -> Iterator[str]: ...

    @abstractmethod
    def versions(self, root: PurePath) -> dict[str, str]:
        """Of the distributions that are installed in `root`."""

    def identity(self, file: PurePath) -> object:
        """The same for every link to one file."""
        return file

    def look_beside(self, path: str) -> None:
        """Called before a reader turns to a file that a library names."""
        return


class Files(Contents):
    def __init__(
        self,
        kind: Literal["library", "folder", "package"],
        title: str,
        files: Iterable[Path],
        bases: Iterable[Path],
    ) -> None:
        self.kind, self.title = kind, title
        deepest_first = sorted(bases, key=lambda base: -len(base.parts))
        self.files = {file: _shown(file, deepest_first) for file in files}

    def on_disk(self, file: PurePath) -> AbstractContextManager[Path]:
        return nullcontext(Path(file))

    def texts(self, root: PurePath, pattern: str) -> Iterator[str]:
        for file in Path(root).glob(pattern):
            yield text_of(file)

    def versions(self, root: PurePath) -> dict[str, str]:
        return versions_in(folder.name for folder in Path(root).glob("*-info"))

    def identity(self, file: PurePath) -> object:
        return os.path.realpath(file)


def walk(folder: Path, findings: list[Finding]) -> Iterator[Path]:
    """The files that may hold GPU code. Links to folders are not followed, since they can loop."""

    def unlisted(error: OSError) -> None:
        summary = f"{error.filename} could not be listed"
        findings.append(Finding("unchecked", "warning", summary, (f"{error.strerror}.",)))

    for parent, _, names in os.walk(folder, onerror=unlisted):
        yield from (Path(parent, name) for name in names if may_hold_code(name))


def may_hold_code(name: str) -> bool:
    return bool(LIBRARY.search(name) or LOOSE_CODE.search(name))


def versions_in(names: Iterable[str]) -> dict[str, str]:
    matches = map(_METADATA.fullmatch, names)
    return {canonicalize_name(match[1]): match[2] for match in matches if match}


def text_of(file: Path, most: int = LONGEST_TEXT) -> str:
    with suppress(UnreadableBinaryError), open_region(str(file)) as whole:
        return whole.read(0, most).decode(errors="replace")
    return ""


def _shown(file: Path, bases: Iterable[Path]) -> str:
    return next((file.relative_to(b) for b in bases if file.is_relative_to(b)), file).as_posix()
