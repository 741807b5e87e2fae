"""Puts a Python, the wheels and everything that they open into a new environment."""

from collections.abc import Sequence
from pathlib import Path

from gpuready._apply.installers import create_venv, install_conda_packages, install_wheels
from gpuready._apply.record import OWN_FOLDER
from gpuready._apply.writer import DIRECT
from gpuready._model.reporter import Reporter
from gpuready._model.sizes import size_text
from gpuready._model.snapshot import Python
from gpuready._probe.interpreter import describe
from gpuready._resolve.lock import Lock
from gpuready._system.package_settings import PackageSettings
from gpuready._system.paths import conda_python, venv_python
from gpuready._workflows.equip import equip
from gpuready._workflows.plan import Choice


def fill(
    folder: Path, choice: Choice, lock: Lock, settings: PackageSettings, reporter: Reporter
) -> Python:
    progress = reporter.draws_progress

    def from_conda_forge(name: str, specs: Sequence[str]) -> Path:
        # Inside the environment, so that deleting the one deletes both.
        prefix = folder / OWN_FOLDER / name
        if specs:
            source = "the folder" if settings.offline else "conda-forge"
            reporter.step(f"Installing {', '.join(specs)} from {source}")
            install_conda_packages(prefix, specs, settings.env, progress=progress)
        return prefix

    specs = [] if choice.interpreter else [f"python={choice.plan.python_version}"]
    specs += [spec for build in choice.plan.builds for spec in build.conda_requirements]
    conda = from_conda_forge("conda", specs)
    create_venv(folder, choice.interpreter or conda_python(conda))

    unsized = any(not lock.sizes.get(name) for name in lock.vendor_wheels)
    amount = size_text(lock.download_size) + (", and the vendor's wheels" if unsized else "")
    reporter.step(f"Installing {len(lock.sizes)} packages ({amount})")
    install_wheels(
        venv_python(folder),
        choice.python_version,
        lock.file,
        lock.options,
        settings.env,
        progress=progress,
    )

    python = describe(venv_python(folder))
    for build in choice.plan.builds:
        entry = choice.decision.entries[build.framework]
        equip(python, build, entry, conda, from_conda_forge, DIRECT)
    return python
