"""A miniature of PyTorch 2.5.1 and its NVIDIA wheels: real libraries, in the real layout."""

import csv
import hashlib
import shutil
import subprocess
import sys

from support.breakages import site_packages
from support.compiler import DATA, compile_library

RPATH = "$ORIGIN:$ORIGIN/lib:" + ":".join(
    f"$ORIGIN/../../nvidia/{name}/lib" for name in ("nccl", "cudnn", "cuda_nvrtc")
)
PINS = {
    "nvidia-nccl-cu12": "2.21.5",
    "nvidia-cudnn-cu12": "9.1.0.70",
    "nvidia-cuda-nvrtc-cu12": "12.4.127",
}
IMPORT = """import ctypes, os
for file in ("lib/libtorch_global_deps.so", "_C.so"):
    ctypes.CDLL(os.path.join(os.path.dirname(__file__), file), ctypes.RTLD_GLOBAL)
"""


def _library(file, defines=(), uses=(), links=(), rpath=None, kernels=None, soname=True):
    lines = [f"int {name}(void);" for name in uses]
    lines += [f"int {name}(void) {{ return 0; }}" for name in defines]
    lines.append(f"int own(void) {{ return {'+'.join([*(f'{n}()' for n in uses), '0'])}; }}")
    if kernels:
        data = ",".join(map(str, (DATA / f"{kernels}.fatbin").read_bytes()))
        lines.append(f'__attribute__((section(".nv_fatbin"))) const char fatbin[] = {{{data}}};')
    file.parent.mkdir(parents=True, exist_ok=True)
    source = file.with_name("source.c")
    source.write_text("\n".join(lines))
    flags = [f"-Wl,-soname,{file.name}"] if soname else []
    flags += ["-w", *links, *([rpath] if rpath else [])]
    compile_library(file, source, *flags)
    source.unlink()
    return file


def build_toy(root):
    """A folder for each wheel, and some of other releases."""
    rpath = f"-Wl,--disable-new-dtags,-rpath,{RPATH}"
    nccl = _library(root / "nccl/nvidia/nccl/lib/libnccl.so.2", ["ncclInit", "ncclCommRegister"])
    _library(root / "old-nccl/nvidia/nccl/lib/libnccl.so.2", ["ncclInit"])
    _library(root / "nvrtc/nvidia/cuda_nvrtc/lib/libnvrtc.so.12", soname=False)
    cudnn = root / "cudnn/nvidia/cudnn/lib/libcudnn.so.9"
    _library(cudnn, ["cudnnCreate"], rpath="-Wl,--enable-new-dtags,-rpath,$ORIGIN")
    for part in ("graph", "ops", "cnn", "adv"):
        shutil.copy(next(root.glob("nvrtc/*/*/lib/*")), cudnn.with_name(f"libcudnn_{part}.so.9"))
    lib = root / "torch/torch/lib"
    cpu = _library(lib / "libtorch_cpu.so", ["c10_add", "c10_new"], rpath=rpath)
    uses = ["ncclInit", "ncclCommRegister", "cudnnCreate"]
    cuda = _library(lib / "libtorch_cuda.so", ["on_gpu"], uses, [nccl, cudnn], rpath, "ampere")
    _library(lib / "libtorch_global_deps.so", [], ["ncclInit"], [nccl], rpath)
    _library(lib.parent / "_C.so", [], ["c10_add", "on_gpu"], [cpu, cuda], rpath)
    (lib.parent / "__init__.py").write_text(IMPORT)
    (lib.parent / "version.py").write_text("cuda = '12.4'\n")
    for name, uses in (("vision", []), ("later-vision", ["c10_newer"])):
        file = root / name / "torchvision/_C.so"
        _library(file, [], ["c10_add", *uses], [cpu], kernels="ampere")
    return root


class Toy:
    """A healthy environment with kernels for sm_80 and sm_86, to be broken."""

    def __init__(self, parts, folder):
        self.parts, self.folder = parts, folder
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        self.site = site_packages(folder)
        self.add("torch", "2.5.1", "torch", [f"{name}=={pin}" for name, pin in PINS.items()])
        for (name, version), part in zip(PINS.items(), ("nccl", "cudnn", "nvrtc"), strict=True):
            self.add(name, version, part)

    def add(self, name, version, part=None, requires=(), installer="pip"):
        info = self.site / f"{name.replace('-', '_')}-{version}.dist-info"
        info.mkdir(exist_ok=True)
        lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
        (info / "METADATA").write_text("\n".join(lines) + "\n")
        (info / "INSTALLER").write_text(installer + "\n")
        files = [file for file in (self.parts / part).rglob("*") if file.is_file()] if part else []
        with (info / "RECORD").open("w", newline="") as record:
            for file in files:
                relative, data = file.relative_to(self.parts / part), file.read_bytes()
                (self.site / relative).parent.mkdir(parents=True, exist_ok=True)
                (self.site / relative).write_bytes(data)
                digest = f"sha256={hashlib.sha256(data).hexdigest()}"
                csv.writer(record).writerow([relative, digest, len(data)])

    def remove(self, name):
        (info,) = self.site.glob(f"{name.replace('-', '_')}-*.dist-info")
        for row in csv.reader((info / "RECORD").read_text().splitlines()):
            (self.site / row[0]).unlink(missing_ok=True)
        shutil.rmtree(info)

    def library(self, name):
        return next(self.site.rglob(name))
