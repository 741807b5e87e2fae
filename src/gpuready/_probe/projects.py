"""Projects whose own tool keeps their environment in step with a lock file."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement

from gpuready._catalog.load import frameworks
from gpuready._installed.distributions import canonical
from gpuready._model.finding import Finding, Fix
from gpuready._model.history import PackageChange
from gpuready._model.plan import Build
from gpuready._model.snapshot import Python
from gpuready._probe.project_files import project_of
from gpuready._probe.project_lines import Addition, Index, lines_to_add

_TITLES = {"uv": "uv", "poetry": "Poetry", "pixi": "pixi"}
_SYNCS = {"uv": "uv sync", "poetry": "poetry sync", "pixi": "pixi install"}


def project_warning(
    python: Python, builds: Sequence[Build], changes: Sequence[PackageChange]
) -> Finding | None:
    changes = [each for each in changes if each.before != each.after]
    project = project_of(Path(python.prefix)) if changes else None
    if project is None:
        return None
    named = {name for section in project.sections for name in section.names}
    known = named | project.locked.keys()
    differing = {
        each.name: each.after
        for each in changes
        if each.after and each.after not in project.locked.get(each.name, ())
    }
    # What went only because nothing needs it any more leaves the lock file by itself.
    kin = {name for each in frameworks().values() for name in each.distributions}
    removed = {each.name for each in changes if not each.after}
    unwanted = removed & (kin if builds else removed) & (known if project.manifest else removed)
    unwanted |= removed & named
    if not (differing or unwanted):
        return None
    additions = _additions(builds, differing, named)
    brought = sorted(unwanted - named) if project.manifest else []
    lines = tuple(lines_to_add(project, additions, unwanted.difference(brought), brought))
    title = _TITLES[project.tool]
    where = f"the project in {project.manifest.parent}" if project.manifest else "a project"
    evidence = [f"{title} keeps this environment in step with the lock file of {where}."]
    if brought and project.tool != "uv":
        evidence.append(
            f"Another package brings {', '.join(brought)} into the lock file, so it will come "
            "back: run gpuready fix after each sync."
        )
    summary = f"The next {_SYNCS[project.tool]} would revert this change"
    if project.tool == "pixi" and not known & {*differing, *unwanted}:
        # It leaves alone what another installer added.
        summary = "This change would be lost when pixi makes the environment again"
    place = "" if project.manifest else ", from its folder"
    fix = Fix(f"Tell the project too{place}.", lines) if lines else None
    return Finding("project-managed", "warning", summary, tuple(evidence), fix)


def _additions(
    builds: Sequence[Build], differing: Mapping[str, str], named: Collection[str]
) -> dict[str, Addition]:
    """A build brings its own dependencies, so of those only what the project names is pinned."""
    additions = {
        name: Addition(f"{name}=={version}")
        for name, version in differing.items()
        if name in named or not builds
    }
    for build in builds:
        framework, index = frameworks()[build.framework], None
        if build.index:
            kind = build.accelerator + (build.cuda or build.rocm or "").replace(".", "")
            index = Index(f"{framework.name}-{kind}", build.index, build.index_kind != "simple")
        for position, line in enumerate(build.requirements):
            asked = Requirement(line)
            name = canonical(asked.name)
            own = position == 0 or name in (*framework.distributions, *framework.companions)
            if asked.specifier or name not in named:
                additions[name] = Addition(line, index if own else None)
    return additions
