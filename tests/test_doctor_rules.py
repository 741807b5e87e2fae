"""Rules on described snapshots, for machines that are not at hand."""

import pytest
from msgspec.structs import replace

import gpuready
from gpuready._model.finding import Finding
from gpuready._model.kernels import Kernels
from gpuready._model.snapshot import Component, Driver, Gpu, Snapshot
from gpuready._model.software import (
    Copy,
    Extension,
    InstalledBuild,
    Lookup,
    Package,
    Software,
    Tool,
    Unmet,
)

A10, P40 = Gpu("A10", "8.6"), Gpu("P40", "6.1")
CUDA = InstalledBuild(
    title="PyTorch",
    version="2.5.1",
    framework="torch",
    distributions=("torch",),
    accelerator="cuda",
    cuda="12.4",
    kernels=Kernels(("sm_60", "sm_80")),
)
ROCM = replace(CUDA, accelerator="rocm", cuda=None, rocm="6.2", kernels=Kernels(("gfx1030",)))
CPU = replace(CUDA, accelerator="cpu", cuda=None, kernels=Kernels())


def radeon(gfx):
    return Gpu("Radeon", vendor="amd", gfx=gfx, source="KFD")


def faults(build, *gpus, packages=(), **machine):
    software = Software((build,), packages)
    snapshot = Snapshot(os="linux", cpu_arch="x86_64", gpus=gpus, software=software, **machine)
    return [each for each in gpuready.doctor(snapshot=snapshot).findings if each.severity != "info"]


def causes(*given, **machine):
    return [(each.cause, each.severity) for each in faults(*given, **machine)]


@pytest.mark.parametrize(
    ("build", "gpu", "cause"),
    [
        (CPU, A10, "cpu-only-build"),
        (CPU, radeon("gfx1030"), "cpu-only-build"),
        (CUDA, radeon("gfx1030"), "no-gpu"),
        (ROCM, A10, "no-gpu"),
        (ROCM, radeon("gfx906"), "arch-unsupported"),
        (CUDA, Gpu("RTX 5090", "12.0"), "arch-unsupported"),
    ],
)
def test_a_build_for_other_hardware(build, gpu, cause):
    assert causes(build, gpu) == [(cause, "error")]
    assert causes(build) == []


def test_a_relative_of_a_supported_amd_gpu_gets_the_override():
    (finding,) = faults(ROCM, radeon("gfx1031"))
    assert finding.fix.commands == ("export HSA_OVERRIDE_GFX_VERSION=10.3.0",)
    setting = {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}
    assert causes(ROCM, radeon("gfx1031"), variables=setting) == []
    assert causes(replace(ROCM, variables=setting), radeon("gfx1031")) == []


def test_a_stale_override_is_the_fault():
    (finding,) = faults(ROCM, radeon("gfx1030"), variables={"HSA_OVERRIDE_GFX_VERSION": "11.0.0"})
    assert finding.fix.commands == ("unset HSA_OVERRIDE_GFX_VERSION",)


def test_ptx_needs_the_driver_that_native_kernels_do_not():
    build = replace(CUDA, kernels=Kernels(("sm_80",), ("compute_80",)))
    driver = Driver("535.183.01", "12.2", "NVML")
    assert causes(build, A10, driver=driver) == []
    assert causes(build, Gpu("H100", "9.0"), driver=driver) == [("driver-too-old", "error")]


def test_avx():
    assert causes(replace(CPU, avx=True), avx=False) == [("cpu-unsupported", "error")]
    assert causes(replace(CPU, avx=True), avx=None) == causes(CPU, avx=False) == []


def test_a_gpu_of_unknown_architecture_is_not_called_unsupported():
    assert causes(CUDA, Gpu("NVIDIA device ffff")) == [("unchecked", "warning")]


def test_an_extension_has_kernels_of_its_own():
    kernels = Kernels(("sm_80", "sm_90"))
    flash = Extension(title="flash-attn", version="2.8.3", kernels=kernels, known=True)
    build = replace(CUDA, extensions=(flash,))
    assert causes(build, A10) == []
    assert faults(build, P40)[0].summary == "flash-attn 2.8.3 has no kernels for the P40 (sm_61)"


def test_a_cudnn_that_has_dropped_the_gpu():
    copy = Copy("/e/libcudnn.so.9", "RUNPATH", "9.29.0", "nvidia-cudnn-cu12")
    lookup = Lookup("libcudnn.so.9", "/e/x.so", copy, library="cudnn", wheel="nvidia-cudnn-cu12>=9")
    (finding,) = faults(replace(CUDA, lookups=(lookup,)), P40)
    assert finding.cause == "arch-unsupported"
    assert "<9.11" in finding.fix.commands[0]
    assert causes(replace(CUDA, lookups=(lookup,)), A10) == []


@pytest.mark.parametrize(
    ("name", "version", "cause"),
    [
        ("libstdc++.so.6", "GLIBCXX_3.4.30", "abi-mismatch"),
        ("libc.so.6", "GLIBC_2.38", "no-build-for-platform"),
    ],
)
def test_an_old_system_library(name, version, cause):
    lookup = Lookup(name, "/e/x.so", Copy(f"/lib/{name}", "default"), lacks_versions=(version,))
    assert causes(replace(CPU, lookups=(lookup,))) == [(cause, "error")]


@pytest.mark.parametrize(
    ("unmet", "severity"),
    [
        (Unmet("numpy", "<2", "2.1.0", "built against the NumPy 1 ABI", breaks=True), "error"),
        (Unmet("numpy", "<2.0.0,>=1.23", "2.1.0"), "error"),
        (Unmet("numpy", "<2.1.0,>=1.26", "2.2.0"), "warning"),
    ],
)
def test_numpy(unmet, severity):
    packages = (Package("torch", "2.5.1", unmet=(unmet,)),)
    assert causes(CPU, packages=packages) == [("abi-mismatch", severity)]


def test_an_import_that_needs_the_driver_follows_from_its_absence():
    build = replace(CUDA, lookups=(Lookup("libcuda.so.1", "/e/x.so"),))
    absent = Finding("driver-missing", "error", "No driver")
    (finding,) = faults(build, replace(A10, source="PCI"), findings=(absent,))
    assert (finding.summary, len(finding.consequences)) == ("No driver", 1)
    assert causes(build) == [("driver-missing", "error")]
    assert causes(build, A10) == []


def test_a_tool_that_the_framework_compiles_with():
    lacking = replace(CUDA, tools=(Tool("ptxas", "kernels", "gpu", wheel="nvidia-cuda-nvcc-cu12"),))
    (finding,) = faults(lacking, A10)
    assert (finding.cause, finding.repair.install) == (
        "toolkit-missing",
        ("nvidia-cuda-nvcc-cu12",),
    )
    found = replace(CUDA, tools=(Tool("ptxas", "kernels", "gpu", "/cuda/bin/ptxas"),))
    driver = Driver("535.183.01", "12.2", "NVML")
    for cuda, expected in (("12.4", []), ("13.0", [("toolkit-mismatch", "warning")])):
        toolkits = (Component("cuda", cuda, "/cuda"),)
        assert causes(found, A10, driver=driver, toolkits=toolkits) == expected
