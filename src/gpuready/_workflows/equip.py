"""Makes an installed build find the libraries that its wheel leaves out."""

from collections.abc import Callable, Sequence
from pathlib import Path

from gpuready._apply.cuda_home import gather_cuda_home, libraries_named, library_folders
from gpuready._apply.import_hook import write_import_hook
from gpuready._apply.record import OWN_FOLDER
from gpuready._apply.runtime import link_cuda, missing_system_libraries
from gpuready._apply.writer import Writer
from gpuready._catalog.load import frameworks, system_libraries
from gpuready._catalog.rules import on_import_rules, system_libraries_of
from gpuready._catalog.schema import CatalogBuild
from gpuready._model.plan import Build
from gpuready._model.snapshot import Python
from gpuready._model.versions import minor

# From a name for a prefix and conda's specs to that prefix, filled.
FromCondaForge = Callable[[str, Sequence[str]], Path]


def equip(
    python: Python,
    build: Build,
    entry: CatalogBuild,
    conda: Path,
    from_conda_forge: FromCondaForge,
    writer: Writer,
) -> None:
    framework, site_packages = frameworks()[build.framework], Path(python.site_packages)
    sources = library_folders(site_packages, conda)
    home = Path(python.prefix, OWN_FOLDER, "cuda")
    preload, variables = [], dict(build.environment)
    known = system_libraries_of(framework, entry, minor(python.version))
    if missing := missing_system_libraries(framework, site_packages, known):
        # A prefix of their own: an old OpenSSL cannot share one with a new Python.
        providers = sorted({system_libraries()[library] for library in missing})
        prefix = from_conda_forge(f"{framework.name}-system", providers)
        preload += [min(prefix.glob(f"lib/{library}*")) for library in missing]
    if entry.needs_runtime and framework.runtime:
        link_cuda(framework.runtime, site_packages, sources, writer)
    for rule in on_import_rules(framework, entry):
        preload += libraries_named(rule.preload, sources)
        variables.update(rule.variables)
    if any("{cuda}" in value for value in variables.values()):
        gather_cuda_home(home, site_packages, conda, writer)
    if preload or variables:
        write_import_hook(framework, site_packages, preload, variables, home, writer)
