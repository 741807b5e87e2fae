"""The operating system, the CPU, the C library and the disk."""

import os
import platform
import shutil
import sys
from pathlib import Path

from gpuready._model.snapshot import CPU_ARCH_NAMES, OperatingSystem, Snapshot
from gpuready._probe.files import text_of
from gpuready._system.paths import existing_ancestor

_PF_AVX_INSTRUCTIONS_AVAILABLE = 39
_CONTAINERS = {
    "var/run/secrets/kubernetes.io": "kubernetes",
    ".singularity.d": "apptainer",
    "run/.containerenv": "podman",
    ".dockerenv": "docker",
    "run/systemd/container": "other",
}


def probe_host(folder: Path, root: Path = Path("/")) -> Snapshot:
    system = _operating_system(root)
    machine = platform.machine().lower()
    linux = system in ("linux", "wsl")
    avx = _has_avx(root)
    glibc = _glibc() if linux else None
    unknown = {} if avx is not None else {"avx": "the system does not list the CPU's features"}
    return Snapshot(
        os=system,
        cpu_arch=CPU_ARCH_NAMES.get(machine, machine),
        avx=avx,
        glibc=glibc,
        musl=linux and glibc is None,
        disk_free=shutil.disk_usage(existing_ancestor(folder)).free,
        unknown=unknown,
    )


def in_container(root: Path) -> bool:
    return container_kind(root) is not None


def container_kind(root: Path) -> str | None:
    return next((kind for file, kind in _CONTAINERS.items() if os.path.exists(root / file)), None)


def is_wsl(root: Path) -> bool:
    release = text_of(root / "proc/sys/kernel/osrelease").lower()
    return "microsoft" in release or "wsl" in release


def _operating_system(root: Path) -> OperatingSystem:
    system = platform.system()
    if system == "Windows":
        return "windows"
    if system == "Darwin":
        return "macos"
    return "wsl" if is_wsl(root) else "linux"


def _has_avx(root: Path) -> bool | None:
    if sys.platform == "win32":
        import ctypes

        # Windows before 10 20H1 says no to features that it does not know, so no is not proof.
        present = ctypes.windll.kernel32.IsProcessorFeaturePresent(_PF_AVX_INSTRUCTIONS_AVAILABLE)
        return True if present else None
    for line in text_of(root / "proc/cpuinfo").splitlines():
        if line.startswith(("flags", "Features")):
            return "avx" in line.split()
    return None


def _glibc() -> str | None:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").removeprefix("glibc ") or None
    except (ValueError, OSError):
        return None
