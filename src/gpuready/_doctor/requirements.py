"""Rules about the versions that a framework's packages ask for."""

import re
from collections.abc import Iterator

from gpuready._doctor.remedies import installing, pip
from gpuready._doctor.rule import Case, Observation
from gpuready._doctor.wording import listed
from gpuready._model.diagnosis import Remedy, Repair
from gpuready._model.finding import Finding, Fix, Severity
from gpuready._model.software import InstalledBuild, Package, Unmet

_FROM_MIXED_PARTS = ("package-conflict", "cpu-only-build", "unchecked")
_NAMED = 3


def one_plugin(case: Case) -> Iterator[Observation]:
    """The framework has plugins for one CUDA only."""
    for build in case.software.builds:
        majors = {n: m[1] for n in build.distributions if (m := re.search(r"-cuda(\d+)-", n))}
        if len(set(majors.values())) > 1:
            # The oldest runs on every driver and GPU that the others do, but for the very newest.
            kept = min(majors.values(), key=int)
            others = [name for name, major in majors.items() if major != kept]
            finding = Finding(
                "package-conflict",
                "error",
                f"{build.subject} has plugins for CUDA {listed(sorted(majors.values()))}",
                ("Each registers the same backend, and their parts get mixed.",),
                Remedy(
                    f"Keep those for CUDA {kept}.",
                    (pip(case, "uninstall", *others),),
                    repair=Repair(remove=tuple(others)),
                ),
            )
            yield Observation(finding, "framework", build.framework, explains=_FROM_MIXED_PARTS)


def parts_agree(case: Case) -> Iterator[Observation]:
    """The distributions that make up a framework are of releases that go together."""
    for build, package, unmet in _shortfalls(case):
        if unmet.name in build.distributions or _is_part(unmet, build):
            advice = f"Install the {unmet.name} that {package.name} asks for."
            wanted = [_pin(package), unmet.name + unmet.bounds]
            others = [each.version for each in case.parts(build) if each != package]
            if len(others) > 1 and len(set(others)) == 1 and package.version not in others:
                advice = f"Install the {package.name} that goes with the other parts."
                wanted = [f"{package.name}=={others[0]}"]
            finding = Finding(
                "package-conflict",
                "error",
                f"The parts of {build.title} do not go together",
                (told(package, unmet),),
                installing(case, advice, wanted),
            )
            yield Observation(finding, "framework", build.framework, explains=_FROM_MIXED_PARTS)


def numpy_fits(case: Case) -> Iterator[Observation]:
    """NumPy is a release that the framework was built to work with."""
    for build, package, unmet in _shortfalls(case):
        if unmet.name != "numpy" or not unmet.installed:
            continue
        # NumPy 2 changed the ABI. Other declared ceilings are mostly caution.
        crossed = unmet.installed.startswith("2") and any(
            bound.startswith(("<1", "<=1", "<2.0", "~=1")) or bound == "<2"
            for bound in unmet.bounds.split(",")
        )
        severity: Severity = "error" if unmet.breaks or crossed else "warning"
        summary = f"{build.subject} was not built for NumPy {unmet.installed}"
        finding = Finding(
            "abi-mismatch", severity, summary, (told(package, unmet),), _fix(case, build, unmet)
        )
        yield Observation(finding, "framework", build.framework, (f"numpy:{build.framework}",))


def import_has_its_needs(case: Case) -> Iterator[Observation]:
    """The packages without which the framework does not import are there, and fit."""
    return _dependencies(case, "error")


def dependencies_are_met(case: Case) -> Iterator[Observation]:
    """The other packages that the framework asks for are there, in versions that it accepts."""
    return _dependencies(case, "warning")


def _dependencies(case: Case, severity: Severity) -> Iterator[Observation]:
    for build in case.software.builds:
        found = [
            (package, unmet)
            for package in case.parts(build)
            for unmet in package.unmet
            if unmet.breaks == (severity == "error")
            if not (unmet.name in build.distributions or _is_part(unmet, build))
            if not (unmet.name == "numpy" and unmet.installed)
            # Conda has its own names for a package's needs.
            if unmet.installed or package.installer != "conda"
        ]
        for package, unmet in found:
            if unmet.installed:
                summary = f"{build.subject} does not accept {unmet.name} {unmet.installed}"
                evidence = (told(package, unmet),)
                finding = Finding(
                    "package-conflict", severity, summary, evidence, _fix(case, build, unmet)
                )
                yield _about_needs(finding, build, [unmet])
        if absent := [(package, unmet) for package, unmet in found if not unmet.installed]:
            needs = [unmet for _, unmet in absent]
            summary = f"{build.subject} needs {listed(each.name for each in needs)}: not installed"
            wanted = [each.name + each.bounds for each in needs]
            fix = bring_dependencies(case, build) or installing(case, "Install that.", wanted)
            finding = Finding("package-missing", severity, summary, (told(*absent[0]),), fix)
            yield _about_needs(finding, build, needs)


def bring_dependencies(case: Case, build: InstalledBuild) -> Fix | None:
    """Where so many are absent that the installer had better be asked for the framework again."""
    parts = case.parts(build)
    absent = [u for part in parts for u in part.unmet if not u.installed and not u.reason]
    if len(absent) <= _NAMED:
        return None
    return installing(
        case, "Install all that it depends on.", map(_pin, parts), *build.index_options
    )


def _about_needs(finding: Finding, build: InstalledBuild, needs: list[Unmet]) -> Observation:
    topics = tuple(f"package:{each.name}" for each in needs)
    return Observation(finding, "framework", build.framework, topics, folded_as="evidence")


def dependents_accept_framework(case: Case) -> Iterator[Observation]:
    """Packages that use the framework accept its version."""
    for build in case.software.builds:
        for package in filter(None, map(case.package, build.dependents)):
            summary = f"{package.name} {package.version} does not accept {build.subject}"
            evidence = tuple(told(package, unmet) for unmet in package.unmet)
            fix = matching_release(case, package, build)
            finding = Finding("package-conflict", "warning", summary, evidence, fix)
            yield Observation(finding, "framework", build.framework)


def told(package: Package, unmet: Unmet) -> str:
    have = f"{unmet.installed} is installed" if unmet.installed else "there is none"
    why = f": {unmet.reason}" if unmet.reason else ""
    return f"{package.name} {package.version} needs {unmet.name}{unmet.bounds}, and {have}{why}."


def matching_release(case: Case, package: Package, build: InstalledBuild) -> Fix:
    """With the framework pinned, the installer has to change the other package."""
    name = package.name
    paired = next((each.paired for each in build.extensions if each.title == name), None)
    # The newest releases of some no longer pin the framework, and the installer would take them.
    wanted = f"{name}=={paired}" if paired else name
    options = build.index_options
    if package.version.partition("+")[0] == (paired or package.version) and not package.unmet:
        wanted += f"{',' * bool(paired)}!={package.version}"  # this very file is the wrong one
    summary = f"Install the {name} that goes with {build.subject}."
    return installing(case, summary, [wanted, *map(_pin, case.parts(build))], *options)


def _shortfalls(case: Case) -> Iterator[tuple[InstalledBuild, Package, Unmet]]:
    for build in case.software.builds:
        for package in case.parts(build):
            yield from ((build, package, unmet) for unmet in package.unmet)


def _is_part(unmet: Unmet, build: InstalledBuild) -> bool:
    """One that is not installed at all, as jaxlib can be."""
    return unmet.installed is None and unmet.name.startswith(build.framework) and not unmet.reason


def _pin(package: Package) -> str:
    return f"{package.name}=={package.version}"


def _fix(case: Case, build: InstalledBuild, unmet: Unmet) -> Fix:
    """With the framework named, the installer moves its other dependencies to suit."""
    pins = [] if unmet.name.startswith("nvidia-") else [*map(_pin, case.parts(build))]
    summary = f"Install a release of {unmet.name} that fits."
    return installing(case, summary, [unmet.name + unmet.bounds, *pins])
