"""Rules about the files that installers put down."""

from collections.abc import Iterator, Sequence

from gpuready._doctor.remedies import pip, reinstall
from gpuready._doctor.rule import Case, Observation
from gpuready._doctor.wording import file_name, listed
from gpuready._model.diagnosis import Layer, Remedy, Repair
from gpuready._model.finding import Finding, Fix, Severity, command
from gpuready._model.nvidia_wheels import cuda_in_name
from gpuready._model.software import InstalledBuild, Package


def import_finds_framework(case: Case) -> Iterator[Observation]:
    """No other file of the framework's name comes first on Python's search path."""
    for build in case.software.builds:
        if build.hidden_by:
            finding = Finding(
                "package-conflict",
                "error",
                f"Python imports something else in place of {build.subject}",
                (f"{build.hidden_by} comes before {build.root} on its search path.",),
                Fix("Rename that file, or take its folder off PYTHONPATH."),
            )
            yield Observation(finding, "framework", build.framework)
        if build.hidden_here:
            finding = Finding(
                "package-conflict",
                "warning",
                f"A program in this folder imports something else in place of {build.subject}",
                (f"Python looks in a script's own folder first, and finds {build.hidden_here}.",),
                Fix("Rename that file, or work in another folder."),
            )
            yield Observation(finding, "framework", build.framework)


def wheels_fit_python(case: Case) -> Iterator[Observation]:
    """The framework's wheels were built for this Python."""
    python = case.machine.python
    for build in case.software.builds:
        if python and (odd := [each for each in case.parts(build) if each.built_for]):
            fix = Fix(f"Run it with Python {odd[0].built_for}, or take that folder off PYTHONPATH.")
            if build.root == python.site_packages:
                fix = reinstall(case, odd[0], build)
            summary = (
                f"{build.subject} is built for Python {odd[0].built_for}, not {python.version}"
            )
            evidence = (f"It is imported from {build.root}.",)
            finding = Finding("no-build-for-platform", "error", summary, evidence, fix)
            explains = ("library-conflict", "library-missing", "abi-mismatch", "unchecked")
            yield Observation(finding, "framework", build.framework, explains=explains)


def wheels_keep_apart(case: Case) -> Iterator[Observation]:
    """No two wheels claim the same libraries or modules."""
    told: set[str] = set()
    for package in case.software.packages:
        if not package.overlaps or package.name in told:
            continue
        rivals = [package, *filter(None, map(case.package, package.overlaps))]
        told.update(each.name for each in rivals)
        build = _user_of(case, rivals)
        wanted = _wanted(case, rivals, build)
        own = build is not None and package.name in build.distributions
        count = max(package.overlaps.values())
        evidence = [f"Of the code files that both claim, {count} differ{'s' * (count == 1)}."]
        evidence += [
            f"{file_name(each.altered[0])} is no longer that of {each.name}."
            for each in rivals
            if each.altered
        ]
        again = reinstall(case, wanted, build, removed=True)
        others = tuple(each.name for each in rivals if each != wanted)
        fix = Remedy(
            f"Remove them, since either takes the other's files along. {again.summary}",
            (pip(case, "uninstall", *(each.name for each in rivals)), *again.commands),
            repair=Repair(remove=others, reinstall=(wanted.name,)),
        )
        names = listed(f"{each.name} {each.version}" for each in rivals)
        # The same release's GPU wheel on top works, until either is upgraded or removed.
        mixed = own and len({each.version for each in rivals}) > 1
        broken = build is not None and (mixed or bool(wanted.altered or wanted.missing))
        severity: Severity = "error" if broken else "warning"
        finding = Finding(
            "package-conflict", severity, f"{names} overwrite each other", tuple(evidence), fix
        )
        topics = tuple(f"package:{each.name}" for each in rivals)
        layer: Layer = "framework" if own else "libraries"
        explains = ("cpu-only-build", "package-conflict", "unchecked") if own else ()
        yield Observation(finding, layer, build.framework if build else None, topics, explains)


def files_are_present(case: Case) -> Iterator[Observation]:
    """Every library and module in a package's RECORD is on disk, and can be read."""
    for package in case.software.packages:
        build = _user_of(case, [package])
        own = build is not None and package.name in build.distributions
        subject = f"{package.name} {package.version}"
        if package.unreadable:
            fix = Fix("Make them readable.", (command("chmod", "-R", "a+rX", *package.unreadable),))
            summary = f"Folders of {subject} are closed to this user"
            finding = Finding("permission", "error", summary, package.unreadable, fix)
        elif package.missing:
            finding = _incomplete(case, package, build, own=own)
        else:
            continue
        topics = (f"package:{package.name}", *(f"library:{n}" for n in package.lost_libraries))
        layer: Layer = "libraries" if package.name.startswith("nvidia-") else "framework"
        explains = ("unchecked", *["library-missing"] * bool(package.unreadable)) if own else ()
        yield Observation(finding, layer, build.framework if build else None, topics, explains)


def installed_once(case: Case) -> Iterator[Observation]:
    """The framework is installed in one version only."""
    for build in case.software.builds:
        for package in (each for each in case.parts(build) if each.also):
            summary = (
                f"{package.name} is installed more than once, and {package.version} is imported"
            )
            evidence = (f"It is in {build.root}.", f"Also there: {listed(package.also)}.")
            finding = Finding("harmless", "info", summary, evidence)
            yield Observation(finding, "framework", build.framework)


def _incomplete(
    case: Case, package: Package, build: InstalledBuild | None, *, own: bool
) -> Finding:
    more = package.missing_count - len(package.missing)
    gone = ", ".join(package.missing) + (f" and {more} more" if more else "")
    evidence = [f"Its RECORD lists {gone}, which cannot be found."]
    ours = own or package.name.startswith("nvidia-")
    cause = "library-missing" if package.lost_libraries and ours else "package-damaged"
    if own and package.gutted:
        cause = "package-conflict"
        evidence.append("Uninstalling one of two wheels that share a folder leaves the other so.")
    count = package.missing_count
    summary = f"{package.name} {package.version} has lost {count} of its files"
    severity: Severity = "error" if build else "warning"
    return Finding(cause, severity, summary, tuple(evidence), reinstall(case, package, build))


def _user_of(case: Case, packages: Sequence[Package]) -> InstalledBuild | None:
    """The build that is made of one of these, is extended by one, or loads from one."""
    names = {each.name for each in packages}
    lost = {name for each in packages for name in each.lost_libraries}
    for build in case.software.builds:
        if names & {
            *build.distributions,
            *build.essential,
            *(each.title for each in build.extensions),
        }:
            return build
    for build in case.software.builds:
        for lookup in build.lookups:
            if lookup.found and lookup.found.package in names and not lost:
                return build
            if lookup.failed and file_name(lookup.name) in lost:
                return build
    return None


def _wanted(case: Case, rivals: Sequence[Package], build: InstalledBuild | None) -> Package:
    """The one to keep."""
    if build is None:
        return rivals[-1]
    own = [each for name in build.distributions for each in rivals if each.name == name]
    major = (build.cuda or "").partition(".")[0]
    if not own:
        return next((each for each in rivals if cuda_in_name(each.name) == major), rivals[-1])
    if (
        build.runs_on_cpu
        and case.software.cpu_accepted
        and (intact := [e for e in own if not e.altered])
    ):
        return intact[0]
    # The catalog lists a framework's GPU wheels first, and those for newer CUDAs before the rest.
    loaded = {(each.found.version or "").partition(".")[0] for each in build.lookups if each.found}
    fitting = (each for each in own if any(f"cuda{m}" in each.name for m in loaded - {""}))
    return next(fitting, own[0])
