"""Measures `doctor` against cuda-doctor, on real CUDA PyTorch with the tests' mock driver.

Usage: python3 bootstrap.py python tools/benchmark_doctor.py

It downloads about 3 GB, and needs Linux.
"""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gpuready

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.breakages import make_env, site_packages
from support.compiler import compile_library

GPUREADY = Path(sys.executable).with_name("gpuready")
PACKAGES = ("torch==2.5.1", "torchvision==0.20.1", "numpy", "cuda-doctor==0.2.0")
RUNS = 15
LEAST_SPEEDUP, MOST_MEGABYTES, MOST_GROWTH = 10, 100, 2
NVIDIA_SMI = """#!/bin/sh
case "$1" in
--query-gpu=*) echo "0, Tesla T4, GPU-a0, 16384 MiB, 7.5" ;;
*) echo "<log><driver_version>550.54.15</driver_version><cuda_version>12.4</cuda_version></log>" ;;
esac
"""

Variables = dict[str, str]


def measured(command: list[str | Path], variables: Variables, expected: str) -> tuple[float, float]:
    """Seconds, and the megabytes of the largest process."""
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        child = subprocess.Popen(command, env=os.environ | variables, stdout=output, stderr=output)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        if expected not in (text := output.read()):
            sys.exit(f"{command} did not say {expected!r}:\n{text}")
    return seconds, usage.ru_maxrss / 1024


def mock_machine(folder: Path) -> Variables:
    source = Path(__file__).parent.parent / "tests/support/mock_driver.c"
    shutil.copy(compile_library(folder / "libcuda.so.1", source), folder / "libnvidia-ml.so.1")
    (folder / "nvidia-smi").write_text(NVIDIA_SMI)
    (folder / "nvidia-smi").chmod(0o755)
    return {
        "PATH": f"{folder}:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": str(folder),
        "MOCK_GPUS": "Tesla T4=7.5",
        "MOCK_DRIVER": "550.54.15",
        "MOCK_CUDA": "12040",
    }


def multiply_packages(environment: Path, times: int) -> int:
    """Copies of the real metadata and RECORDs, under other names."""
    site = site_packages(environment)
    originals = sorted(site.glob("*.dist-info"))
    for copy in range(1, times):
        for folder in originals:
            shutil.copytree(folder, site / f"copy{copy}_{folder.name}")
            (site / f"copy{copy}_{folder.name.partition('-')[0]}").mkdir()
    return len(originals)


def main(scratch: Path) -> bool:
    machine = mock_machine(scratch / "driver")
    usual, crowded = (
        make_env(scratch / name, "--compile-bytecode", *PACKAGES) for name in ("usual", "crowded")
    )
    count = multiply_packages(crowded, 10)
    time.sleep(2.5)  # files that have only just changed are never cached

    def ours(environment: Path, cache: str) -> tuple[float, float]:
        variables = machine | {"GPUREADY_CACHE_DIR": str(scratch / cache)}
        return measured([GPUREADY, "doctor", "--python", environment], variables, "No fault found")

    ours(usual, "warm")
    ours(crowded, "warm")
    rounds = [
        {
            "cuda-doctor": measured([usual / "bin/cuda-doctor", "diagnose"], machine, "Tesla T4"),
            "doctor": ours(usual, "warm"),
            "doctor, ten times the packages": ours(crowded, "warm"),
            "first run": ours(usual, f"cold{run}"),
            "first run, ten times the packages": ours(crowded, f"cold{run}"),
        }
        for run in range(RUNS)
    ]
    seconds = {name: statistics.median(each[name][0] for each in rounds) for name in rounds[0]}
    megabytes = {name: max(each[name][1] for each in rounds) for name in rounds[0]}
    print(f"{count} packages; medians of {RUNS} alternating runs")
    for name, taken in seconds.items():
        speedup = seconds["cuda-doctor"] / taken
        print(f"{name:36}{taken * 1000:6.0f} ms {megabytes[name]:5.0f} MB {speedup:5.1f} times")
    del megabytes["cuda-doctor"]
    return (
        seconds["cuda-doctor"] >= seconds["doctor"] * LEAST_SPEEDUP
        and max(megabytes.values()) < MOST_MEGABYTES
        and all(
            seconds[f"{name}, ten times the packages"] <= seconds[name] * MOST_GROWTH
            for name in ("doctor", "first run")
        )
    )


if __name__ == "__main__":
    compileall.compile_dir(Path(gpuready.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if main(Path(folder)) else 1)
