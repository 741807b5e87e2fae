"""How a toolkit was installed, and the commands that remove it and nothing else."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from gpuready._model.finding import command
from gpuready._model.snapshot import Component
from gpuready._probe.files import text_of
from gpuready._probe.native_programs import names_in, outputs_of, program_in

_DRIVERS = r"cuda-drivers(-\d+)?|nvidia-open(-\d+)?|nvidia-driver(-\d+[\w-]*)?"


def with_removal(toolkit: Component, root: Path, environ: Mapping[str, str]) -> Component:
    if commands := _by_dpkg(toolkit, root):
        return replace(toolkit, installer="dpkg", removal=commands)
    programs = os.path.join(toolkit.path, "bin")
    for name in names_in(programs):
        if re.fullmatch(r"cuda-uninstaller|uninstall_cuda_[\d.]+\.pl", name):
            uninstall = command("sudo", os.path.join(programs, name))
            return replace(toolkit, installer="its runfile", removal=(uninstall,))
    if commands := _by_rpm(toolkit, environ.get("PATH", "")):
        return replace(toolkit, installer="rpm", removal=commands)
    return toolkit


def _by_dpkg(toolkit: Component, root: Path) -> tuple[str, ...]:
    info = root / "var/lib/dpkg/info"
    lists = {
        name.removesuffix(".list").partition(":")[0]: info / name
        for name in names_in(str(info))
        if name.endswith(".list")
    }
    packages = _parts_of(toolkit, lists)
    inside = "/" + os.path.relpath(toolkit.path, os.path.realpath(root))
    if not any(inside in text_of(lists[name]).splitlines() for name in packages):
        return ()
    # A toolkit's metapackage may be all that keeps `apt autoremove` from taking the driver.
    drivers = [name for name in lists if re.fullmatch(_DRIVERS, name)]
    keep = [command("sudo", "apt-mark", "manual", *drivers)] if drivers else []
    # dpkg refuses where another package needs one of these; apt would remove that one too.
    return *keep, command("sudo", "dpkg", "--remove", *packages)


def _by_rpm(toolkit: Component, search: str) -> tuple[str, ...]:
    if not (rpm := program_in("rpm", search)) or not program_in("dnf", search):
        return ()
    query = (rpm, "--query", "--file", toolkit.path, "--queryformat", "%{NAME}\\n")
    packages = _parts_of(toolkit, outputs_of([query])[query].splitlines())
    return (command("sudo", "dnf", "remove", "--noautoremove", *packages),) if packages else ()


def _parts_of(toolkit: Component, packages: Iterable[str]) -> list[str]:
    """NVIDIA names them by release. cuda-compat holds a libcuda, which may be the one in use."""
    release = re.escape((toolkit.version or "").replace(".", "-"))
    pattern = rf"(cuda|libcu|libnpp|libnv|gds-tools)[a-z0-9-]*-{release}(-config-common)?"
    return sorted(name for name in packages if re.fullmatch(pattern, name) and "compat" not in name)
