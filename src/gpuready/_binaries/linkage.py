"""The system that a library is for, and the GPU runtimes that it links."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gpuready._binaries import pe
from gpuready._binaries.elf import needed_libraries
from gpuready._binaries.elf_file import open_elf
from gpuready._binaries.errors import UnreadableBinaryError
from gpuready._binaries.region import open_region

_ELF_PLATFORMS = {62: "linux-x86_64", 183: "linux-aarch64", 21: "linux-ppc64le"}
_PE_PLATFORMS = {0x8664: "windows-x86_64", 0xAA64: "windows-aarch64"}
_CUDA = re.compile(r"(lib)?(cudart|cublas|cudnn|nvrtc)|libcuda\.so|nvcuda\.dll", re.IGNORECASE)
_ROCM = re.compile(r"(lib)?amdhip64", re.IGNORECASE)
# From CUDA 11 on the name tells only the major version. Wheels add a hash to it.
_RUNTIME = re.compile(
    r"(?:lib)?cudart(?:[-.][0-9a-f]{8})?(?:\.so\.|64_)(?:(1[1-9])0?|(10|\d)\.?(\d))\b",
    re.IGNORECASE,
)


class Linkage(NamedTuple):
    platform: str | None = None
    needed: tuple[str, ...] = ()

    @property
    def runtime(self) -> str | None:
        patterns = (("cuda", _CUDA), ("rocm", _ROCM))
        return next((name for name, each in patterns if any(map(each.match, self.needed))), None)

    @property
    def cuda(self) -> str | None:
        """`12` for libcudart.so.12, and `10.1` for cudart64_101.dll."""
        match = next(filter(None, map(_RUNTIME.match, self.needed)), None)
        return ".".join(filter(None, match.groups())) if match else None


def linkage(library: Path) -> Linkage:
    """Empty for what is not a library."""
    with suppress(UnreadableBinaryError), open_region(str(library)) as whole:
        if whole.read(0, len(pe.MAGIC)) == pe.MAGIC:
            file = pe.PeFile(whole)
            return Linkage(_PE_PLATFORMS.get(file.machine), tuple(file.imports()))
        with open_elf(str(library)) as elf:
            return Linkage(_ELF_PLATFORMS.get(elf.header.machine), tuple(needed_libraries(library)))
    return Linkage()
