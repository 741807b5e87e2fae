"""Exact commands for the fixes that rules propose."""

import os
from collections.abc import Iterable, Sequence

from gpuready._compat.libraries import cudnn_window
from gpuready._doctor.rule import Case
from gpuready._model.bounds import name_and_bounds
from gpuready._model.finding import Fix, command
from gpuready._model.nvidia_wheels import CUDNN_WHEEL
from gpuready._model.software import Copy, InstalledBuild, Lookup, Package

_FOREIGN_INSTALLERS = ("conda", "debian", "rpm", "dnf", "nix")


def pip(case: Case, action: str, *arguments: str) -> str:
    python = case.machine.python
    path = python.path if python else "python"
    if python and python.pip is None:
        return command(case.software.uv, "pip", action, "--python", path, *arguments)
    return command(
        path, "-m", "pip", action, *(["-y"] if action == "uninstall" else []), *arguments
    )


def reinstall(
    case: Case, package: Package, build: InstalledBuild | None, *, removed: bool = False
) -> Fix:
    if package.installer in _FOREIGN_INSTALLERS:
        return Fix(f"Reinstall {package.name} with {package.installer}, which installed it.")
    options = build.index_options if build and package.name in build.distributions else ()
    local = "+" in package.version and not options
    where = ", adding the index that it came from" if local else ""
    pin = f"{package.name}=={package.version}"
    force = () if removed else ("--force-reinstall",)
    line = pip(case, "install", *force, "--no-deps", pin, *options)
    return Fix(f"Reinstall {package.name}{where}.", (line,))


def install_wheels(case: Case, requirements: Iterable[str]) -> str:
    """Left alone, an installer takes the newest cuDNN, which has dropped older GPUs."""
    words = list(dict.fromkeys(requirements))
    cudnn = next((name_and_bounds(each)[0] for each in words if each.startswith(CUDNN_WHEEL)), None)
    windows = {window for gpu in case.target.gpus if "<" in (window := cudnn_window(gpu))}
    return pip(case, "install", *words, *(cudnn + window for window in sorted(windows) if cudnn))


def install_with_conda(case: Case, build: InstalledBuild, lookups: Sequence[Lookup]) -> Fix:
    def spec(lookup: Lookup) -> str:
        major = lookup.name.partition(".so.")[2].partition(".")[0]
        return (
            f"{lookup.conda}={major}" if lookup.library == "cudnn" and major else f"{lookup.conda}"
        )

    prefix = case.machine.python.prefix if case.machine.python else "PREFIX"
    cuda = [f"cuda-version={build.cuda.partition('.')[0]}"] if build.cuda else []
    specs = (*dict.fromkeys(map(spec, lookups)), *cuda)
    line = command("conda", "install", "--prefix", prefix, "-c", "conda-forge", *specs)
    return Fix(f"Install conda's packages, since {build.title} is conda's.", (line,))


def put_first(case: Case, copies: Sequence[Copy]) -> str:
    folders = dict.fromkeys(os.path.dirname(copy.path) for copy in copies)
    return _assignment("LD_LIBRARY_PATH", [*folders, *_entries(case, "LD_LIBRARY_PATH")])


def better_copy(case: Case, build: InstalledBuild, lookup: Lookup) -> Fix:
    """For a library that was found and will not do."""
    found = lookup.found
    assert found is not None
    if found.through.startswith("LD_") and (lookup.shadowed or not found.package):
        return _without(case, found, lookup)
    if package := case.package(found.package):
        if lookup.defect or not lookup.wheel:
            return reinstall(case, package, build)
        upgrade = () if "==" in lookup.wheel else ("--upgrade",)
        line = install_wheels(case, (*upgrade, lookup.wheel))
        return Fix(f"Install the release that {build.title} asks for.", (line,))
    own = [copy for copy in lookup.shadowed if copy.package]
    if own and found.through != "RPATH":
        return Fix("Put the environment's own copy first.", (put_first(case, own[:1]),))
    if lookup.wheel and not own:
        line = install_wheels(case, (lookup.wheel,))
        return Fix("Install NVIDIA's wheel into the environment.", (line,))
    return case.replan(build)


def _without(case: Case, found: Copy, lookup: Lookup) -> Fix:
    variable = found.through
    entries = _entries(case, variable)
    if variable == "LD_PRELOAD":
        kept = [each for each in entries if os.path.basename(each) != os.path.basename(found.path)]
    else:
        folder = os.path.dirname(found.path).partition("/glibc-hwcaps/")[0]
        kept = [each for each in entries if os.path.normpath(each) != os.path.normpath(folder)]
    if kept == entries:  # a relative entry, or /etc/ld.so.preload
        return Fix(f"Take what leads to {found.path} off {variable}.")
    lines = [_assignment(variable, kept)]
    if lookup.wheel and not lookup.shadowed and not case.package(name_and_bounds(lookup.wheel)[0]):
        lines.append(install_wheels(case, (lookup.wheel,)))
    what = "file" if variable == "LD_PRELOAD" else "folder"
    return Fix(f"Take that {what} off {variable}, here and wherever it is set.", tuple(lines))


def _entries(case: Case, variable: str) -> list[str]:
    value = case.machine.variables.get(variable, "")
    value = value.replace(" " if variable == "LD_PRELOAD" else ";", ":")
    return [entry for entry in value.split(":") if entry]


def _assignment(variable: str, entries: Sequence[str]) -> str:
    if not entries:
        return command("unset", variable)
    return f"export {variable}=" + ":".join(map(command, entries))
