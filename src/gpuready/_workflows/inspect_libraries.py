"""Reads each library of a target, and notes which framework keeps its kernels there."""

from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from gpuready._binaries.errors import OpaqueBinaryError, UnreadableBinaryError
from gpuready._binaries.fatbin import count_entries, only_stubs
from gpuready._binaries.linkage import Linkage, linkage
from gpuready._binaries.toolkit import built_with
from gpuready._catalog.load import frameworks
from gpuready._workflows.inspect_contents import LIBRARY, Contents


class Owner(NamedTuple):
    """`root` is what the framework is installed in; None for a library that was copied out."""

    framework: str
    root: PurePath | None


class Library(NamedTuple):
    name: str
    owner: Owner | None
    entries: Counter[str]
    cuda: str | None = None
    linkage: Linkage = Linkage()
    problem: str | None = None  # to follow its name
    damaged: bool = False
    stub: bool = False


def read_libraries(contents: Contents) -> Iterator[Library]:
    owners = {
        file: _owner(file)
        for file in contents.files
        if contents.kind == "library" or LIBRARY.search(file.name)
    }
    seen = set()
    # Of several links to one library, the one that its framework goes by comes first.
    for file in sorted(owners, key=lambda file: (not owners[file], file)):
        if (identity := contents.identity(file)) not in seen:
            seen.add(identity)
            yield _read(contents, file, owners[file])


def _read(contents: Contents, file: PurePath, owner: Owner | None) -> Library:
    name, prefix = contents.files[file], ""
    try:
        with contents.on_disk(file) as path:
            prefix = f"{path.name} "
            entries = count_entries(path, note=contents.look_beside)
            cuda = built_with(path) if entries else None
            return Library(
                name, owner, entries, cuda, linkage(path), stub=only_stubs(path, entries)
            )
    except UnreadableBinaryError as error:
        problem, damaged = str(error).removeprefix(prefix), not isinstance(error, OpaqueBinaryError)
        return Library(name, owner, Counter(), problem=problem, damaged=damaged)


def _owner(file: PurePath) -> Owner | None:
    patterns = [
        (each, PurePath(pattern))
        for each in frameworks().values()
        for pattern in each.kernel_libraries
    ]
    for framework, pattern in patterns:
        if file.match(str(pattern)):
            return Owner(framework.name, file.parents[len(pattern.parts) - 1])
    for framework, pattern in patterns:
        if framework.module in pattern.name and file.match(pattern.name):
            return Owner(framework.name, None)
    return None
