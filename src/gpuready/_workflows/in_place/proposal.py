"""The smallest change of packages that reaches a goal, and breaks no package that stays."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from gpuready._catalog.load import frameworks
from gpuready._catalog.rules import twins_of
from gpuready._installed.distributions import canonical
from gpuready._installed.records import is_code
from gpuready._installed.requirements import requirements_of
from gpuready._model.errors import GpureadyError
from gpuready._model.finding import Finding, Fix
from gpuready._model.history import PackageChange
from gpuready._resolve.compiler import Compiler
from gpuready._resolve.difference import listing, lock_exactly, would_install
from gpuready._resolve.lock import Lock, resolve
from gpuready._resolve.vendor import pages
from gpuready._workflows.in_place.goal import Goal
from gpuready._workflows.in_place.job import State
from gpuready._workflows.in_place.orphans import orphans
from gpuready._workflows.plan import Choice


class Proposal(msgspec.Struct, frozen=True):
    """`lock` has what comes in. `orphans` are among the `changes`, as removals."""

    changes: tuple[PackageChange, ...]
    lock: Lock | None
    orphans: frozenset[str]
    findings: tuple[Finding, ...]


def propose(compiler: Compiler, choice: Choice | None, goal: Goal, state: State) -> Proposal:
    builds = choice.plan.builds if choice else ()
    entries = {b.framework: choice.decision.entries[b.framework] for b in builds if choice}
    installed = {name: state.entry(build) for name, build in state.builds.items()}
    fresh = {name: entry for name, entry in entries.items() if entry != installed.get(name)}
    requirements = [line for b in builds if b.framework not in fresh for line in b.requirements]
    requirements += goal.install
    options = [*compiler.settings.index_options, *_vendor_pages(goal, state, fresh)]
    whole = None
    if fresh:
        bare = replace(goal.request, others=(), addresses=())
        whole = resolve(compiler, [b for b in builds if b.framework in fresh], fresh, bare)
        requirements += whole.requirements
        sources = goal.install or goal.request.addresses
        options = [*whole.options, *_vendor_pages(goal, state, fresh)]
        options = [each for each in options if not (sources and each == "--no-build")]
    else:
        options += compiler.platform_options
    twins = {twin for name, e in entries.items() for twin in twins_of(frameworks()[name], e)}
    gone = {name for name in (*twins, *goal.remove) if name in state.python.packages}
    asked = {canonical(Requirement(line).name) for line in requirements}
    replaced = {part for name in fresh if name in state.builds for part in _parts(name, state)}
    _require_ours({*gone, *goal.reinstall, *replaced}, state)

    staying = [part for name in state.builds if name not in fresh for part in _parts(name, state)]
    constraints = [*goal.request.constraints, *_pins(set(staying) - asked - gone, state)]
    held = [name for name in state.python.packages if state.ownership.holder(name)]
    constraints += _pins(held, state)
    # uv sees only the environment's own folder, and no twin may come in beside a build.
    unseen = {part for part in staying if not state.ownership.inside(part)}
    kin = {d for name in state.builds.keys() - fresh for d in frameworks()[name].distributions}
    options += listing(compiler, "excludes", sorted(unseen | gone | (kin - {*staying} - asked)))
    lines = [*goal.request.indexes, *goal.request.addresses, *requirements]
    incoming: dict[str, str] = {}
    kept_by: list[str] = []
    while True:
        limits = listing(compiler, "constraints", constraints)
        try:
            if requirements or goal.request.addresses:
                incoming = would_install(compiler, state.python, lines, [*options, *limits])
        except GpureadyError as error:
            raise _with_holders(error, kept_by, held, state) from None
        incoming = {n: v for n, v in incoming.items() if not _is_there_already(n, v, state)}
        unused = orphans(state, {*gone, *incoming}, {*asked, *(whole.sizes if whole else ())})
        broken = dict(_newly_broken(incoming, {*gone, *unused}, state))
        if not (more := [line for line in broken if line not in constraints]):
            break
        constraints += more
        kept_by += (f"{broken[line]} needs {line}." for line in more)

    leaving = {*gone, *unused, *incoming}
    for name in (goal.reinstall | _sharing_files(leaving, state)) - leaving:
        incoming[name] = state.python.packages[name]
    _require_ours(incoming, state)
    changes = [PackageChange(n, state.python.packages.get(n), v) for n, v in incoming.items()]
    changes += [PackageChange(n, state.python.packages[n], None) for n in {*gone, *unused}]
    lock = None
    if incoming:
        fetching = [*_without(options, "--excludes", "--constraints", "--python-platform")]
        fetching += _vendor_pages(replace(goal, faults=()), state, fresh, incoming)
        lock = lock_exactly(compiler, incoming, requirements, goal.request, fetching)
        lock = replace(lock, vendor_wheels=whole.vendor_wheels if whole else {})
    changes.sort(key=lambda change: change.name)
    return Proposal(tuple(changes), lock, frozenset(unused), tuple(_left_wanting(gone, state)))


def _parts(framework: str, state: State) -> tuple[str, ...]:
    return state.builds[framework].distributions


def _pins(names: Collection[str], state: State) -> Iterator[str]:
    for name in sorted(names):
        try:
            yield f"{name}=={Version(state.python.packages[name])}"
        except InvalidVersion:
            continue  # no resolver can hold it; `_require_ours` still does


def _vendor_pages(
    goal: Goal, state: State, fresh: Collection[str], also: Collection[str] = ()
) -> Iterator[str]:
    """A build that stays takes its own files and its companions from where it came."""
    touched = {*goal.reinstall, *also, *(canonical(Requirement(r).name) for r in goal.install)}
    for name, build in state.builds.items():
        framework, entry = frameworks()[name], state.entry(build)
        absent = {part for part in build.distributions if part in (*goal.reinstall, *also)}
        names = [n for n in (*absent, *framework.companions) if n in touched]
        if name not in fresh and entry and entry.vendor_url and names:
            yield from (f"--find-links={page}" for page in pages(framework, entry, names))


def _without(options: Sequence[str], *names: str) -> Iterator[str]:
    """Each of these options has its value after it."""
    before = ("", *options)
    return (o for o, b in zip(options, before, strict=False) if o not in names and b not in names)


def _is_there_already(name: str, version: str, state: State) -> bool:
    """Outside the environment, as with --system-site-packages."""
    return not state.ownership.inside(name) and state.python.packages.get(name) == version


def _newly_broken(
    incoming: Mapping[str, str], leaving: Collection[str], state: State
) -> Iterator[tuple[str, str]]:
    """Each requirement that holds now and would not afterwards, with the package that has it."""
    for name, user in state.site.distributions.items() if incoming else ():
        if name not in incoming and name not in leaving:
            for asked in requirements_of(user, state.site):
                now, then = state.python.packages.get(asked.name), incoming.get(asked.name)
                admits = asked.specifier.contains
                if now and then and admits(now, True) and not admits(then, True):
                    yield f"{asked.name}{asked.specifier}", f"{name} {user.version}"


def _sharing_files(leaving: Collection[str], state: State) -> set[str]:
    """Those that stay, and whose code one that leaves may have overwritten."""
    owned = state.ownership
    return {
        other
        for name in leaving
        for path, digest in owned.files(name).items()
        for other in owned.claimants(path)
        if other not in leaving and owned.files(other)[path] != digest
        if is_code(path.removeprefix(state.python.site_packages))
    }


def _require_ours(names: Collection[str], state: State) -> None:
    for name in sorted(names):
        if holder := state.ownership.holder(name):
            summary = f"{name} would have to change, and it belongs to {holder}"
            fix = Fix("Change or remove it with that, or use --env for a new environment.")
            raise GpureadyError("package-conflict", summary, "Nothing was touched.", fix=fix)
        if other := state.ownership.precedes(name):
            summary = f"{name} would have to change, and Python takes it from outside"
            evidence = f"{other.root} comes before this environment on its search path."
            fix = Fix("Uninstall it there, or take that folder off PYTHONPATH.")
            raise GpureadyError("package-conflict", summary, evidence, fix=fix)


def _with_holders(
    error: GpureadyError, kept_by: Sequence[str], held: Collection[str], state: State
) -> GpureadyError:
    """uv knows the bounds, but not whose they are."""
    finding = error.finding
    words = set(re.findall(r"[\w-]+(?===)", " ".join(finding.evidence)))
    theirs = [
        f"{name} belongs to {state.ownership.holder(name)}." for name in held if name in words
    ]
    if finding.cause != "package-conflict" or not (kept_by or theirs):
        return error
    fix = Fix("Name the package that stands in the way too, or use --env for a new environment.")
    summary = "The change would break packages that are installed"
    return GpureadyError(finding.cause, summary, *kept_by, *theirs, *finding.evidence[-3:], fix=fix)


def _left_wanting(gone: Collection[str], state: State) -> Iterator[Finding]:
    for name, user in state.site.distributions.items() if gone else ():
        wants = [each.name for each in requirements_of(user, state.site) if each.name in gone]
        if wants and name not in gone:
            summary = f"{name} asks for {wants[0]}, and gets the same modules from the build"
            evidence = ("pip check will name it, and upgrading it may bring that wheel back.",)
            yield Finding("harmless", "info", summary, evidence)
