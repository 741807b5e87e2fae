"""Our readers on small real wheels, against other tools."""

import platform
import re
import subprocess
import sys
from collections import Counter

import pytest
from support.compiler import DATA
from support.gpu_code import has_zstd
from uv import find_uv_bin

import gpuready
from gpuready._binaries.fatbin import count_entries

pytestmark = pytest.mark.network


def unpacked(folder, system, *requirements):
    options = ["--no-deps", "--python-version", "3.12", "--python-platform", system]
    command = [find_uv_bin(), "pip", "install", "-q", "--python", sys.executable, *options]
    subprocess.run([*command, "--target", folder, *requirements], check=True)
    return folder


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="runs a tool")
def test_entries_are_those_that_cuobjdump_lists(tmp_path):
    packages = "nvidia-cuda-cuobjdump==13.5.76", "torchvision==0.20.1", "torchaudio==2.11.1"
    unpacked(tmp_path, "x86_64-manylinux_2_28", *packages)
    libraries = [tmp_path / "torchvision/_C.so", *tmp_path.glob("torchaudio/lib/libtorchaudio.so")]
    assert len(libraries) == 2
    for library in (*libraries, *DATA.glob("*.fatbin")):
        dump = subprocess.check_output(
            [*tmp_path.glob("nvidia/*/bin/cuobjdump"), library], text=True
        )
        listed = re.findall(r"Fatbin (elf|ptx) code:\n=+\narch = sm_(\w+)", dump)
        theirs = Counter(f"{'sm' if kind == 'elf' else 'compute'}_{name}" for kind, name in listed)
        assert count_entries(library) == theirs != {}
    assert gpuready.inspect(tmp_path / "torchvision").cuda == "12.4"


@pytest.mark.skipif(not has_zstd(), reason="needs zstd")
def test_reads_a_real_compressed_rocm_build(tmp_path):
    result = gpuready.inspect(
        unpacked(tmp_path, "x86_64-manylinux_2_28", "jax-rocm7-plugin==0.10.2")
    )
    assert (result.accelerators, result.findings) == (("rocm",), ())
    assert {"gfx90a", "gfx942", "gfx1100", "gfx1201"} <= set(result.architectures)


def test_a_real_windows_build_reads_as_its_linux_twin_does(tmp_path):
    windows, linux = (
        gpuready.inspect(unpacked(tmp_path / system, system, "bitsandbytes==0.50.2"))
        for system in ("x86_64-pc-windows-msvc", "x86_64-manylinux_2_28")
    )
    builds = [
        {row.cuda: row.entries for row in each.libraries if row.cuda} for each in (windows, linux)
    ]
    assert builds[0] == builds[1]
    assert (windows.platform, min(builds[0]), len(builds[0])) == ("windows-x86_64", "11.8", 7)
