"""What a change would do to the packages that stay."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from gpuready._catalog.load import frameworks
from gpuready._catalog.rules import undeclared_requirements
from gpuready._installed.records import is_code
from gpuready._installed.requirements import requirements_of
from gpuready._model.bounds import admits, bounds_by_name, name_and_bounds
from gpuready._model.errors import GpureadyError
from gpuready._model.finding import Finding, Fix, command
from gpuready._model.history import PackageChange
from gpuready._model.versions import numbers
from gpuready._workflows.in_place.job import State


def newly_broken(
    incoming: Mapping[str, str], leaving: Collection[str], state: State
) -> Iterator[tuple[str, str]]:
    """Each requirement that holds now and would not afterwards, with the package that has it."""
    for name, user in state.site.distributions.items() if incoming else ():
        if name not in incoming and name not in leaving:
            for asked in requirements_of(user, state.site):
                now, then = state.python.packages.get(asked.name), incoming.get(asked.name)
                bounds = str(asked.specifier)
                if now and then and admits(bounds, now) and not admits(bounds, then):
                    yield asked.name + bounds, f"{name} {user.version}"


def known_to_fail(incoming: Mapping[str, str], state: State) -> Iterator[tuple[str, str]]:
    """As `newly_broken`, for the bounds that only the catalog knows a build to have."""
    for name, build in state.builds.items():
        entry = state.entry(build)
        if entry and not incoming.keys() & set(build.distributions):
            for line in undeclared_requirements(frameworks()[name], entry):
                package, bounds = name_and_bounds(line)
                if package in incoming and not admits(bounds, incoming[package]):
                    yield package + bounds, build.subject


def going_back(
    changes: Sequence[PackageChange], asked: Collection[str], state: State
) -> Iterator[Finding]:
    """Unasked. Also where the newer of two twins is the one to go."""
    after = state.python.packages | {each.name: each.after or "" for each in changes}
    for name, build in state.builds.items():
        then = max((after.get(part, "") for part in frameworks()[name].distributions), key=numbers)
        now = max((state.python.packages[part] for part in build.distributions), key=numbers)
        if name not in asked and () < numbers(then) < numbers(now):
            yield Finding(
                "older-release", "warning", f"{build.title} goes back from {now} to {then}"
            )


def sharing_files(leaving: Collection[str], state: State) -> set[str]:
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


def require_ours(names: Collection[str], state: State) -> None:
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


class BlockedError(GpureadyError):
    """`bounds` are those of the packages that stay, by the name of what they bound."""

    def __init__(self, bounds: dict[str, str], evidence: Sequence[str], fix: Fix) -> None:
        summary = "The change would break packages that are installed"
        super().__init__("package-conflict", summary, *evidence, fix=fix)
        self.bounds = bounds


def with_holders(
    error: GpureadyError, kept_by: Mapping[str, str], held: Collection[str], state: State
) -> GpureadyError:
    """uv knows the bounds, but not whose they are. `kept_by` has that, for each requirement."""
    words = set(re.findall(r"[\w-]+(?===)", " ".join(error.finding.evidence)))
    theirs = [name for name in held if name in words]
    if error.finding.cause != "package-conflict" or not (kept_by or theirs):
        return error
    evidence = [f"{user} needs {line}." for line, user in kept_by.items()]
    evidence += [f"{name} belongs to {state.ownership.holder(name)}." for name in theirs]
    bounds = bounds_by_name([*kept_by, *(f"{n}=={state.python.packages[n]}" for n in theirs)])
    users = {user.partition(" ")[0] for user in kept_by.values()} & state.python.packages.keys()
    if theirs or not users:
        fix = Fix("Change that with its own installer first, or make a new environment.")
    else:
        naming = ("install", *state.builds, *sorted(users), "--python", state.python.path)
        advice = "Name them too, so that they may change, or make a new environment."
        fix = Fix(advice, (command("gpuready", *naming),) if state.builds else ())
    return BlockedError(bounds, evidence, fix)


def left_wanting(gone: Collection[str], state: State) -> Iterator[Finding]:
    for name, user in state.site.distributions.items() if gone else ():
        wants = [each.name for each in requirements_of(user, state.site) if each.name in gone]
        if wants and name not in gone:
            summary = f"{name} asks for {wants[0]}, and gets the same modules from the build"
            evidence = ("pip check will name it, and upgrading it may bring that wheel back.",)
            yield Finding("harmless", "info", summary, evidence)
