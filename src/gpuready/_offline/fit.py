"""Holds a folder's files against the machine that is about to install them."""

from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from gpuready._catalog.load import frameworks
from gpuready._compat.constraints import Target
from gpuready._model.errors import GpureadyError
from gpuready._model.finding import Fix
from gpuready._model.plan import Build
from gpuready._model.versions import numbers
from gpuready._offline.manifest import WHEELS, Folder
from gpuready._offline.wheels import oldest_system

_DOWNLOAD_AGAIN = (
    "Save this machine's description with gpuready probe --json, "
    "and give it to gpuready download with --from."
)


class MismatchError(GpureadyError):
    """The folder is sound, and is for another machine or another request."""


def mismatch(
    folder: Folder, summary: str, *evidence: str, cause: str = "offline-mismatch", fix: str = ""
) -> MismatchError:
    manifest = folder.manifest
    made = f"{folder.path} was made for {' '.join(manifest.specs)} on Python {manifest.python}"
    advice = Fix(fix or _DOWNLOAD_AGAIN)
    return MismatchError(cause, summary, *evidence, f"{made}: {manifest.machine}.", fix=advice)


def require_system(folder: Folder, target: Target, python: str | None) -> None:
    manifest = folder.manifest
    if manifest.platform != target.platform:
        raise mismatch(folder, f"The folder is for {manifest.platform}, not {target.platform}")
    if python not in (None, manifest.python):
        fix = f"Use --env for a new environment, or download with --python-version {python}."
        raise mismatch(folder, f"The folder is for Python {manifest.python}, not {python}", fix=fix)
    for wheel in folder.names_in(WHEELS, (".whl",)) if target.glibc else ():
        if (needed := oldest_system(wheel)) > numbers(target.glibc or ""):
            summary = f"The folder needs glibc {'.'.join(map(str, needed))}"
            evidence = f"This system has glibc {target.glibc}, which is too old for {wheel}."
            raise mismatch(folder, summary, evidence)


def require_wheels(folder: Folder, builds: Sequence[Build]) -> None:
    """One build gets other libraries on other GPUs, such as an older cuDNN."""
    for build in builds:
        if lacking := list(_lacking(folder, build.requirements)):
            title = frameworks()[build.framework].title
            summary = f"The folder lacks what {title} {build.version} needs on this machine"
            raise mismatch(folder, summary, f"It has no {', '.join(lacking)}.")


def _lacking(folder: Folder, lines: Sequence[str]) -> Iterator[str]:
    versions = dict(parse_wheel_filename(name)[:2] for name in folder.names_in(WHEELS, (".whl",)))
    for line in lines:
        requirement = Requirement(line)
        version = versions.get(canonicalize_name(requirement.name))
        if version is None and requirement.marker:
            continue
        if version is None or not requirement.specifier.contains(version, prereleases=True):
            yield line
