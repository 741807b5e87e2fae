"""NVIDIA's wheels that a change leaves with no user."""

from collections.abc import Collection, Iterable, Iterator

from gpuready._installed.distributions import Distribution, canonical, headers
from gpuready._installed.site import Site
from gpuready._model.bounds import name_and_bounds
from gpuready._model.software import InstalledBuild
from gpuready._workflows.in_place.job import State

_NVIDIAS = ("nvidia-", "cuda-toolkit")


def orphans(state: State, leaving: Collection[str], needed: Collection[str]) -> set[str]:
    """Only those that what leaves had a use for: one that had no user before is the user's own."""
    site = state.site
    changing = [b for b in state.builds.values() if any(p in leaving for p in b.distributions)]
    if not needed or not changing:
        return set()
    parts = [part for build in changing for part in build.distributions]
    candidates = _reached([*parts, *(n for b in changing for n in _loaded_by(b))], site)
    others = (n for n in site.distributions if n not in leaving and n not in candidates)
    loaded = (n for b in state.builds.values() if b not in changing for n in _loaded_by(b))
    used = _reached([*others, *loaded], site) | {*needed, *leaving}
    return {
        n for n in candidates - used if state.ownership.inside(n) and not state.ownership.holder(n)
    }


def mentioned_by(distribution: Distribution, site: Site) -> Iterator[str]:
    """Under any extra or marker, since nothing records which extras were chosen."""
    for line in headers(distribution, "Requires-Dist", site.watched):
        if (name := canonical(name_and_bounds(line.replace("(", " "))[0])).startswith(_NVIDIAS):
            yield name


def _reached(starts: Iterable[str], site: Site) -> set[str]:
    """NVIDIA's installed wheels among these, and those that they lead to."""
    seen, pending = set(), list(starts)
    while pending:
        if (name := pending.pop()) not in seen and name in site.distributions:
            seen.add(name)
            pending += mentioned_by(site.distributions[name], site)
    return {name for name in seen if name.startswith(_NVIDIAS)}


def _loaded_by(build: InstalledBuild) -> Iterator[str]:
    for code in (build, *build.extensions):
        for lookup in code.lookups:
            copies = (lookup.found, *lookup.shadowed, *(lookup.elsewhere if lookup.advice else ()))
            yield from (copy.package for copy in copies if copy and copy.package)
