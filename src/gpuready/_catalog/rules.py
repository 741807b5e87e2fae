"""Which of a framework's rules apply to one of its builds."""

from collections.abc import Iterable

from gpuready._catalog.load import cuda_facts
from gpuready._catalog.schema import CatalogBuild, Framework, OnImport
from gpuready._model.bounds import admits, name_and_bounds
from gpuready._model.nvidia_wheels import CUDNN_WHEEL, NCCL_WHEEL


def undeclared_requirements(framework: Framework, build: CatalogBuild) -> list[str]:
    return [
        requirement.replace("{version}", build.version)
        for rule in framework.undeclared
        if rule.holds(build.version, build.accelerator, build.cuda, build.platform)
        for requirement in rule.requirements
    ]


def system_libraries_of(framework: Framework, build: CatalogBuild, python: str) -> list[str]:
    """For when there is no binary at hand to ask."""
    return [
        library
        for need in (framework.system_needs if build.platform.startswith("linux") else ())
        if admits(need.releases, build.version) and python in (need.pythons or [python])
        for library in need.libraries
    ]


def twins_of(framework: Framework, build: CatalogBuild) -> list[str]:
    """The framework's other distributions, which would overwrite this build's files."""
    return [n for n in framework.distributions if n not in (build.distribution, *build.parts)]


def library_twins(build: CatalogBuild, requirements: Iterable[str]) -> list[str]:
    """cuDNN and NCCL for another CUDA, whose wheels hold files of the very same names."""
    names = (name_and_bounds(each)[0] for each in (*build.requires, *requirements))
    own = {name for name in names if name.startswith((CUDNN_WHEEL, NCCL_WHEEL))}
    majors = cuda_facts().minor_version_floors
    return sorted({f"{name.rpartition('-')[0]}-cu{m}" for name in own for m in majors} - own)


def on_import_rules(framework: Framework, build: CatalogBuild) -> list[OnImport]:
    rules = framework.on_import if build.accelerator == "cuda" else ()
    return [rule for rule in rules if admits(rule.releases, build.version)]
