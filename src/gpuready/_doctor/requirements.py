"""Rules about the versions that a framework's packages ask for."""

import re
from collections.abc import Iterator

from gpuready._doctor.remedies import install_wheels, pip
from gpuready._doctor.rule import Case, Observation
from gpuready._doctor.wording import listed
from gpuready._model.finding import Finding, Fix, Severity
from gpuready._model.software import InstalledBuild, Package, Unmet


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
                Fix(f"Keep those for CUDA {kept}.", (pip(case, "uninstall", *others),)),
            )
            yield Observation(finding, "framework", build.framework, spoils=True)


def parts_agree(case: Case) -> Iterator[Observation]:
    """The distributions that make up a framework are of releases that go together."""
    for build, package, unmet in _shortfalls(case):
        if unmet.name in build.distributions or _is_part(unmet, build):
            line = pip(case, "install", _pin(package), unmet.name + unmet.bounds)
            finding = Finding(
                "package-conflict",
                "error",
                f"The parts of {build.title} do not go together",
                (told(package, unmet),),
                Fix(f"Install the {unmet.name} that {package.name} asks for.", (line,)),
            )
            topics = (f"parts:{build.framework}",)
            yield Observation(finding, "framework", build.framework, topics, spoils=True)


def numpy_fits(case: Case) -> Iterator[Observation]:
    """NumPy is a release that the framework was built to work with."""
    found = [each for each in _shortfalls(case) if each[2].name == "numpy" and each[2].installed]
    for build, package, unmet in sorted(found, key=lambda each: not each[2].breaks):
        # NumPy 2 changed the ABI. Other declared ceilings are mostly caution.
        crossed = (unmet.installed or "").startswith("2") and any(
            bound.startswith(("<1", "<=1", "<2.0", "~=1")) or bound == "<2"
            for bound in unmet.bounds.split(",")
        )
        severity: Severity = "error" if unmet.breaks or crossed else "warning"
        summary = f"{build.subject} was not built for NumPy {unmet.installed}"
        finding = Finding(
            "abi-mismatch", severity, summary, (told(package, unmet),), _fix(case, unmet)
        )
        yield Observation(finding, "framework", build.framework, (f"numpy:{build.framework}",))


def dependencies_are_met(case: Case) -> Iterator[Observation]:
    """The other packages that the framework needs are there, in versions that it accepts."""
    for build, package, unmet in _shortfalls(case):
        judged = unmet.name in build.distributions or _is_part(unmet, build)
        if judged or (unmet.name == "numpy" and unmet.installed):
            continue
        # Other installers have their own names for a package's needs.
        if package.installer == "conda" and not unmet.installed:
            continue
        severity: Severity = "error" if unmet.breaks else "warning"
        if unmet.installed:
            cause, summary = "package-conflict", f"does not accept {unmet.name} {unmet.installed}"
        else:
            cause, summary = "package-missing", f"needs {unmet.name}, which is not installed"
        evidence = (told(package, unmet),)
        finding = Finding(
            cause, severity, f"{build.subject} {summary}", evidence, _fix(case, unmet)
        )
        yield Observation(finding, "framework", build.framework, (f"package:{unmet.name}",))


def dependents_accept_framework(case: Case) -> Iterator[Observation]:
    """Packages that use the framework accept its version."""
    for build in case.software.builds:
        for package in filter(None, map(case.package, build.dependents)):
            summary = f"{package.name} {package.version} does not accept {build.subject}"
            evidence = tuple(told(package, unmet) for unmet in package.unmet)
            fix = matching_release(case, package.name, build)
            finding = Finding("package-conflict", "warning", summary, evidence, fix)
            yield Observation(finding, "framework", build.framework)


def told(package: Package, unmet: Unmet) -> str:
    have = f"{unmet.installed} is installed" if unmet.installed else "there is none"
    why = f": {unmet.reason}" if unmet.reason else ""
    return f"{package.name} {package.version} needs {unmet.name}{unmet.bounds}, and {have}{why}."


def matching_release(case: Case, name: str, build: InstalledBuild) -> Fix:
    """With the framework pinned, the installer has to change the other package."""
    pins = map(_pin, case.parts(build))
    line = pip(case, "install", name, *pins, *build.index_options)
    return Fix(f"Install the {name} that goes with {build.subject}.", (line,))


def _shortfalls(case: Case) -> Iterator[tuple[InstalledBuild, Package, Unmet]]:
    for build in case.software.builds:
        for package in case.parts(build):
            yield from ((build, package, unmet) for unmet in package.unmet)


def _is_part(unmet: Unmet, build: InstalledBuild) -> bool:
    """One that is not installed at all, as jaxlib can be."""
    return unmet.installed is None and unmet.name.startswith(build.framework) and not unmet.reason


def _pin(package: Package) -> str:
    return f"{package.name}=={package.version}"


def _fix(case: Case, unmet: Unmet) -> Fix:
    return Fix(
        f"Install a {unmet.name} that fits.", (install_wheels(case, [unmet.name + unmet.bounds]),)
    )
