"""An installed package's files, found without importing it."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from gpuready._catalog.load import frameworks
from gpuready._model.errors import UsageError
from gpuready._model.finding import Finding, Fix
from gpuready._probe.interpreter import default_interpreter, describe, locate
from gpuready._workflows.inspect_contents import Files, may_hold_code, text_of, versions_in, walk
from gpuready._workflows.options import PathLike

_LONGEST_RECORD = 32 << 20
_RECORDED = re.compile(r'^"?(.*?)"?,[^,\n]*,[^,\n]*$', re.MULTILINE)
_EDITABLE = re.compile(r'"editable":\s*true')


def find_package(name: str, python: PathLike | None) -> Files:
    interpreter = default_interpreter() if python is None else locate(python)
    if interpreter is None:
        raise UsageError(
            "usage", f"There is no file {name}, and no Python to look for a package in"
        )
    roots = [Path(entry) for entry in describe(interpreter).search_path if os.path.isdir(entry)]
    wanted = canonicalize_name(name)
    distributions: Sequence[str] = (wanted,)
    module, patterns = name.replace("-", "_"), tuple[str, ...]()
    for framework in frameworks().values():
        if wanted in (framework.name, *framework.aliases, *framework.distributions):
            distributions, module = framework.distributions, framework.module
            patterns = framework.kernel_libraries
    installed = _installed(roots)
    records = [installed[each] for each in distributions if each in installed]
    files = {file for _, folder in records for file in _recorded(folder)}
    findings: list[Finding] = []
    if home := _home(roots, module):
        # conda's and editable installs list few files or none.
        root, place = home
        files.update(walk(place, findings) if os.path.isdir(place) else [place])
        files.update(file for pattern in patterns for file in root.glob(pattern))
    elif not records:
        raise UsageError(
            "usage",
            f"{name} is neither a file nor an installed package",
            f"The packages are those of {interpreter}.",
            fix=Fix("Name the environment that has it with --python."),
        )
    elif not files and not all(_lists_its_files(folder) for _, folder in records):
        summary = f"{name} is installed without a list of its files"
        raise UsageError("unreadable", summary, fix=Fix("Give the folder that holds them."))
    title = f"{name} {records[0][0]}" if records else name
    package = Files("package", title, (file for file in files if may_hold_code(file.name)), roots)
    package.findings = tuple(findings)
    return package


def _installed(roots: Sequence[Path]) -> dict[str, tuple[str, Path]]:
    """Each distribution's version and metadata folder. The first on the path is the one in use."""
    return {
        name: (version, folder)
        for root in reversed(roots)
        for folder in root.glob("*-info")
        for name, version in versions_in([folder.name]).items()
    }


def _recorded(folder: Path) -> Iterator[Path]:
    for name in _RECORDED.findall(text_of(folder / "RECORD", _LONGEST_RECORD)):
        if may_hold_code(name) and "\0" not in name:
            yield Path(os.path.normpath(folder.parent / name))


def _lists_its_files(folder: Path) -> bool:
    editable = _EDITABLE.search(text_of(folder / "direct_url.json"))
    return os.path.isfile(folder / "RECORD") and not editable


def _home(roots: Sequence[Path], module: str) -> tuple[Path, Path] | None:
    """The entry of the search path that the module lies in, and its folder or file."""
    *parents, last = module.split(".")
    if not all(part.isidentifier() for part in (*parents, last)):
        return None
    for root in roots:
        folder = root.joinpath(*parents)
        if os.path.isdir(folder / last):
            return root, folder / last
        for file in sorted(folder.glob(f"{last}.*")):
            if file.suffix in (".so", ".pyd", ".py"):
                return root, file
    return None
