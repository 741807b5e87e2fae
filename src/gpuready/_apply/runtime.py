"""Makes the libraries that a wheel needs, but does not bring, load from a plain interpreter."""

import sys
from collections.abc import Iterable
from pathlib import Path

from gpuready._apply.writer import Writer
from gpuready._binaries.elf import needed_libraries
from gpuready._catalog.load import system_libraries
from gpuready._catalog.schema import Framework, RuntimeFolder
from gpuready._system.child import run


def link_cuda(
    wanted: RuntimeFolder, site_packages: Path, sources: list[Path], writer: Writer
) -> None:
    """Links CUDA, cuDNN and NCCL into the folder that the framework searches.

    All of them go there: a library finds its siblings through the folder of the link.
    """
    folder = site_packages / wanted.folder
    patterns = [each for name in wanted.libraries for each in (f"lib{name}*.so*", f"{name}*.dll")]
    for file in (f for source in sources for p in patterns for f in sorted(source.glob(p))):
        writer.link(file, folder / file.name)
        # Wheels have only libcudnn.so.8, and Paddle opens libcudnn.so.
        stem, versioned, _ = file.name.partition(".so.")
        if versioned:
            writer.link(file, folder / f"{stem}.so")


def missing_system_libraries(
    framework: Framework, site_packages: Path, known: Iterable[str]
) -> list[str]:
    """Libraries that the wheel expects of the system, that this one lacks, and that we can get."""
    if not framework.system_needs or sys.platform != "linux":
        return []
    folder = site_packages / (framework.runtime.folder if framework.runtime else framework.module)
    files = {*folder.glob("*.so*")}
    files.update(file for each in framework.kernel_libraries for file in site_packages.glob(each))
    needed = {*known, *(name for file in files for name in needed_libraries(file))}
    # The loader complains of a preload that it cannot find. The shell has no search path of its
    # own, as a conda Python has, and none of today's variables will be there the next time.
    return [
        name
        for name in system_libraries()
        if name in needed and not (folder / name).exists()
        if name in run(["/bin/sh", "-c", ":"], env={"LD_PRELOAD": name}, timeout=60).stderr
    ]
