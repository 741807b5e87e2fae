"""The doctor on real PaddlePaddle wheels, held to what they really do."""

import platform
import shutil
import subprocess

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
from support.compiler import compile_library
from uv import find_uv_bin

from gpuready._model.versions import numbers

CPU, GPU = "paddlepaddle==3.3.1", "paddlepaddle-gpu==2.6.2"
WHEELS = ("nvidia-cudnn-cu11==8.9.6.50", "nvidia-cublas-cu11==11.11.3.6")
HAS_CUDA = "import paddle; print(paddle.is_compiled_with_cuda())"
CUDNN = "import paddle; print(paddle.device.get_cudnn_version())"
NUMBERS = "import paddle; print(paddle.to_tensor([1.0, 2.0]).numpy().tolist())"


def link_into_paddle(env, *patterns):
    """What the advice on the web says to do about the unversioned names."""
    site = site_packages(env)
    for file in (file for pattern in patterns for file in site.glob(f"nvidia/*/lib/{pattern}")):
        for name in (file.name, file.name.partition(".so")[0] + ".so"):
            (site / "paddle/libs" / name).unlink(missing_ok=True)
            (site / "paddle/libs" / name).symlink_to(file)


@pytest.mark.network
def test_a_cpu_build_that_was_asked_for_is_healthy(paddle_install, no_real_gpu, tmp_path, driver):
    env, _ = paddle_install
    assert doctor(env).causes == []
    assert errors(doctor(env, **driver())) == []
    code = f"{NUMBERS}; assert not paddle.is_compiled_with_cuda()"
    assert assert_agrees_with_maps(env, "paddle", code) > 10
    assert_same_from_snapshot(env, tmp_path, **driver())


@pytest.mark.network
def test_the_cpu_wheel_needs_setuptools_and_wastes_a_gpu(env, driver):
    make_env(env, CPU, "setuptools")
    remove(env, "setuptools")
    assert "No module named 'setuptools'" in really(env, NUMBERS).stderr
    result = doctor(env)
    assert (result.status, result.causes) == (1, ["package-missing"])
    assert "setuptools" in result.first["summary"]

    carry_out(result.first)
    assert (doctor(env).status, really(env, HAS_CUDA).stdout) == (0, "False\n")
    assert errors(doctor(env, **driver())) == ["cpu-only-build"]


@pytest.mark.large
def test_what_install_makes_is_healthy(env, tmp_path, driver):
    verified_install(env, "paddle==2.6.2", "--gpu", "T4", "--driver", "535.183.01")
    # Paddle asks for the unversioned name, so another release under its own name does no harm.
    (tmp_path / "other.c").write_text("long cudnnGetVersion(void) { return 90100; }")
    other = compile_library(tmp_path / "other/libcudnn.so.9", tmp_path / "other.c")
    code = f"{CUDNN}; paddle.base.core.nccl_version()"
    for variables in ({}, driver(), with_path(driver(), other.parent)):
        assert {each["severity"] for each in doctor(env, **variables).json["findings"]} <= {"info"}
        assert assert_agrees_with_maps(env, "paddle", code, **variables) > 10
    assert_same_from_snapshot(env, tmp_path, **driver())
    assert doctor(env, **driver("NVIDIA H100=9.0")).causes[0] == "arch-unsupported"


@pytest.mark.large
def test_cudnn_is_found_only_when_all_its_parts_are_linked(env, tmp_path, driver):
    def assert_missing(name):
        result = doctor(env, **driver())
        assert (result.status, result.causes[0]) == (1, "library-missing")
        assert name in " ".join(result.first["evidence"])
        assert_same_from_snapshot(env, tmp_path, **driver())

    make_env(env, GPU, "setuptools")
    assert "library (libcudnn.so) that Paddle depends on" in really(env, CUDNN).stderr
    assert_missing("libcudnn.so")

    add(env, "--no-deps", *WHEELS)
    assert "library (libcudnn.so) that Paddle depends on" in really(env, CUDNN).stderr
    assert_missing("libcudnn.so.8")

    link_into_paddle(env, "libcudnn.so.8", "libcublas*.so.11")
    aborted = really(env, CUDNN)
    assert aborted.returncode < 0
    assert "Could not load library libcudnn_ops_infer.so.8" in aborted.stdout + aborted.stderr
    assert_missing("libcudnn_ops_infer.so.8")

    link_into_paddle(env, "libcudnn*.so.8")
    assert really(env, CUDNN).stdout == "8906\n"
    assert errors(doctor(env, **driver())) == []
    assert assert_agrees_with_maps(env, "paddle", CUDNN, **driver()) > 10


@pytest.mark.large
def test_a_toolkit_elsewhere_serves_through_the_loader_but_not_the_flags(env, tmp_path, driver):
    wheels = site_packages(make_env(tmp_path / "wheels", "--no-deps", *WHEELS))
    toolkit = tmp_path / "lib64"
    toolkit.mkdir()
    for file in wheels.glob("nvidia/*/lib/libcu*"):
        (toolkit / file.name).hardlink_to(file)
        (toolkit / file.stem).symlink_to(file.name)

    make_env(env, GPU, "setuptools")
    named = with_path(driver(), toolkit)
    assert really(env, CUDNN, **named).stdout == "8906\n"
    assert errors(doctor(env, **named)) == []
    assert assert_agrees_with_maps(env, "paddle", CUDNN, **named) > 10

    flags = {**driver(), "FLAGS_cudnn_dir": toolkit, "FLAGS_cuda_dir": toolkit}
    assert really(env, CUDNN, **flags).stdout == "None\n"
    assert errors(doctor(env, **flags)) == ["library-missing"]


@pytest.mark.large
@pytest.mark.parametrize(
    ("first", "second", "symptom"), [(GPU, CPU, "False"), (CPU, GPU, "ImportError")]
)
def test_both_wheels_overwrite_each_other(env, driver, first, second, symptom):
    make_env(env, first, "setuptools")
    add(env, second)
    done = really(env, HAS_CUDA)
    assert (done.stdout or done.stderr).splitlines()[-1].startswith(symptom)
    result = doctor(env, **driver())
    assert (result.status, result.causes[0]) == (1, "package-conflict")

    carry_out(result.first)
    assert really(env, HAS_CUDA).stdout == "True\n"
    assert "package-conflict" not in doctor(env, **driver()).causes


@pytest.mark.large
def test_removing_one_wheel_guts_the_other(env, driver):
    make_env(env, GPU, "setuptools")
    add(env, CPU)
    remove(env, "paddlepaddle")
    assert "has no attribute 'is_compiled_with_cuda'" in really(env, HAS_CUDA).stderr
    result = doctor(env, **driver())
    assert (result.status, result.causes[0]) == (1, "package-conflict")

    carry_out(result.first)
    assert really(env, HAS_CUDA).stdout == "True\n"


@pytest.mark.large
def test_an_old_release_computes_wrongly_with_numpy_2(env):
    make_env(env, "paddlepaddle-gpu==2.5.2", "setuptools", "numpy>=2", python=python_of("3.11"))
    done = really(env, NUMBERS)
    assert (done.returncode, done.stdout == "[1.0, 2.0]\n") == (0, False)
    result = doctor(env)
    assert errors(result) == ["abi-mismatch"]

    carry_out(result.first)
    assert (doctor(env).status, really(env, NUMBERS).stdout) == (0, "[1.0, 2.0]\n")


@pytest.mark.large
@pytest.mark.skipif(numbers(platform.libc_ver()[1]) < (2, 34), reason="needs glibc 2.34")
def test_an_old_release_does_not_import_on_a_new_glibc(env, driver):
    make_env(env, "paddlepaddle-gpu==2.3.2", "setuptools", "numpy<2", python=python_of("3.10"))
    assert "undefined symbol: _dl_sym" in really(env, NUMBERS).stderr
    for variables in ({}, driver()):
        assert errors(doctor(env, **variables)) == ["no-build-for-platform"]


def python_of(version):
    command = [find_uv_bin(), "python", "find", "--no-project", version]
    found = shutil.which(subprocess.run(command, capture_output=True, text=True).stdout.strip())
    return found or pytest.skip(f"needs Python {version}")
