"""`fix` on real wheels: the operation fails, then it works, and `undo` restores every byte."""

import sys

import pytest
from support.breakages import add, loose_libraries, make_env, remove, site_packages, with_path
from support.in_place import (
    CUDA_SESSION,
    NMS,
    ORT,
    ORT_GPU,
    T4,
    TORCH,
    assert_fails,
    assert_works,
    change,
    changed,
    identities,
    needs_these_wheels,
    undone,
    untouched,
    versions,
)

from gpuready._probe.installed_pythons import installed_python

pytestmark = [needs_these_wheels, pytest.mark.large]

PADDLE_GPU = "paddlepaddle-gpu==2.6.2"
PADDLE_CUDNN = """import paddle
assert paddle.is_compiled_with_cuda(), "no CUDA"
assert paddle.device.get_cudnn_version() > 8000"""
TORCH_CUDNN = "import torch; assert torch.backends.cudnn.version() == 90100"
# JAX uses no GPU without NVIDIA's device files, but its plugin loads and checks the libraries.
JAX_PLUGIN = """import jax; jax.devices()
from jax._src import xla_bridge
assert "cuda" in xla_bridge._backend_factories, "no CUDA plugin" """


@pytest.fixture
def python312():
    found = installed_python(["3.12"])
    return found[0] if found else pytest.skip("needs Python 3.12")


def test_the_wrong_torchvision_is_replaced_and_torch_is_left_alone(env):
    add(make_env(env, *TORCH), "--no-deps", "torchvision==0.21.0")
    assert_fails(env, NMS, "nms does not exist")
    before, torch = versions(env), identities(site_packages(env) / "torch")
    with undone(env):
        assert "Mended" in change(env, "fix")
        assert changed(before, env) == {"torchvision": "0.20.1"}
        assert identities(site_packages(env) / "torch") == torch
        assert_works(env, NMS)
        assert "Nothing had to change" in change(env, "fix")


def test_both_onnx_runtimes(env, driver):
    add(make_env(env, "onnxruntime-gpu[cuda,cudnn]==1.26.0"), ORT)
    assert_fails(env, CUDA_SESSION, "no CUDA provider", **driver())
    before = versions(env)
    with undone(env):
        change(env, "fix", *T4)
        assert changed(before, env) == {"onnxruntime": None}
        assert_works(env, CUDA_SESSION, **driver())


def test_the_files_that_an_uninstalled_twin_took_along(env, driver):
    add(make_env(env, ORT_GPU), ORT)
    remove(env, "onnxruntime")
    assert_fails(env, CUDA_SESSION, "onnxruntime", **driver())
    with undone(env):
        change(env, "fix", *T4)
        assert versions(env)["onnxruntime-gpu"] == "1.26.0"
        assert_works(env, CUDA_SESSION, **driver())


@pytest.mark.parametrize("twin", ["paddlepaddle==2.6.2", "paddlepaddle==3.3.1"])
def test_both_paddles(env, twin):
    add(make_env(env, PADDLE_GPU, "setuptools"), twin)
    assert_fails(env, PADDLE_CUDNN, "no CUDA")
    with undone(env):
        change(env, "fix", *T4)
        assert (versions(env)["paddlepaddle-gpu"], versions(env).get("paddlepaddle")) == (
            "2.6.2",
            None,
        )
        assert_works(env, PADDLE_CUDNN)


def test_a_removed_nvidia_wheel(env):
    remove(make_env(env, *TORCH), "nvidia-cudnn-cu12")
    assert_fails(env, TORCH_CUDNN, "libcudnn.so.9: cannot open")
    before = versions(env)
    with undone(env):
        change(env, "fix")
        assert changed(before, env) == {"nvidia-cudnn-cu12": "9.1.0.70"}
        assert_works(env, TORCH_CUDNN)


def test_paddle_without_cudnn(env):
    make_env(env, PADDLE_GPU, "setuptools")
    assert_fails(env, PADDLE_CUDNN, "library (libcudnn.so) that Paddle depends on")
    before = versions(env)
    with undone(env):
        change(env, "fix", *T4)
        assert {name.partition("-")[0] for name in changed(before, env)} == {"nvidia"}
        assert_works(env, PADDLE_CUDNN)


def test_a_cpu_onnx_runtime_on_a_described_gpu(env, driver):
    make_env(env, ORT)
    assert_fails(env, CUDA_SESSION, "no CUDA provider", **driver())
    with undone(env):
        change(env, "fix", *T4)
        assert versions(env)["onnxruntime-gpu"] == "1.26.0"
        assert_works(env, CUDA_SESSION, **driver())


def test_a_cpu_jax_on_a_described_gpu(env, python312, driver):
    make_env(env, "jax==0.12.1", python=python312)
    assert_fails(env, JAX_PLUGIN, "no CUDA plugin", **driver())
    before = versions(env)
    with undone(env):
        change(env, "fix", *T4)
        assert not changed(before, env).keys() & before.keys()
        assert_works(env, JAX_PLUGIN, **driver())


def test_a_cpu_paddle_takes_its_gpu_build_from_the_default_index(env):
    make_env(env, "paddlepaddle==2.6.2", "setuptools")
    assert_fails(env, PADDLE_CUDNN, "no CUDA")
    with undone(env):
        assert "127.0.0.1" in change(env, "fix", *T4), "the vendor's index is reported as down"
        assert versions(env)["paddlepaddle-gpu"] == "2.6.2"
        assert_works(env, PADDLE_CUDNN)


def test_an_unreachable_index_downgrades_no_paddle(env):
    make_env(env, "paddlepaddle==3.3.1", "setuptools")
    with untouched(env):
        assert "127.0.0.1" in change(env, "fix", *T4, status=1)


def test_one_frameworks_refusal_does_not_stop_anothers_repair(env, driver):
    make_env(env, "onnxruntime-gpu[cuda,cudnn]==1.26.0", "paddlepaddle==3.3.1", "setuptools")
    add(env, ORT)
    assert_fails(env, CUDA_SESSION, "no CUDA provider", **driver())
    before = versions(env)
    with undone(env):
        change(env, "fix", *T4, status=1)
        assert changed(before, env) == {"onnxruntime": None}
        assert_works(env, CUDA_SESSION, **driver())


def test_a_login_node_keeps_the_gpu_twin(env):
    add(make_env(env, "onnxruntime-gpu[cuda,cudnn]==1.26.0"), ORT)
    before = versions(env)
    with undone(env):
        change(env, "fix")
        assert changed(before, env) == {"onnxruntime": None}
        assert_works(env, f"import onnxruntime; onnxruntime.preload_dlls()\n{CUDA_SESSION}")


@pytest.mark.parametrize(
    ("wheel", "message"),
    [
        ("nvidia-cudnn-cu12==9.0.0.312", "cuDNN version incompatibility"),
        ("nvidia-nvjitlink-cu12==12.1.105", "undefined symbol: __nvJitLinkComplete_12_4"),
    ],
    ids=["cudnn", "nvjitlink"],
)
def test_an_old_library_on_the_path(env, tmp_path, wheel, message):
    make_env(env, *TORCH)
    old, home = loose_libraries(tmp_path / "old", wheel), tmp_path / "home"
    home.mkdir()
    profile = f"OLD={old}\nexport LD_LIBRARY_PATH=$OLD:$LD_LIBRARY_PATH\n"
    (home / ".bashrc").write_text(profile)
    shell = with_path({"HOME": home}, old)
    assert_fails(env, TORCH_CUDNN, message, **shell)
    before = versions(env)
    with undone(env):
        text = change(env, "fix", **shell)
        assert ".bashrc:2 sets LD_LIBRARY_PATH" in text
        assert (changed(before, env), (home / ".bashrc").read_text()) == ({}, profile)
        assert_works(env, TORCH_CUDNN, **shell)
        assert_works(env, TORCH_CUDNN)


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="this release has no wheel for it")
def test_numpy_2_under_an_old_release(env):
    make_env(env, "onnxruntime-gpu==1.15.1", "numpy>=2")
    code = """import numpy, onnxruntime, onnxruntime.datasets
model = onnxruntime.datasets.get_example("mul_1.onnx")
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
assert session.run(None, {"X": numpy.ones((3, 2), "float32")})[0].sum() == 21"""
    assert_fails(env, code, "NumPy 1.x")
    before = versions(env)
    with undone(env):
        change(env, "fix")
        assert changed(before, env) == {"numpy": "1.26.4"}
        assert_works(env, code)
