"""Finds the uv, Poetry or pixi project that an environment belongs to, and what it asks for."""

import base64
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from gpuready._installed.distributions import canonical
from gpuready._probe.files import matches, text_of

Tool = Literal["uv", "poetry", "pixi"]
_POETRY_NAME = re.compile(r".*-([\w-]{8})-py\d+\.\d+")


class Section(NamedTuple):
    """One list of dependencies, and the options that make the tool edit it."""

    manifest: Path | None
    options: tuple[str, ...] = ()
    names: frozenset[str] = frozenset()


class Project(NamedTuple):
    """New packages go into the first section. `locked` has each package's versions."""

    tool: Tool
    manifest: Path | None
    sections: tuple[Section, ...]
    locked: dict[str, set[str]]


def project_of(prefix: Path) -> Project | None:
    stated = re.search(r'"manifest_path": *("(?:\\.|[^"\\])*")', _text(prefix / "conda-meta/pixi"))
    with suppress(msgspec.DecodeError):
        if stated and os.path.isfile(manifest := msgspec.json.decode(stated[1], type=str)):
            return _pixi(Path(manifest))
    real, hashed = os.path.realpath(prefix), _POETRY_NAME.fullmatch(prefix.name)
    folders = [*prefix.parents]
    with suppress(OSError):  # the working folder may be gone
        folders += [Path.cwd(), *Path.cwd().parents]
    for root in folders:
        # Without a lock file the tool has never been run here.
        has = {n for n in ("pyproject.toml", "uv.lock", "poetry.lock") if os.path.isfile(root / n)}
        uvs = root / (os.environ.get("UV_PROJECT_ENVIRONMENT") or ".venv")
        if (
            has >= {"pyproject.toml", "uv.lock"}
            and os.path.realpath(uvs) == real
            and _at(_toml(root / "pyproject.toml"), "tool", "uv").get("managed") is not False
        ):
            return _uv(root)
        if has >= {"pyproject.toml", "poetry.lock"} and (
            os.path.realpath(root / ".venv") == real or (hashed and hashed[1] == _poetry_hash(root))
        ):
            return _poetry(root)
    # The folder's name holds only a hash of the project's path.
    if hashed and prefix.parent.name == "virtualenvs" and "pypoetry" in prefix.parts:
        return Project("poetry", None, (Section(None),), {})
    return None


def _uv(root: Path) -> Project:
    manifest = root / "pyproject.toml"
    workspace = _at(_toml(manifest), "tool", "uv", "workspace")

    def members(key: str) -> list[Path]:
        patterns = (p for p in _strings(workspace.get(key)) if not os.path.isabs(p))
        return [file for p in patterns for file in matches(root, f"{p}/{manifest.name}")]

    sections: list[Section] = []
    for file in dict.fromkeys((manifest, *members("members"))):
        if file not in members("exclude"):
            sections += _standard_sections(file, _toml(file))
            old_style = _at(_toml(file), "tool", "uv").get("dev-dependencies")
            sections += [Section(file, ("--dev",), _names(old_style))] if old_style else []
    return Project("uv", manifest, (*sections, Section(manifest)), _locked(root / "uv.lock"))


def _poetry(root: Path) -> Project:
    manifest = root / "pyproject.toml"
    content = _toml(manifest)
    own = _at(content, "tool", "poetry")
    sections = [Section(manifest, (), _names(own.get("dependencies")))]
    sections += _standard_sections(manifest, content)
    for group in _at(own, "group"):
        names = _names(_at(own, "group", group, "dependencies"))
        sections.append(Section(manifest, ("--group", group), names))
    return Project("poetry", manifest, tuple(sections), _locked(root / "poetry.lock"))


def _pixi(manifest: Path) -> Project:
    content = _toml(manifest)
    own = content if manifest.name == "pixi.toml" else _at(content, "tool", "pixi")
    names = _names(own.get("pypi-dependencies")) | _names(
        _at(content, "project").get("dependencies")
    )
    sections = [Section(manifest, (), names)]
    for feature in _at(own, "feature"):
        names = _names(_at(own, "feature", feature, "pypi-dependencies"))
        sections.append(Section(manifest, ("--feature", feature), names))
    locked: dict[str, set[str]] = {}
    lock = _text(manifest.with_name("pixi.lock"))
    for name, version in re.findall(r"^  name: (\S+)\n  version: '?([^\s']+)", lock, re.MULTILINE):
        locked.setdefault(canonical(name), set()).add(version)
    return Project("pixi", manifest, tuple(sections), locked)


def _standard_sections(file: Path, content: dict[str, Any]) -> Iterator[Section]:
    if project := _at(content, "project"):
        yield Section(file, (), _names(project.get("dependencies")))
    for extra, lines in _at(project, "optional-dependencies").items():
        yield Section(file, ("--optional", extra), _names(lines))
    for group, lines in _at(content, "dependency-groups").items():
        yield Section(file, ("--group", group), _names(lines))


def _locked(file: Path) -> dict[str, set[str]]:
    locked: dict[str, set[str]] = {}
    for name, version in re.findall(r'^name = "(.+)"\nversion = "(.+)"', _text(file), re.MULTILINE):
        locked.setdefault(canonical(name), set()).add(version)
    return locked


def _poetry_hash(root: Path) -> str:
    path = os.fsencode(os.path.normcase(os.path.realpath(root)))
    return base64.urlsafe_b64encode(hashlib.sha256(path).digest()).decode()[:8]


def _names(requirements: object) -> frozenset[str]:
    """From a list of requirements, or a table with a key for each."""
    found = (re.match(r"\s*([\w.-]+)", line) for line in _strings(requirements))
    return frozenset(canonical(each[1]) for each in found if each)


def _strings(items: object) -> list[str]:
    return [i for i in items if isinstance(i, str)] if isinstance(items, list | dict) else []


def _at(table: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}


def _toml(file: Path) -> dict[str, Any]:
    try:
        return _at(msgspec.toml.decode(_text(file)))
    except msgspec.DecodeError:
        return {}


def _text(file: Path) -> str:
    return text_of(file) if os.path.isfile(file) else ""
