"""The folder's layout, and the file that says what it was made for and what it holds."""

import hashlib
import os
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec
from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from gpuready._catalog.load import builds, frameworks
from gpuready._catalog.schema import CatalogBuild
from gpuready._model.download import SavedFile
from gpuready._model.errors import UsageError
from gpuready._model.finding import Fix

FORMAT = 1
MANIFEST = "gpuready-offline.json"
WHEELS, CONDA, TOOL = "wheels", "conda", "gpuready"
# uv reads this page, not the folder, so that a stray wheel is never installed.
WHEELS_PAGE = f"{WHEELS}/index.html"
SETUP_SCRIPT = "setup-gpuready.py"

_AGAIN = Fix("Copy the folder again, or run the same gpuready download into it, which mends it.")
_SHOWN = 5


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """`builds` has each framework's catalog entry, for a gpuready whose catalog lacks it."""

    format: int
    machine: str
    platform: str
    python: str
    cpu: bool = False
    specs: tuple[str, ...]
    builds: dict[str, dict[str, Any]]
    files: tuple[SavedFile, ...]


class _Versioned(msgspec.Struct):
    format: int


class Folder(msgspec.Struct, frozen=True):
    path: Path
    manifest: Manifest
    entries: dict[str, CatalogBuild]

    def names_in(self, part: str, suffixes: tuple[str, ...]) -> list[str]:
        paths = (file.path for file in self.manifest.files if file.path.startswith(f"{part}/"))
        return [path.rpartition("/")[2] for path in paths if path.endswith(suffixes)]


def open_folder(path: Path) -> Folder:
    file = path / MANIFEST
    try:
        data = file.read_bytes()
        if (format := msgspec.json.decode(data, type=_Versioned).format) > FORMAT:
            raise _too_new(path, f"Its format is {format}, and this gpuready reads {FORMAT}.")
        manifest = msgspec.json.decode(data, type=Manifest)
        if not (manifest.builds and re.fullmatch(r"3\.\d+", manifest.python)):
            raise ValueError("It names no build, or no Python")
        if not all(is_inside(each.path) for each in manifest.files):
            raise ValueError("It lists a file outside the folder")
        entries = {name: _entry(path, name, manifest) for name in manifest.builds}
        folder = Folder(path, manifest, entries)
        for wheel in folder.names_in(WHEELS, (".whl",)):
            parse_wheel_filename(wheel)
        for line in (*manifest.specs, *(entry.requirement for entry in entries.values())):
            Requirement(line)
    except OSError as error:
        summary = f"{path} is not a finished folder from gpuready download"
        fix = Fix("Give --offline the folder that --output named, once the download has ended.")
        evidence = f"{MANIFEST} cannot be read there: {error.strerror}."
        raise UsageError("offline-folder", summary, evidence, fix=fix) from None
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise UsageError("offline-folder", f"{file} is damaged", f"{error}.", fix=_AGAIN) from None
    return folder


def is_inside(path: str) -> bool:
    return not ({"", ".", ".."} & {*path.split("/")} or re.search(r"[\\:\0]", path))


def _entry(path: Path, name: str, manifest: Manifest) -> CatalogBuild:
    """This gpuready's own entry where it has one: it may know more of the build by now."""
    if name not in frameworks():
        raise _too_new(path, f"It holds {name}, which this gpuready does not know.")
    stored = manifest.builds[name]
    known = {key: stored[key] for key in CatalogBuild.__struct_fields__ if key in stored}
    entry = msgspec.convert(known, CatalogBuild)
    same = (each for each in builds(name) if _identity(each) == _identity(entry))
    return next((each for each in same if manifest.python in each.pythons), entry)


def _identity(build: CatalogBuild) -> tuple[object, ...]:
    return build.platform, build.requirement, build.vendor_url, build.cuda, build.avx


def _too_new(path: Path, evidence: str) -> UsageError:
    fix = Fix(f"Use the gpuready that made it. {SETUP_SCRIPT} in the folder sets that up.")
    return UsageError("offline-folder", f"{path} was made by a newer gpuready", evidence, fix=fix)


def require_intact(folder: Folder) -> None:
    with ThreadPoolExecutor(4) as pool:
        faults = [*filter(None, pool.map(lambda f: _fault(folder.path, f), folder.manifest.files))]
    if faults:
        more = [f"So it is with {len(faults) - _SHOWN} more."] if len(faults) > _SHOWN else []
        summary = f"{folder.path} is not as it was downloaded"
        raise UsageError("offline-folder", summary, *faults[:_SHOWN], *more, fix=_AGAIN)


def _fault(root: Path, file: SavedFile) -> str | None:
    try:
        if (size := os.path.getsize(root / file.path)) != file.size:
            return f"{file.path} has {size} bytes, and should have {file.size}."
        if sha256_of(root / file.path) != file.sha256:
            return f"{file.path} differs from its checksum."
    except FileNotFoundError:
        return f"{file.path} is missing."
    except OSError as error:
        return f"{file.path} cannot be read: {error.strerror}."
    return None


def sha256_of(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while chunk := stream.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def unlisted(root: Path, files: Iterable[SavedFile]) -> list[Path]:
    """Packages that an earlier download left, and this one has no use for."""
    listed = {root / file.path for file in files}
    found = (path for part in (WHEELS, CONDA) for path in (root / part).rglob("*"))
    return [path for path in found if path.is_file() and path not in listed]
