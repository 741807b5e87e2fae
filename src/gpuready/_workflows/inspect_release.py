"""Which release of a framework some kernel libraries are, and the catalog's entry for it."""

from typing import NamedTuple

from msgspec.structs import replace

from gpuready._binaries.version_file import stated_versions
from gpuready._catalog.load import builds, frameworks
from gpuready._catalog.schema import CatalogBuild, Framework
from gpuready._model.finding import Finding
from gpuready._model.kernels import Kernels
from gpuready._model.versions import numbers
from gpuready._workflows.inspect_contents import LONGEST_VERSION, Contents
from gpuready._workflows.inspect_libraries import Owner


class Release(NamedTuple):
    framework: Framework
    version: str | None
    stated: dict[str, str]

    @property
    def title(self) -> str:
        return f"{self.framework.title} {self.version or ''}".strip()


def release_of(owner: Owner, contents: Contents) -> Release:
    framework = frameworks()[owner.framework]
    if owner.root is None:
        return Release(framework, None, {})
    versions = contents.versions(owner.root)
    version = next((versions[name] for name in framework.distributions if name in versions), None)
    texts = (text for each in framework.version_files for text in contents.texts(owner.root, each))
    stated = stated_versions(framework.stated, texts).items()
    return Release(framework, version, {k: v for k, v in stated if len(v) <= LONGEST_VERSION})


def catalog_entry(
    release: Release, kernels: Kernels, cuda: str | None, platform: str | None
) -> tuple[CatalogBuild | None, list[Finding]]:
    """By its version, or else by its kernels. Where neither tells, a warning if that matters."""
    if not cuda:
        return None, []
    alike = [
        build
        for build in builds(release.framework.name)
        if numbers(build.cuda or "")[:1] == numbers(cuda)[:1]
    ]
    if release.version:
        found = [build for build in alike if numbers(build.version) == numbers(release.version)]
    else:
        found = [
            b for b in alike if (b.kernels, b.ptx, b.cuda) == (kernels.native, kernels.ptx, cuda)
        ]
    found.sort(key=lambda build: (build.cuda != cuda, build.platform != platform))
    if found and (release.version or len({build.fails_on for build in found}) == 1):
        best = found[0]
        # A near match shares the release's faults, but may have other libraries.
        same = best.cuda == cuda and release.version
        return best if same else _faults_only(best, cuda), []
    limits = [limit for build in found or alike for limit in build.fails_on]
    if not limits:
        return None, []
    title = release.framework.title
    summary = f"This build of {title} was not identified, so only its kernels were judged"
    first = min((limit.first for limit in limits), key=numbers)
    why = f"Some of its releases fail on GPUs that their kernels reach, from capability {first} on."
    return None, [Finding("unchecked", "warning", summary, (why,))]


def _faults_only(build: CatalogBuild, cuda: str) -> CatalogBuild:
    return replace(
        build, kernels=(), cuda=cuda, cudnn=None, requires=(), runtimes=(), ptx_cuda=None
    )
