"""Rules about libraries that the loader finds, and that will not do."""

import os
from collections.abc import Iterator, Sequence

from gpuready._catalog.loading import nvidia_libraries
from gpuready._compat.gpus import label
from gpuready._compat.libraries import cudnn_ceiling, cudnn_window, oldest_libraries
from gpuready._doctor.builds import GLIBC_TOPIC
from gpuready._doctor.missing_libraries import is_drivers, outcome
from gpuready._doctor.remedies import better_copy, install_wheels
from gpuready._doctor.rule import Case, Observation
from gpuready._doctor.wording import file_name, library_title, listed, origin, who_wins
from gpuready._model.finding import Finding, Fix, Severity
from gpuready._model.software import Copy, InstalledBuild, Lookup
from gpuready._model.versions import numbers

_GLIBC = ("libc.so", "libm.so", "libdl.so", "libpthread.so", "librt.so", "ld-linux")
_CXX = ("libstdc++.so", "libgcc_s.so", "libgomp.so")


def libraries_are_whole(case: Case) -> Iterator[Observation]:
    """Each file that the loader takes is a whole library for this machine."""
    for build, lookup, found in _found(case):
        if lookup.defect:
            cause = "library-conflict" if _is_intruder(lookup) else "library-missing"
            summary = f"The {file_name(lookup.name)} that {build.subject} gets {lookup.defect}"
            evidence = (*who_wins(lookup), outcome([lookup]))
            fix = better_copy(case, build, lookup)
            yield _about(Finding(cause, _severity(lookup), summary, evidence, fix), build, found)


def symbols_are_defined(case: Case) -> Iterator[Observation]:
    """Each library has the symbols and symbol versions that its users need."""
    for build, lookup, found in _found(case):
        if lookup.lacks_versions or lookup.lacks_symbols:
            finding = lacking_symbols(case, build, build.subject, lookup)
            glibc = finding.cause == "no-build-for-platform"
            yield _about(finding, build, found, *[f"{GLIBC_TOPIC}:{build.framework}"] * glibc)


def parts_are_one_release(case: Case) -> Iterator[Observation]:
    """The parts of cuDNN, and of cuBLAS, come from one release."""
    for build in case.software.builds:
        families: dict[tuple[str, str], list[tuple[Lookup, Copy]]] = {}
        for _, lookup, found in _found(case, [build]):
            if lookup.library and found.version:
                key = lookup.library, found.version.partition(".")[0]
                families.setdefault(key, []).append((lookup, found))
        for (library, _), members in families.items():
            known = len({found.version for _, found in members}) > 1
            if known and (severity := nvidia_libraries()[library].mixed):
                yield _mixed(case, build, members, severity)


def libraries_are_new_enough(case: Case) -> Iterator[Observation]:
    """No library is older than the framework accepts."""
    for build, lookup, found in _found(case):
        if found.version and lookup.at_least and numbers(found.version) < numbers(lookup.at_least):
            title = library_title(lookup)
            summary = f"{build.subject} gets {title} {found.version}, and needs {lookup.at_least}"
            fix = better_copy(case, build, lookup)
            idle = build.gpu_by_default and not case.gpu_expected
            severity: Severity = "warning" if idle else "error"
            finding = Finding("library-conflict", severity, summary, who_wins(lookup), fix)
            yield _about(finding, build, found, f"{lookup.library}:{build.framework}")


def cudnn_fits_gpu(case: Case) -> Iterator[Observation]:
    """The cuDNN that is loaded supports every GPU."""
    for build, lookup, found in _found(case):
        if lookup.library != "cudnn" or not (version := numbers(found.version or "")):
            continue
        for gpu in case.target.gpus:
            oldest, ceiling = oldest_libraries(gpu), cudnn_ceiling([gpu])
            if (oldest and version < numbers(oldest.cudnn)) or (
                ceiling and version >= numbers(ceiling.cudnn)
            ):
                window = cudnn_window(gpu)
                fix = better_copy(case, build, lookup)
                if found.package:
                    line = install_wheels(case, [found.package + window])
                    pinned = "==" in (lookup.wheel or "").removesuffix(".*").partition(".*")[0]
                    fix = case.replan(build) if pinned else Fix("Install one that does.", (line,))
                finding = Finding(
                    "arch-unsupported",
                    "error",
                    f"{build.subject} gets a cuDNN that does not support the {label(gpu)}",
                    (f"This GPU needs cuDNN {window}.", *who_wins(lookup)),
                    fix,
                )
                topics = (f"arch-unsupported:{build.framework}", f"cudnn-gpu:{build.framework}")
                yield Observation(finding, "libraries", build.framework, topics)
                break


def shadows_are_harmless(case: Case) -> Iterator[Observation]:
    """Where LD_LIBRARY_PATH or LD_PRELOAD offers a second copy, which one wins."""
    for build in case.software.builds:
        working = [(each, found) for _, each, found in _found(case, [build]) if not each.failed]
        nvidia = [(each, found) for each, found in working if each.library]
        if winners := [(each, found) for each, found in nvidia if _is_intruder(each)]:
            lookup, found = winners[0]
            own = next((copy for copy in lookup.shadowed if copy.package), lookup.shadowed[0])
            older = found.version and numbers(found.version) < numbers(own.version or "")
            titles = listed(library_title(each) for each, _ in winners)
            which = "an older" if older else "another"
            finding = Finding(
                "library-conflict" if older else "harmless",
                "warning" if older else "info",
                f"{found.through} gives {build.subject} {which} {titles}",
                (*who_wins(lookup), "It has every symbol that is needed."),
                better_copy(case, build, lookup) if older else None,
            )
            yield _about(finding, build, found)
        losers = [
            (each, copy)
            for each, found in nvidia
            for copy in each.shadowed
            if copy.through == "LD_LIBRARY_PATH" and not found.through.startswith("LD_")
        ]
        if losers:
            lookup, copy = losers[0]
            titles = listed(library_title(each) for each, _ in losers)
            summary = f"LD_LIBRARY_PATH offers another {titles}, which {build.subject} does not use"
            evidence = (*who_wins(lookup)[:1], f"It passes over {origin(copy)}.")
            yield Observation(
                Finding("harmless", "info", summary, evidence), "libraries", build.framework
            )


def lacking_symbols(case: Case, build: InstalledBuild, subject: str, lookup: Lookup) -> Finding:
    name = file_name(lookup.name)
    lacks = listed((symbol[:80] for symbol in lookup.lacks_versions or lookup.lacks_symbols), 2)
    evidence = (f"{file_name(lookup.by)} needs {lacks}. {outcome([lookup])}", *who_wins(lookup))
    if name.startswith(_GLIBC):
        fix = Fix("Use a distribution, or a container, of the build's time.")
        summary = f"{subject} was built for another glibc than this system's"
        return Finding("no-build-for-platform", _severity(lookup), summary, evidence, fix)
    fix = better_copy(case, build, lookup)
    if name.startswith(_CXX):
        if not _is_intruder(lookup):
            fix = Fix(f"Install a newer {name}; in a conda environment, conda-forge's.")
        summary = f"{subject} needs a newer {name} than the one it gets"
        return Finding("abi-mismatch", _severity(lookup), summary, evidence, fix)
    version = f" ({lookup.found.version})" if lookup.found and lookup.found.version else ""
    summary = f"{subject} gets the wrong {library_title(lookup)}{version}"
    return Finding("library-conflict", _severity(lookup), summary, evidence, fix)


def _mixed(
    case: Case, build: InstalledBuild, members: Sequence[tuple[Lookup, Copy]], severity: Severity
) -> Observation:
    lookup, found = min(members, key=lambda m: (bool(m[1].package), numbers(m[1].version or "")))
    other = next(copy for _, copy in members if copy.version != found.version)
    title = library_title(lookup)
    finding = Finding(
        "library-conflict",
        severity,
        f"{build.subject} mixes parts of {title} {other.version} and {found.version}",
        (f"{file_name(other.path)} is {origin(other)}.", *who_wins(lookup)),
        better_copy(case, build, lookup),
    )
    return _about(finding, build, found, f"{lookup.library}:{build.framework}")


def _found(
    case: Case, builds: Sequence[InstalledBuild] = ()
) -> Iterator[tuple[InstalledBuild, Lookup, Copy]]:
    for build in builds or case.software.builds:
        for lookup in build.lookups:
            if lookup.found and not is_drivers(lookup):
                yield build, lookup, lookup.found


def _is_intruder(lookup: Lookup) -> bool:
    found = lookup.found
    return bool(found and found.through.startswith("LD_") and lookup.shadowed and not found.package)


def _severity(lookup: Lookup) -> Severity:
    return "warning" if lookup.need == "optional" else "error"


def _about(finding: Finding, build: InstalledBuild, found: Copy, *topics: str) -> Observation:
    """Whatever else comes from the same wheel or folder has the same cure."""
    source = f"package:{found.package}" if found.package else os.path.dirname(found.path)
    return Observation(finding, "libraries", build.framework, (source, *topics))
