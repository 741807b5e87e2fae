"""The doctor on real ONNX Runtime wheels, held to what they really do."""

import sys

import pytest
from support.breakages import (
    add,
    assert_agrees_with_maps,
    assert_same_from_snapshot,
    carry_out,
    doctor,
    errors,
    make_env,
    really,
    remove,
    site_packages,
    with_path,
)
from support.command import verified_install

CPU, GPU = "onnxruntime==1.26.0", "onnxruntime-gpu==1.26.0"
WITH_LIBRARIES = "onnxruntime-gpu[cuda,cudnn]==1.26.0"
CUDNN_8 = "nvidia-cudnn-cu11==8.9.6.50"
LISTS_CUDA = (
    "import onnxruntime as o; print('CUDAExecutionProvider' in o.get_available_providers())"
)
PRELOAD = "import onnxruntime; onnxruntime.preload_dlls()\n"
# With no GPU the session falls back on the CPU in any case. Its log tells how far it came.
SESSION = """import onnxruntime, onnxruntime.datasets
model = onnxruntime.datasets.get_example("mul_1.onnx")
session = onnxruntime.InferenceSession(model, providers=["CUDAExecutionProvider"])"""


def library_not_found(env, code=SESSION, **variables):
    done = really(env, code, **variables)
    assert done.returncode == 0, done.stderr
    before, found, _ = done.stderr.partition(": cannot open shared object file")
    return before.split()[-1] if found else None


@pytest.mark.network
def test_the_cpu_build_is_wrong_only_beside_a_gpu(env, tmp_path, driver):
    make_env(env, CPU)
    assert really(env, LISTS_CUDA).stdout == "False\n"
    assert doctor(env).causes == []
    assert errors(doctor(env, **driver())) == ["cpu-only-build"]
    assert assert_agrees_with_maps(env, "onnxruntime", "import onnxruntime") > 2
    assert_same_from_snapshot(env, tmp_path, **driver())


@pytest.mark.large
@pytest.mark.parametrize(("version", "cuda"), [("535.183.01", 12020), ("580.95.05", 13000)])
def test_what_install_makes_is_healthy(env, tmp_path, driver, version, cuda):
    verified_install(env, "onnxruntime", "--gpu", "T4", "--driver", version)
    present = driver(driver=version, cuda=cuda)
    assert errors(doctor(env)) == []
    assert {each["severity"] for each in doctor(env, **present).json["findings"]} <= {"info"}
    assert library_not_found(env, **present) is None
    assert assert_agrees_with_maps(env, "onnxruntime", SESSION, **present) > 8
    assert_same_from_snapshot(env, tmp_path, **present)


@pytest.mark.large
def test_wheels_out_of_its_reach_are_a_warning_with_two_remedies(env, tmp_path, driver):
    make_env(env, WITH_LIBRARIES)
    assert library_not_found(env, **driver()) == "libcublasLt.so.12"
    result = doctor(env, **driver())
    assert (result.status, result.causes[0]) == (0, "library-missing")
    assert_same_from_snapshot(env, tmp_path, **driver())

    assert "preload_dlls()" in result.first["fix"]["summary"]
    assert library_not_found(env, PRELOAD + SESSION, **driver()) is None

    named = carry_out(result.first, **driver())
    assert library_not_found(env, **named) is None
    assert "library-missing" not in doctor(env, **named).causes
    assert assert_agrees_with_maps(env, "onnxruntime", SESSION, **named) > 8


@pytest.mark.large
def test_cudnn_of_another_major_version(env, driver):
    make_env(env, "onnxruntime-gpu[cuda]==1.26.0", "nvidia-cublas-cu12")
    add(env, "--no-deps", CUDNN_8)
    variables = with_path(driver(), *site_packages(env).glob("nvidia/*/lib"))
    assert library_not_found(env, **variables) == "libcudnn.so.9"
    result = doctor(env, **variables)
    assert errors(result) == ["library-missing"]
    assert "8.9.6" in " ".join(result.first["evidence"])

    carry_out(result.first)
    assert library_not_found(env, **variables) is None


@pytest.mark.large
def test_cuda_of_another_major_version(env, driver):
    make_env(env, WITH_LIBRARIES)
    add(env, "onnxruntime-gpu==1.32.0")
    present = driver(driver="580.95.05", cuda=13000)
    assert library_not_found(env, PRELOAD + SESSION, **present) == "libcublasLt.so.13"
    result = doctor(env, **present)
    assert errors(result) == ["library-missing"]
    assert doctor(env, **driver()).causes[0] == "driver-too-old"

    mended = carry_out(result.first, **present)
    assert library_not_found(env, PRELOAD + SESSION, **mended) is None


@pytest.mark.large
@pytest.mark.parametrize(
    ("first", "second", "lists_cuda", "severity"),
    [(GPU, CPU, "False\n", "error"), (CPU, GPU, "True\n", "warning")],
)
def test_both_wheels_overwrite_each_other(env, driver, first, second, lists_cuda, severity):
    make_env(env, first)
    add(env, second)
    add(env, WITH_LIBRARIES)
    variables = with_path(driver(), *site_packages(env).glob("nvidia/*/lib"))
    assert really(env, LISTS_CUDA).stdout == lists_cuda
    finding = doctor(env, **variables).first
    assert (finding["cause"], finding["severity"]) == ("package-conflict", severity)

    carry_out(finding)
    assert really(env, LISTS_CUDA).stdout == "True\n"
    assert {each["severity"] for each in doctor(env, **variables).json["findings"]} <= {"info"}


@pytest.mark.large
@pytest.mark.parametrize(
    ("removed", "symptom", "lists_cuda"),
    [("onnxruntime", "AttributeError", "True\n"), ("onnxruntime-gpu", "ModuleNotFound", "False\n")],
)
def test_removing_one_wheel_guts_the_other(env, removed, symptom, lists_cuda):
    make_env(env, GPU)
    add(env, CPU)
    remove(env, removed)
    assert symptom in really(env, LISTS_CUDA).stderr
    result = doctor(env)
    assert errors(result) == ["package-conflict"]

    carry_out(result.first)
    assert (doctor(env).status, really(env, LISTS_CUDA).stdout) == (0, lists_cuda)


@pytest.mark.large
@pytest.mark.skipif(sys.version_info >= (3, 12), reason="it has no wheel for this Python")
def test_an_old_release_needs_numpy_1_and_loads_its_libraries_at_import(env, driver):
    wheels = ("cuda-runtime-cu11==11.8.89", "cufft-cu11==10.9.0.58", "curand-cu11==10.3.0.86")
    make_env(env, "onnxruntime-gpu==1.15.1", "numpy>=2", CUDNN_8, *(f"nvidia-{w}" for w in wheels))
    assert "compiled using NumPy 1.x" in really(env, LISTS_CUDA).stderr
    result = doctor(env, **driver())
    assert errors(result) == ["abi-mismatch", "library-missing"]

    for finding in result.json["findings"][:2]:
        named = carry_out(finding, **driver())
    assert errors(doctor(env, **named)) == []
    assert assert_agrees_with_maps(env, "onnxruntime", "import onnxruntime", **named) > 8
