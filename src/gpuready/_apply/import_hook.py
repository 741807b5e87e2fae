"""Has an environment load libraries and set variables just before a framework is imported."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpuready._apply.writer import DIRECT, Writer
from gpuready._catalog.schema import Framework
from gpuready._system.child import agent

_HOOK = "_gpuready_on_import"


def hook_file(framework: str, site_packages: Path) -> Path:
    return site_packages / f"gpuready-{framework}.pth"


def write_import_hook(
    framework: Framework,
    site_packages: Path,
    libraries: Sequence[Path],
    variables: Mapping[str, str],
    cuda_home: Path,
    writer: Writer = DIRECT,
) -> None:
    """Links would not do: some of the wheels' libraries have no RUNPATH to find them by."""
    relative = [os.path.relpath(library, site_packages) for library in libraries]
    home = os.path.join("{here}", os.path.relpath(cuda_home, site_packages))
    values = {name: value.replace("{cuda}", home) for name, value in variables.items()}
    writer.write(site_packages / f"{_HOOK}.py", agent("on_import").read_bytes())
    line = f"import {_HOOK}; {_HOOK}.watch{(framework.module, relative, values)!a}\n"
    writer.write(hook_file(framework.name, site_packages), line.encode("ascii"))
