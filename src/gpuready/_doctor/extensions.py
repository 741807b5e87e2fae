"""Rules about packages whose binaries were built against a framework."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuready._compat.constraints import code_obstacles
from gpuready._compat.installed import as_seen_by, vendor_obstacle
from gpuready._doctor.missing_libraries import is_drivers
from gpuready._doctor.remedies import reinstall
from gpuready._doctor.requirements import matching_release, told
from gpuready._doctor.rule import Case, Observation
from gpuready._doctor.wording import file_name, listed, symbol_name, who_wins
from gpuready._doctor.wrong_libraries import lacking_symbols
from gpuready._model.finding import Finding, Fix, Severity
from gpuready._model.software import Extension, InstalledBuild, Lookup, Package
from gpuready._model.versions import numbers


def extensions_match_framework(case: Case) -> Iterator[Observation]:
    """An extension was built for this release of the framework, and for its CUDA."""
    for build, extension in _extensions(case):
        package = case.package(extension.title) or Package(extension.title, extension.version)
        unmet = package.unmet
        evidence = [told(package, each) for each in unmet]
        # A loose bound says little, but a pin names the release that it was compiled against.
        proven = extension.known and any(each.bounds.startswith("==") for each in unmet)
        for lookup in extension.lookups:
            if _asks_too_much(lookup, build):
                symbol, library = symbol_name(lookup.lacks_symbols[0]), file_name(lookup.name)
                evidence.append(f"{file_name(lookup.by)} needs {symbol}, which {library} lacks.")
                proven = extension.known
                break
        summary = f"{extension.subject} was built for another {build.title} than {build.version}"
        fix = _rebuilt(extension, build)
        if unmet or extension.paired not in (None, extension.version):
            fix = matching_release(case, package, build)
        if not evidence and extension.cuda and _cuda_differs(extension, build):
            kind = f"is for CUDA {build.cuda}" if build.cuda else "has no CUDA"
            summary = (
                f"{extension.subject} is for CUDA {extension.cuda}, and {build.subject} {kind}"
            )
            evidence, proven = ["The two come from different indexes or builds."], True
            fix = matching_release(case, package, build)
        if not evidence and extension.lacks_library:
            summary = f"{extension.subject} has no library for CUDA {build.cuda}"
            evidence = [f"It ships one for each CUDA that it knows, and takes {build.title}'s."]
            fix = matching_release(case, package, build)
        if evidence:
            finding = Finding("abi-mismatch", _severity(proven), summary, tuple(evidence), fix)
            yield _about(finding, build, extension)


def extension_libraries_load(case: Case) -> Iterator[Observation]:
    """The libraries of a known extension load."""
    for build, extension in _extensions(case):
        failed = [each for each in extension.lookups if each.failed and not is_drivers(each)]
        failed = [each for each in failed if not _asks_too_much(each, build)]
        if not (failed and extension.known):
            continue
        lookup, package = failed[0], case.package(extension.title)
        if lookup.found and not lookup.defect:
            finding = lacking_symbols(case, build, extension.subject, lookup)
        elif lookup.found:
            summary = f"The {file_name(lookup.name)} of {extension.subject} {lookup.defect}"
            fix = reinstall(case, package, build) if package else None
            finding = Finding("library-missing", "error", summary, who_wins(lookup), fix)
        else:
            names = listed(each.name for each in failed if not each.found)
            evidence = (f"{file_name(lookup.by)} asks for it, so it is for another build.",)
            summary = f"{extension.subject} cannot find {names}"
            fix = _rebuilt(extension, build)
            finding = Finding("library-missing", "error", summary, evidence, fix)
        yield replace(_about(finding, build, extension), folded_as="evidence")


def extension_kernels_fit_gpu(case: Case) -> Iterator[Observation]:
    """An extension has kernels, or PTX, for every GPU."""
    for build, extension in _extensions(case):
        code = extension.kernels
        if code is None or not case.target.gpus or vendor_obstacle(build, case.target):
            continue
        if not (code.native or code.ptx):
            continue
        target = as_seen_by(build, case.target, case.machine.variables)
        for obstacle in code_obstacles(code, extension.cuda, target):
            finding = obstacle.about(extension.subject)
            other = Fix("Install a build of it that supports this GPU, or do without it.")
            finding = replace(
                finding, severity=_severity(extension.known), fix=finding.fix or other
            )
            yield replace(_about(finding, build, extension), folded_as="nothing")
            break


def _extensions(case: Case) -> Iterator[tuple[InstalledBuild, Extension]]:
    return ((build, each) for build in case.software.builds for each in build.extensions)


def _asks_too_much(lookup: Lookup, build: InstalledBuild) -> bool:
    """Of one of the framework's own libraries."""
    found = lookup.found
    return bool(found and found.package in build.distributions and lookup.lacks_symbols)


def _cuda_differs(extension: Extension, build: InstalledBuild) -> bool:
    if build.accelerator == "cpu":
        return any(each.failed for each in extension.lookups)
    parts = 2 if extension.same_cuda else 1
    theirs, ours = (numbers(each.cuda or "")[:parts] for each in (extension, build))
    return len(ours) == len(theirs) and ours != theirs


def _rebuilt(extension: Extension, build: InstalledBuild) -> Fix:
    kind = f" with CUDA {build.cuda}" if build.cuda else ""
    return Fix(f"Install a build of it made for {build.subject}{kind}, or compile it again.")


def _severity(proven: bool) -> Severity:
    return "error" if proven else "warning"


def _about(finding: Finding, build: InstalledBuild, extension: Extension) -> Observation:
    return Observation(finding, "framework", build.framework, (f"package:{extension.title}",))
