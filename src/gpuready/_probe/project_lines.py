"""The commands and lines that tell a uv, Poetry or pixi project about a change."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from packaging.requirements import Requirement

from gpuready._model.finding import command
from gpuready._probe.project_files import Project, Section


class Index(NamedTuple):
    name: str
    url: str
    flat: bool


class Addition(NamedTuple):
    requirement: str
    source: Index | None = None


def lines_to_add(
    project: Project,
    additions: Mapping[str, Addition],
    unwanted: Collection[str],
    brought: Sequence[str],
) -> Iterator[str]:
    """The project names the `unwanted`; others bring the `brought`. No line installs anything."""
    named = {name for section in project.sections for name in section.names}
    rewritten = {name for name, each in additions.items() if _needs_a_line(project, each)}
    yield from _removals(project, {*unwanted, *(rewritten & named)})
    yield from _manifest_lines(project, additions, brought)
    yield from _add_commands(project, additions, unwanted)


def _manifest_lines(
    project: Project, additions: Mapping[str, Addition], brought: Sequence[str]
) -> Iterator[str]:
    """What the tool has no command for."""
    indexes = dict.fromkeys(each.source for each in additions.values() if each.source)
    if project.tool == "uv":
        if brought:
            yield f"# In {project.manifest}, under [tool.uv]:"
            yield f"exclude-dependencies = {json.dumps(brought)}"
        for index in indexes:
            yield f"# At the end of {project.manifest}:"
            yield from ("[[tool.uv.index]]", f'name = "{index.name}"', f'url = "{index.url}"')
            yield from ('format = "flat"',) * index.flat
            yield "explicit = true"
        if brought or indexes:
            yield "# Then run:"
    elif project.tool == "pixi":
        within = "tool.pixi." * str(project.manifest).endswith("pyproject.toml")
        if pages := ", ".join(f'{{ url = "{each.url}" }}' for each in indexes if each.flat):
            yield f"# In {project.manifest}, under [{within}pypi-options]:"
            yield f"find-links = [{pages}]"
        if any(not each.flat for each in indexes):
            yield f"# In {project.manifest}, under [{within}pypi-dependencies]:"
        for name, (line, source) in additions.items():
            if source and not source.flat:
                asked = Requirement(line)
                extras = f", extras = {json.dumps(sorted(asked.extras))}" * bool(asked.extras)
                version = f'version = "{asked.specifier}"{extras}'
                yield f'{name} = {{ {version}, index = "{source.url}" }}'
        if indexes:
            yield "# Then run:"


def _removals(project: Project, names: Collection[str]) -> Iterator[str]:
    batches: dict[Section, list[str]] = {}
    for name in sorted(names):
        # Poetry finds the group itself.
        anywhere = project.tool == "poetry"
        for section in [Section(project.manifest)] if anywhere else _naming(project, {name}):
            batches.setdefault(section, []).append(name)
    for section, batch in batches.items():
        yield command(*_editing(project, "remove", section), *batch)


def _add_commands(
    project: Project, additions: Mapping[str, Addition], unwanted: Collection[str]
) -> Iterator[str]:
    batches: dict[tuple[Section, Index | None], list[str]] = {}
    for name, addition in sorted(additions.items(), key=lambda each: not each[1].source):
        # What is new goes where the packages that it replaces or accompanies are.
        new = all(name not in section.names for section in project.sections)
        beside = _naming(project, {*unwanted, *additions})[:1]
        for section in beside if new else _naming(project, {name}):
            if not _needs_a_line(project, addition):
                batches.setdefault((section, addition.source), []).append(addition.requirement)
    whole = Section(project.manifest)
    for index in dict.fromkeys(i for _, i in batches if i and project.tool == "poetry"):
        words = ("add", "--priority=explicit", index.name, index.url)
        yield command(*_tool(project, "source", whole), *words)
    for (section, source), requirements in batches.items():
        yield command(*_editing(project, "add", section), *_taking(project, source), *requirements)
    if project.tool == "uv" or (additions and not batches):
        yield command(*_tool(project, "lock", whole))


def _needs_a_line(project: Project, addition: Addition) -> bool:
    """`pixi add` has no option for an index."""
    return project.tool == "pixi" and addition.source is not None and not addition.source.flat


def _naming(project: Project, names: set[str]) -> list[Section]:
    found = {(s.manifest, s.options): s for s in project.sections if s.names & names}
    return [s._replace(names=frozenset()) for s in found.values() or project.sections[:1]]


def _tool(project: Project, verb: str, section: Section) -> tuple[str, ...]:
    if section.manifest is None:
        return project.tool, verb
    folder = str(section.manifest.parent)
    if project.tool == "pixi":
        return "pixi", verb, "--manifest-path", folder
    return project.tool, "--directory", folder, verb


def _editing(project: Project, verb: str, section: Section) -> tuple[str, ...]:
    # uv locks once at the end, since the states between two edits may have no solution.
    quiet = {"uv": ("--frozen",), "poetry": ("--lock",), "pixi": ("--no-install", "--pypi")}
    return (*_tool(project, verb, section), *quiet[project.tool], *section.options)


def _taking(project: Project, index: Index | None) -> tuple[str, ...]:
    if index and project.tool == "uv":
        return "--index", f"{index.name}={index.url}"
    return ("--source", index.name) if index and project.tool == "poetry" else ()
