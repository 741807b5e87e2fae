"""Where a file keeps its GPU code."""

from typing import NamedTuple

from gpuready._binaries import cuda_fatbin, hip_bundle, kpack, pe
from gpuready._binaries.elf import section_span
from gpuready._binaries.elf_file import open_elf
from gpuready._binaries.errors import OpaqueBinaryError, UnreadableBinaryError
from gpuready._binaries.region import Region

_ELF = b"\x7fELF"
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_GPU_MACHINES = (190, 224)  # EM_CUDA, EM_AMDGPU


class GpuSections(NamedTuple):
    cuda: Region | None = None
    hip: Region | None = None
    kpack_reference: Region | None = None
    kpack: Region | None = None


def gpu_sections(path: str, whole: Region) -> GpuSections:
    start = whole.read(0, len(hip_bundle.PLAIN))
    if start.startswith(_ELF):
        return _in_elf(path, whole)
    if start.startswith(pe.MAGIC):
        return GpuSections(*map(pe.PeFile(whole).section, (".nv_fatb", ".hip_fat", ".kpackrf")))
    if start.startswith(cuda_fatbin.MAGIC):
        return GpuSections(cuda=whole)
    if start.startswith((hip_bundle.PLAIN, hip_bundle.COMPRESSED)):
        return GpuSections(hip=whole)
    if start.startswith(kpack.MAGIC):
        return GpuSections(kpack=whole)
    if start.startswith(_MACH_O):
        raise UnreadableBinaryError("is for macOS, which has neither CUDA nor ROCm")
    raise UnreadableBinaryError("is not an ELF or PE library")


def _in_elf(path: str, whole: Region) -> GpuSections:
    with open_elf(path) as file:
        header = file.header
    if header.machine in _GPU_MACHINES:
        raise OpaqueBinaryError("is one GPU's bare code object, which gpuready does not read")
    if not header.sections_at:
        raise OpaqueBinaryError("has no section headers to find its kernels by")
    spans = (section_span(path, name) for name in (".nv_fatbin", ".hip_fatbin", ".rocm_kpack_ref"))
    return GpuSections(*(whole.part(*span) if span else None for span in spans))
