"""Sums a target's libraries up."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal

from gpuready._binaries.fatbin import by_generation, kernels_named, open_ended, present, supported
from gpuready._model.finding import Finding, Fix, ordered
from gpuready._model.inspection import Inspection, LibraryRow
from gpuready._model.kernels import Kernels
from gpuready._model.versions import numbers
from gpuready._tables.coverage import Part, accelerators_of, coverage, drivers_for
from gpuready._workflows.inspect_contents import LOOSE_CODE, Contents
from gpuready._workflows.inspect_libraries import Library
from gpuready._workflows.inspect_release import Release, catalog_entry, release_of

# Where auditwheel and delvewheel put the libraries of others that a wheel brings along.
_BUNDLED = re.compile(r"(^|/)[^/]*\.libs/")
# A library such as cuDNN has several times as many entries for one GPU as for the next.
_NO_LONGER_STRAY = 10


def answer(target: str, contents: Contents, libraries: Sequence[Library]) -> Inspection:
    counted = _counted(libraries)
    releases = {
        owner: release_of(owner, contents)
        for owner in dict.fromkeys(each.owner for each in counted or libraries)
        if owner
    }
    release = next(iter(releases.values())) if len(releases) == 1 else None
    platforms = Counter(each.linkage.platform for each in counted or libraries)
    platform = next((name for name, _ in platforms.most_common() if name), None)
    findings = [*contents.findings, *_findings(contents, libraries, counted)]

    parts = list(_separate_parts([each for each in counted if not each.owner]))
    for owner, known in releases.items():
        own = [each for each in counted if each.owner == owner]
        # Half of a framework's kernels would give half an answer.
        if own and not any(each.problem for each in own):
            counts = sum((each.entries for each in own), Counter[str]())
            entry, doubts = catalog_entry(known, supported(counts), _cuda(known, own)[0], platform)
            whole = entry.narrowed(supported(counts)) if entry else supported(counts)
            parts.append(Part(known.title, whole, present(counts), True, entry))
            findings += doubts

    bulk = kernels_named(name for part in parts for name in _names(part.bulk))
    stray = {name for part in parts for name in _names(part.everything)} - set(_names(bulk))
    cuda, source = _cuda(release, counted or libraries)
    ptx_cuda = parts[0].build.ptx_cuda if len(parts) == 1 and parts[0].build else None
    ptx_driver = drivers_for(ptx_cuda or cuda, fully=True) if cuda and bulk.ptx else None
    only_ptx = bulk.ptx and not bulk.native
    accelerators = _accelerators(bulk, libraries, release)
    doubtful = any(each.severity != "info" for each in findings)
    return Inspection(
        target=target,
        kind=contents.kind,
        title=release.title if release and contents.kind == "package" else contents.title,
        framework=release.framework.name if release else None,
        version=release.version if release else None,
        platform=platform,
        accelerators=None if doubtful and not _names(bulk) else accelerators,
        architectures=bulk.native,
        ptx=bulk.ptx,
        stray=tuple(sorted(stray, key=by_generation)),
        cuda=cuda,
        cuda_source=source,
        rocm=release.stated.get("rocm") if release else None,
        driver=ptx_driver if only_ptx or not cuda else drivers_for(cuda, fully=False),
        ptx_driver=ptx_driver,
        generations=tuple(coverage(parts, platform)),
        libraries_read=sum(not each.problem for each in libraries),
        libraries=tuple(_rows(libraries, counted)),
        findings=ordered(findings),
    )


def _counted(libraries: Sequence[Library]) -> list[Library]:
    """A framework's kernel libraries, as for `install`. Else the target's own, else all."""
    with_code = [each for each in libraries if each.entries and not each.stub]
    return (
        [each for each in libraries if each.owner and (each.entries or each.problem)]
        or [each for each in with_code if not _BUNDLED.search(each.name)]
        or with_code
    )


def _separate_parts(libraries: Sequence[Library]) -> Iterator[Part]:
    names = [PurePosixPath(each.name).name for each in libraries]
    uses = Counter(names)
    for name, each in zip(names, libraries, strict=True):
        bulk = supported(each.entries, enough=_NO_LONGER_STRAY)
        yield Part(name if uses[name] == 1 else each.name, bulk, present(each.entries))


def _names(kernels: Kernels) -> tuple[str, ...]:
    return kernels.native + kernels.ptx


def _cuda(
    release: Release | None, libraries: Sequence[Library]
) -> tuple[str | None, Literal["stated", "kernels", "linked"] | None]:
    if release and "cuda" in release.stated:
        return release.stated["cuda"], "stated"
    if built := [each.cuda for each in libraries if each.cuda]:
        return max(built, key=numbers), "kernels"
    if linked := [cuda for each in libraries if (cuda := each.linkage.cuda)]:
        return max(linked, key=numbers), "linked"
    return None, None


def _accelerators(
    bulk: Kernels, libraries: Sequence[Library], release: Release | None
) -> tuple[str, ...]:
    stated = release.stated.keys() & {"cuda", "rocm"} if release else set()
    linked = {runtime for each in libraries if (runtime := each.linkage.runtime)}
    return tuple(sorted(accelerators_of(bulk) or stated | linked))


def _rows(libraries: Sequence[Library], counted: Sequence[Library]) -> Iterator[LibraryRow]:
    names = {each.name for each in counted}
    for each in sorted(libraries, key=lambda each: each.name not in names):
        if each.entries:
            entries = {name: each.entries[name] for name in sorted(each.entries, key=by_generation)}
            yield LibraryRow(
                path=each.name, entries=entries, cuda=each.cuda, counted=each.name in names
            )


def _findings(
    contents: Contents, libraries: Sequence[Library], counted: Sequence[Library]
) -> Iterator[Finding]:
    for each in libraries:
        if each.damaged:
            fix = Fix("Download it again." if contents.kind == "wheel" else "Install it again.")
            severity: Literal["error", "warning"] = "error" if each.owner else "warning"
            yield Finding("unreadable", severity, f"{each.name} {each.problem}", fix=fix)
        elif each.problem:
            yield Finding("unchecked", "warning", f"{each.name} {each.problem}")
    for each in counted:
        if names := open_ended(each.entries):
            summary = f"{each.name} also holds code for {', '.join(names)}"
            yield Finding("unchecked", "warning", summary, ("It may serve more GPUs than shown.",))
    if not counted and (stubs := [each.name for each in libraries if each.stub]):
        summary = f"{stubs[0]} was built with CUDA, but the kernels that it lists are empty"
        why = "It has none, or keeps them where gpuready does not look."
        yield Finding("unchecked", "warning", summary, (why,))
    loose = [name for file, name in contents.files.items() if LOOSE_CODE.search(file.name)]
    if loose and contents.kind != "library":
        summary = f"GPU code outside libraries was not read, such as {min(loose)}"
        yield Finding("unchecked", "info" if counted else "warning", summary)
