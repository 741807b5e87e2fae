"""An installed build, read from its files without importing it."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from gpuready._binaries.errors import UnreadableBinaryError
from gpuready._binaries.fatbin import read_kernels
from gpuready._binaries.version_file import stated_versions
from gpuready._catalog.load import builds
from gpuready._catalog.schema import CatalogBuild, Framework
from gpuready._compat.constraints import Target, code_obstacles
from gpuready._model.finding import Finding, Fix
from gpuready._model.snapshot import Python


class Installed(msgspec.Struct, frozen=True):
    framework: Framework
    version: str
    root: Path | None
    cuda: str | None = None
    rocm: str | None = None

    @property
    def subject(self) -> str:
        return f"{self.framework.title} {self.version}"


def find_installed(framework: Framework, python: Python) -> Installed | None:
    versions = [python.packages[n] for n in framework.distributions if n in python.packages]
    if not versions:
        return None
    roots = (Path(root) for root in python.search_path)
    root = next((root for root in roots if os.path.isdir(root / framework.module)), None)
    stated = stated_versions(framework.stated, _version_texts(framework, root) if root else ())
    cuda, rocm = stated.get("cuda"), stated.get("rocm")
    if not (cuda or rocm) and (entry := _catalog_entry(framework, python)):
        cuda, rocm = entry.cuda, entry.rocm
    return Installed(framework, versions[0], root, cuda, rocm)


def _version_texts(framework: Framework, root: Path) -> Iterator[str]:
    for pattern in framework.version_files:
        for file in root.glob(pattern):
            with suppress(OSError):
                yield file.read_text(encoding="utf-8", errors="replace")


def _catalog_entry(framework: Framework, python: Python) -> CatalogBuild | None:
    """For files that do not state their toolkit: the one GPU build that these packages can be."""
    host = f"{'windows' if sys.platform == 'win32' else sys.platform}-"
    entries = [
        entry
        for entry in builds(framework.name)
        if entry.platform.startswith(host)
        if python.packages.get(entry.distribution) == entry.wheel_version
        if all(part in python.packages for part in entry.parts)
    ]
    fullest = max((len(entry.parts) for entry in entries), default=0)
    kinds = {(e.cuda, e.rocm): e for e in entries if len(e.parts) == fullest}
    return next(iter(kinds.values())) if len(kinds) == 1 else None


def binary_findings(installed: Installed, target: Target) -> list[Finding]:
    """Holds the kernels in the build's own libraries against the target's GPUs."""
    if not target.gpus:
        return []

    def unchecked(why: str) -> list[Finding]:
        summary = f"The kernels of {installed.subject} could not be checked"
        return [Finding("unchecked", "warning", summary, (why,))]

    if installed.rocm:
        return unchecked("gpuready reads CUDA kernels only.")
    root, patterns = installed.root, installed.framework.kernel_libraries
    if root is None:
        return unchecked("Its folder was not found.")
    try:
        kernels = read_kernels(file for pattern in patterns for file in root.glob(pattern))
    except UnreadableBinaryError as error:
        return unchecked(f"{error}.")
    if not kernels.native and not kernels.ptx:
        if installed.cuda:
            return unchecked("None of the libraries that usually hold them does.")
        return [cpu_only(installed)]
    if target.gpus[0].vendor == "amd":
        summary = f"{installed.subject} is a CUDA build, and this machine's GPU is AMD's"
        return [Finding("no-gpu", "error", summary, fix=_new_environment(installed))]
    findings = [o.about(installed.subject) for o in code_obstacles(kernels, installed.cuda, target)]
    return [
        msgspec.structs.replace(finding, fix=finding.fix or _new_environment(installed))
        for finding in findings
    ]


def cpu_only(installed: Installed) -> Finding:
    summary = f"{installed.subject} is a CPU-only build, and this machine has a GPU"
    return Finding("cpu-only-build", "error", summary, fix=_new_environment(installed))


def _new_environment(installed: Installed) -> Fix:
    name = installed.framework.name
    return Fix("See which build fits this machine.", (f"gpuready plan {name}",))
