"""`inspect`: which GPUs a wheel, library, folder or package has code for. It runs none of it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuready._binaries.errors import UnreadableBinaryError
from gpuready._binaries.region import open_region
from gpuready._model.errors import UsageError, file_errors_explained
from gpuready._model.finding import Finding, Fix
from gpuready._model.inspection import Inspection
from gpuready._workflows.inspect_answer import answer
from gpuready._workflows.inspect_contents import LIBRARY, Contents, Files, walk
from gpuready._workflows.inspect_libraries import read_libraries
from gpuready._workflows.options import PathLike

_PACKAGE_NAME = re.compile(r"[A-Za-z0-9_][\w.-]*")
_ZIP = b"PK"
_KINDS = Fix("Name a wheel, a library (.so, .dll, .pyd), a folder or an installed package.")


@file_errors_explained()
def inspect(target: PathLike, python: PathLike | None) -> Inspection:
    text = os.fspath(target)
    with _contents(text, python) as contents:
        libraries = list(read_libraries(contents))
        if libraries and all(each.damaged for each in libraries):
            first, *others = (f"{each.name} {each.problem}" for each in libraries[:4])
            where = "" if contents.kind == "library" else f"In {contents.title}, "
            raise UsageError("unreadable", f"{where}{first}", *(f"{each}." for each in others))
        return answer(text, contents, libraries)


@contextmanager
def _contents(target: str, python: PathLike | None) -> Iterator[Contents]:
    if not target or "\0" in target:
        raise UsageError("usage", "There is nothing to inspect", fix=_KINDS)
    path = Path(os.path.abspath(os.path.expanduser(target)))
    is_name = _PACKAGE_NAME.fullmatch(target) and not (
        LIBRARY.search(target) or target.lower().endswith((".whl", ".zip"))
    )
    # A folder here that has a package's name is not what someone who names an environment means.
    if is_name and not (os.path.isfile(path) or (python is None and os.path.lexists(path))):
        from gpuready._workflows.inspect_package import find_package

        yield find_package(target, python)
    elif not os.path.lexists(path):
        raise UsageError("usage", f"There is no file or folder {target}", fix=_KINDS)
    elif os.path.isdir(path):
        yield _folder(path)
    elif _start_of(path) == _ZIP:
        from gpuready._workflows.inspect_wheel import open_wheel

        with open_wheel(path) as wheel:
            yield wheel
    elif path.suffix.lower() == ".whl":
        why = "It is not a zip archive. A failed download often leaves an error page."
        raise UsageError("unreadable", f"{path.name} is not a wheel", why)
    else:
        yield Files("library", path.name, [path], [path.parent])


def _folder(path: Path) -> Files:
    if not os.access(path, os.R_OK | os.X_OK):
        raise UsageError("unreadable", f"{path} cannot be read: Permission denied")
    findings: list[Finding] = []
    folder = Files("folder", path.name or str(path), walk(path, findings), [path])
    folder.findings = tuple(findings)
    return folder


def _start_of(file: Path) -> bytes:
    try:
        with open_region(str(file)) as whole:
            return whole.read(0, len(_ZIP))
    except UnreadableBinaryError as error:
        raise UsageError("unreadable", f"{file.name} {error}") from error
