"""Packages that came after a change, and need what taking it back would take away."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gpuready._installed.requirements import requirements_of
from gpuready._installed.site import Site
from gpuready._model.bounds import admits
from gpuready._model.errors import UsageError
from gpuready._model.finding import Finding, Fix
from gpuready._model.history import PackageChange
from gpuready._probe.interpreter import describe, locate


def stranded_by_undo(prefix: Path, changes: Sequence[PackageChange]) -> Iterator[Finding]:
    try:
        site = Site(describe(locate(prefix)))
    except UsageError:
        return  # undo needs no interpreter
    moved = {each.name: each for each in changes}
    for name, user in site.distributions.items():
        # One that was there before was no better off then.
        if name in moved or not _came_later(site, name, moved):
            continue
        for asked in requirements_of(user, site):
            change, bounds = moved.get(asked.name), str(asked.specifier)
            if change and change.after and not (change.before and admits(bounds, change.before)):
                summary = f"{name} was installed since, and needs {asked.name}{bounds}"
                fix = Fix(f"Install {asked.name} again afterwards, or remove {name}.")
                yield Finding("package-conflict", "warning", summary, fix=fix)


def _came_later(site: Site, name: str, moved: dict[str, PackageChange]) -> bool:
    def made(name: str) -> int:
        # Its folder is made on installing, while its files may be links to old ones in a cache.
        return site.watched.arrived(str(Path(site.distributions[name].metadata).parent))

    return made(name) > min((made(each) for each in moved if each in site.distributions), default=0)
