"""Rules about which releases of NVIDIA's libraries the loader finds."""

from collections.abc import Iterator

from gpuready._catalog.loading import nvidia_libraries
from gpuready._compat.driver import newest_cuda
from gpuready._compat.gpus import label
from gpuready._compat.libraries import cudnn_ceiling, cudnn_window, oldest_libraries
from gpuready._doctor.remedies import better_copy, installing
from gpuready._doctor.rule import Case, Observation
from gpuready._doctor.wording import library_title, origin, who_wins
from gpuready._doctor.wrong_libraries import about_copy
from gpuready._model.bounds import exact
from gpuready._model.finding import Finding, Severity
from gpuready._model.software import Copy, InstalledBuild, Lookup
from gpuready._model.versions import numbers


def versioned(build: InstalledBuild) -> list[tuple[Lookup, Copy, tuple[int, ...]]]:
    """The files whose versions count: a front library answers with that of its parts."""
    found = [
        (lookup, lookup.found, numbers(lookup.found.version))
        for lookup in build.lookups
        if lookup.library and lookup.found and lookup.found.version
    ]
    with_parts = {lookup.library for lookup, _, _ in found if not lookup.front}
    return [each for each in found if not (each[0].front and each[0].library in with_parts)]


def parts_are_one_release(case: Case) -> Iterator[Observation]:
    """The parts of cuDNN, and of cuBLAS, come from one release."""
    for build in case.software.builds:
        families: dict[object, list[tuple[Lookup, Copy, tuple[int, ...]]]] = {}
        for each in versioned(build):
            families.setdefault((each[0].library, each[2][:1]), []).append(each)
        for members in families.values():
            lookup, found, version = min(members, key=lambda m: (bool(m[1].package), m[2]))
            other = next((copy for _, copy, its in members if its != version), None)
            known = nvidia_libraries().get(lookup.library or "") if other else None
            if other and known and known.mixed:
                releases = f"{other.version} and {found.version}"
                finding = Finding(
                    "library-conflict",
                    known.mixed,
                    f"{build.subject} mixes parts of {known.title} {releases}",
                    (f"One part is {origin(other)}.", *who_wins(lookup)),
                    better_copy(case, build, lookup),
                )
                yield about_copy(finding, build, lookup, found)


def libraries_are_new_enough(case: Case) -> Iterator[Observation]:
    """No library is older than the framework accepts."""
    for build in case.software.builds:
        for lookup, found, version in versioned(build):
            if lookup.at_least and version < numbers(lookup.at_least):
                title = f"{library_title(lookup)} {found.version}"
                summary = f"{build.subject} gets {title}, and needs {lookup.at_least}"
                # With the wheel there, someone meant it for a GPU.
                meant = case.gpu_expected or not build.gpu_by_default or bool(lookup.shadowed)
                severity: Severity = "error" if meant or found.package else "warning"
                fix = better_copy(case, build, lookup)
                finding = Finding("library-conflict", severity, summary, who_wins(lookup), fix)
                yield about_copy(finding, build, lookup, found)


def libraries_fit_driver(case: Case) -> Iterator[Observation]:
    """No library is of a later CUDA than both the build and the driver."""
    driver = case.target.driver
    if not (driver and case.target.gpus and (newest := newest_cuda(driver, case.machine.os))):
        return
    for build in case.software.builds:
        most = max(numbers(newest)[:1], numbers(build.cuda or "")[:1])
        for lookup, found, _ in versioned(build):
            if numbers(found.cuda or "") > most and lookup.need != "optional":
                summary = f"{build.subject} gets a {library_title(lookup)} for CUDA {found.cuda}"
                evidence = (f"The driver supports CUDA up to {newest}.", *who_wins(lookup))
                fix = better_copy(case, build, lookup)
                finding = Finding("library-conflict", "error", summary, evidence, fix)
                yield about_copy(finding, build, lookup, found)


def cudnn_fits_gpu(case: Case) -> Iterator[Observation]:
    """The cuDNN that is loaded supports every GPU."""
    for build in case.software.builds:
        parts = [each for each in versioned(build) if each[0].library == "cudnn"]
        for (lookup, found, version), gpu in ((p, g) for p in parts[:1] for g in case.target.gpus):
            oldest, ceiling = oldest_libraries(gpu), cudnn_ceiling([gpu])
            too_old = oldest is not None and version < numbers(oldest.cudnn)
            if too_old or (ceiling and version >= numbers(ceiling.cudnn)):
                window = cudnn_window(gpu)
                if not found.package:
                    fix = better_copy(case, build, lookup)
                elif exact(lookup.wheel or "") == _version_of(case, found.package):
                    fix = case.replan(build)  # it is the very one that the build pins
                else:
                    fix = installing(case, "Install one that does.", [found.package + window])
                summary = f"{build.subject} gets a cuDNN that does not support the {label(gpu)}"
                evidence = (f"This GPU needs cuDNN {window}.", *who_wins(lookup))
                finding = Finding("arch-unsupported", "error", summary, evidence, fix)
                yield Observation(finding, "libraries", build.framework, explains=(finding.cause,))


def _version_of(case: Case, name: str) -> str:
    package = case.package(name)
    return package.version if package else ""
