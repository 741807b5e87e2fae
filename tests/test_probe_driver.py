"""The real command and the real loader, against the mock driver."""

import json
import os
import subprocess
import sys

import pytest
from support.command import gpuready

from gpuready._probe.nvidia_answers import asking_driver

TWO = "NVIDIA GeForce GTX 1080 Ti=6.1;NVIDIA GeForce RTX 4090=8.9"


def probe(**env):
    return gpuready("probe", "--json", **env)


def seen(result):
    return [(gpu["name"], gpu["compute_capability"], gpu["visible"]) for gpu in result.json["gpus"]]


def fake_smi(folder, script):
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "nvidia-smi").chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def test_a_healthy_driver(driver):
    result = probe(**driver())
    assert (result.status, result.json["schema"], result.causes) == (0, 1, [])
    assert result.json["driver"] == {"version": "535.183.01", "cuda": "12.2", "source": "NVML"}
    assert seen(result) == [("Tesla T4", "7.5", True)]
    assert result.json["gpus"][0]["memory"] == 16 << 30


def test_an_old_driver_that_lacks_newer_calls(driver):
    result = probe(**driver("Tesla K80=3.7", "old", driver="375.26", cuda=8000))
    assert (seen(result), result.json["driver"]["cuda"]) == ([("Tesla K80", "3.7", True)], "8.0")


@pytest.mark.usefixtures("no_real_gpu")
def test_libcuda_alone_is_believed(driver):
    env = driver(kind="cuda-only")
    result = probe(**env)
    assert (seen(result), result.json["driver"]["version"]) == ([("Tesla T4", "7.5", True)], None)
    assert "driver.version" in result.json["unknown"]
    assert gpuready("plan", "torch==2.5.1", "--json", **env).json["builds"][0]["cuda"] == "12.1"


@pytest.mark.usefixtures("no_real_gpu")
def test_nvml_without_libcuda_is_a_warning(driver):
    first = probe(**driver(kind="nvml-only")).first
    assert (first["cause"], first["severity"]) == ("driver-missing", "warning")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"nvml": 18, "libcuda": 803}, "driver-mismatch"),
        ({"libcuda": 804}, "driver-mismatch"),
        ({"nvml": 9, "libcuda": 100}, "driver-missing"),
        ({"nvml": 9, "libcuda": 34}, "driver-stub"),
        ({"libcuda": 999}, "driver-state"),
        ({"libcuda": 802}, "driver-state"),
        ({"nvml": 4, "libcuda": 100}, "gpu-hidden"),
        ({"nvml": "crash", "libcuda": "crash"}, "driver-state"),
        ({"lost": 0, "libcuda": 100}, "hardware-fault"),
    ],
)
def test_a_broken_driver_is_not_no_gpu(driver, settings, cause):
    result = gpuready("plan", "paddle", "--json", **driver(**settings))
    assert (result.status, result.json["builds"], result.causes[0]) == (1, [], cause)
    assert "--cpu" in result.first["fix"]["summary"]


def test_a_hanging_driver_is_given_up_on(driver):
    result = probe(**driver(nvml="hang", libcuda="hang"), GPUREADY_DRIVER_TIMEOUT=1)
    assert result.causes == ["driver-state"]
    assert "NVML did not answer in time." in result.first["evidence"]


def test_cpu_needs_no_working_driver(driver):
    result = gpuready("plan", "paddle", "--cpu", "--json", **driver(nvml=18, libcuda=803))
    assert (result.status, result.json["builds"][0]["accelerator"]) == (0, "cpu")


@pytest.mark.parametrize(
    ("mask", "visible"),
    [("0", [True, False]), ("1,-1,0", [False, True]), ("GPU-a0", [False, True])],
)
def test_masks_count_in_cudas_order(driver, mask, visible):
    result = probe(**driver(TWO, cuda_reversed=1), CUDA_VISIBLE_DEVICES=mask)
    assert [gpu[1:] for gpu in seen(result)] == list(zip(["8.9", "6.1"], visible, strict=True))


def test_the_plan_serves_only_what_the_mask_leaves(driver):
    def version(**env):
        machine = driver(TWO, driver="580.95.05", cuda=13000)
        return gpuready("plan", "torch", "--json", **machine, **env).json["builds"][0]["version"]

    assert (version(), version(CUDA_VISIBLE_DEVICES=1)) == ("2.14.1", "2.16.0")


@pytest.mark.parametrize("mask", ["", "-1", "3"])
def test_a_hidden_gpu_stops_the_plan(driver, mask):
    result = gpuready("plan", "torch", "--json", **driver(), CUDA_VISIBLE_DEVICES=mask)
    assert (result.status, result.causes[0]) == (1, "gpu-hidden")


@pytest.mark.usefixtures("no_real_gpu")
def test_an_old_nvidia_smi_is_the_next_witness(tmp_path):
    script = """case "$1" in *compute_cap*) echo 'Not a valid field.'; exit 2;; esac
    echo 'Tesla P100-PCIE-16GB, GPU-1, 418.67, [Not Supported]'"""
    result = probe(**fake_smi(tmp_path, script))
    assert seen(result) == [("Tesla P100-PCIE-16GB", "6.0", True)]
    assert result.json["driver"] == {"version": "418.67", "cuda": None, "source": "nvidia-smi"}


@pytest.mark.usefixtures("no_real_gpu")
def test_nvidia_smi_reports_a_broken_driver(tmp_path):
    script = "echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18"
    assert probe(**fake_smi(tmp_path, script)).causes == ["driver-mismatch"]


@pytest.mark.usefixtures("no_real_gpu")
def test_a_colab_runtime_without_a_gpu_stops_the_plan():
    result = gpuready("plan", "paddle", "--json", COLAB_RELEASE_TAG="release")
    assert (result.status, result.causes[0]) == (1, "no-gpu")


PYNVML = """
import json, pynvml as n
n.nvmlInit()
handles = map(n.nvmlDeviceGetHandleByIndex, range(n.nvmlDeviceGetCount()))
devices = [
    [n.nvmlDeviceGetName(h), n.nvmlDeviceGetUUID(h),
     "%d.%d" % n.nvmlDeviceGetCudaComputeCapability(h), n.nvmlDeviceGetMemoryInfo(h).total]
    for h in handles
]
print(json.dumps([n.nvmlSystemGetDriverVersion(), n.nvmlSystemGetCudaDriverVersion(), devices]))
"""


def test_nvml_is_read_as_nvidias_own_binding_reads_it(driver, monkeypatch):
    for name, value in driver(TWO + ";Quadro \"é\" \\ 'x'=7.5").items():
        monkeypatch.setenv(name, str(value))
    with asking_driver() as answers:
        expected = json.loads(subprocess.check_output([sys.executable, "-c", PYNVML]))
        nvml, libcuda = answers()
    devices = [[each.name, each.uuid, each.capability, each.memory] for each in nvml.devices]
    assert [nvml.version, nvml.cuda, devices] == expected
    assert libcuda.devices == nvml.devices
    assert libcuda.library == f"{os.environ['LD_LIBRARY_PATH']}/libcuda.so.1"
