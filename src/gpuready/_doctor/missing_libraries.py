"""Rules about libraries and tools that no search finds."""

from collections.abc import Iterator, Sequence
from typing import get_args

from msgspec.structs import replace

from gpuready._doctor.machine import DRIVER_TOPIC
from gpuready._doctor.remedies import install_wheels, put_first
from gpuready._doctor.rule import Case, Observation
from gpuready._doctor.wording import file_name, library_title, listed, origin
from gpuready._model.bounds import name_and_bounds
from gpuready._model.finding import Finding, Fix, Severity
from gpuready._model.software import Copy, InstalledBuild, Lookup

_DRIVERS_OWN = ("libcuda.so", "libnvidia-")
_WHEELS_NAMED = 3


def is_drivers(lookup: Lookup) -> bool:
    """The driver is judged by its answers, not by its files."""
    return lookup.name.startswith(_DRIVERS_OWN)


def import_needs_driver(case: Case) -> Iterator[Observation]:
    """A build that links the driver's library has one to link."""
    for build in case.software.builds:
        for lookup in build.lookups:
            if is_drivers(lookup) and lookup.need == "import" and not lookup.found:
                # A described machine brings its own.
                elsewhere = any(gpu.source == "described" for gpu in case.machine.gpus)
                finding = Finding(
                    "driver-missing",
                    "info" if elsewhere else "error",
                    f"{build.subject} imports only where NVIDIA's driver is installed",
                    (f"{file_name(lookup.by)} needs {lookup.name}, which comes with the driver.",),
                    Fix("Install the driver, or on a machine with no GPU use a CPU build."),
                )
                topics = tuple(f"{DRIVER_TOPIC}:{c}" for c in ("driver-missing", "gpu-hidden"))
                yield Observation(finding, "driver", build.framework, topics)
                break


def libraries_are_found(case: Case) -> Iterator[Observation]:
    """The loader finds every library that the framework links or opens."""
    for build in case.software.builds:
        groups: dict[tuple[Severity, bool], list[Lookup]] = {}
        for lookup in build.lookups:
            if not lookup.found and not is_drivers(lookup) and lookup.need != "optional":
                # What a damaged wheel explains is kept apart from the rest, to be folded.
                lost = any(lookup.name in each.lost_libraries for each in case.software.packages)
                groups.setdefault((_severity(case, build, lookup), lost), []).append(lookup)
        for severity, lost in sorted(groups, key=lambda key: get_args(Severity).index(key[0])):
            found = _not_found(case, build, groups[severity, lost], severity)
            yield found if lost else replace(found, topics=(*found.topics, _absent(build)))


def tools_are_found(case: Case) -> Iterator[Observation]:
    """The parts of the CUDA toolkit that the framework compiles with are there."""
    for build in case.software.builds:
        lacking = [tool for tool in build.tools if not tool.path]
        if not lacking or (build.gpu_by_default and not case.gpu_expected):
            continue
        fatal = case.gpu_expected and any(tool.need != "feature" for tool in lacking)
        wheels = [tool.wheel for tool in lacking if tool.wheel]
        fix = case.replan(build)
        if len(wheels) == len(lacking):
            fix = Fix("Install NVIDIA's wheel.", (install_wheels(case, wheels),))
        finding = Finding(
            "toolkit-missing",
            "error" if fatal else "warning",
            f"{build.subject} cannot find {listed(tool.name for tool in lacking)}",
            (f"It is needed for {listed(tool.purpose for tool in lacking)}.",),
            fix,
        )
        topics = [f"package:{name_and_bounds(wheel)[0]}" for wheel in wheels]
        yield Observation(finding, "libraries", build.framework, (*topics, _all_wheels(build)))


def outcome(lookups: Sequence[Lookup]) -> str:
    needs = {each.need for each in lookups}
    if "import" in needs:
        return "The import fails."
    if "gpu" in needs:
        return "The import succeeds, and the GPU cannot be used."
    purposes = listed(each.purpose or "some operations" for each in lookups)
    return f"The import succeeds; {purposes} fail later."


def _severity(case: Case, build: InstalledBuild, lookup: Lookup) -> Severity:
    wheel = name_and_bounds(lookup.wheel)[0] if lookup.wheel else None
    removed = any(u.name == wheel and not u.installed for p in case.parts(build) for u in p.unmet)
    # cuDNN's front library without its parts ends the process, GPU or not.
    torn = lookup.library and any(
        each.found and each.found.path == lookup.by and each.library == lookup.library
        for each in build.lookups
    )
    if lookup.need == "import" or removed or (torn and lookup.need == "gpu"):
        return "error"
    if not case.gpu_expected:
        return "warning" if lookup.need == "gpu" and not build.gpu_by_default else "info"
    # With the wheel in place it works or not by what the user's program does first.
    if lookup.need == "feature" or (lookup.advice and _exact_copy(lookup, packaged=True)):
        return "warning"
    return "error"


def _not_found(
    case: Case, build: InstalledBuild, lookups: Sequence[Lookup], severity: Severity
) -> Observation:
    first = lookups[0]
    titles = listed(map(library_title, lookups))
    names = listed(each.name for each in lookups)
    evidence = [f"{file_name(first.by)} asks for {names}. {outcome(lookups)}"]
    evidence += [f"The loader passes over {line}." for line in first.skipped[:1]]
    if nearby := next((each for each in lookups if each.elsewhere), None):
        copy = _exact_copy(nearby)
        told = "The search does not come to" if copy else "Under another name there is"
        evidence.append(f"{told} {origin(copy or nearby.elsewhere[0])}.")
    elif first.searched:
        evidence.append(f"Looked in {listed(first.searched, 2)}.")
    summary = f"{build.subject} cannot find {titles}"
    if not case.gpu_expected and severity != "error":
        summary += ", which it would need on a GPU"
    finding = Finding(
        "library-missing", severity, summary, tuple(evidence), _fix(case, build, lookups)
    )
    topics = [f"library:{each.name}" for each in lookups]
    topics += [f"package:{name_and_bounds(each.wheel)[0]}" for each in lookups if each.wheel]
    topics += [_all_wheels(build)] if _needs_all_wheels(lookups) else []
    return Observation(finding, "libraries", build.framework, tuple(topics))


def _fix(case: Case, build: InstalledBuild, lookups: Sequence[Lookup]) -> Fix:
    advice = next((each.advice for each in lookups if each.advice), None)
    copies = [copy for each in lookups if (copy := _exact_copy(each))]
    if len(copies) == len(lookups):
        path = "name their folders" if len(copies) > 1 else "name its folder"
        summary = f"{advice} Or {path}:" if advice else f"{path.capitalize()} to the loader."
        return Fix(summary, (put_first(case, copies),))
    if all(each.wheel for each in lookups):
        wheels = list(dict.fromkeys(each.wheel for each in lookups if each.wheel))
        if build.with_libraries and _needs_all_wheels(lookups):
            # cuDNN is named too, since an older GPU may need a bound on it.
            wheels = [build.with_libraries, *(w for w in wheels if "cudnn" in w)]
        summary = f"Install NVIDIA's wheel{'s' * (len(wheels) > 1)}. {advice or ''}".strip()
        return Fix(summary, (install_wheels(case, wheels),))
    if not any(each.library for each in lookups):
        return Fix("Install the system's package that provides it.")
    return case.replan(build)


def _exact_copy(lookup: Lookup, *, packaged: bool = False) -> Copy | None:
    copies = (copy for copy in lookup.elsewhere if copy.package or not packaged)
    return next((copy for copy in copies if file_name(copy.path) == lookup.name), None)


def _needs_all_wheels(lookups: Sequence[Lookup]) -> bool:
    return len({each.wheel for each in lookups}) > _WHEELS_NAMED


def _absent(build: InstalledBuild) -> str:
    return f"absent:{build.framework}"


def _all_wheels(build: InstalledBuild) -> str:
    return f"wheels:{build.framework}"
