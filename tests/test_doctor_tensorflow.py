"""The doctor on real TensorFlow wheels, held to what TensorFlow then does."""

import pytest
from support.breakages import (
    add,
    assert_agrees_with_maps,
    assert_same_from_snapshot,
    carry_out,
    doctor,
    errors,
    loose_libraries,
    make_env,
    really,
    remove,
    with_path,
)
from support.command import verified_install

from gpuready._probe.installed_pythons import installed_python

pytestmark = pytest.mark.large

RELEASE = "2.22.0"
COUNT = "import tensorflow as tf; print(len(tf.config.list_physical_devices('GPU')))"
# TensorFlow compares this with its own only once it has a context.
CUDNN = f"{COUNT}; import ctypes; print(ctypes.CDLL('libcudnn.so.9').cudnnGetVersion())"


@pytest.fixture(scope="module")
def python():
    found = installed_python(["3.12"])
    return found[0] if found else pytest.skip("needs Python 3.12")


@pytest.fixture
def tensorflow(env, python):
    return make_env(env, f"tensorflow[and-cuda]=={RELEASE}", python=python)


def gpus_listed(folder, **variables):
    done = really(folder, COUNT, **variables)
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


def test_a_healthy_environment(tensorflow, driver, tmp_path):
    assert errors(doctor(tensorflow)) == errors(doctor(tensorflow, **driver())) == []
    assert gpus_listed(tensorflow, **driver()) == 1
    assert assert_agrees_with_maps(tensorflow, "tensorflow", COUNT, **driver()) > 10
    assert_same_from_snapshot(tensorflow, tmp_path, **driver())


def test_the_plain_package_is_healthy_only_without_a_gpu(env, python, driver):
    make_env(env, f"tensorflow=={RELEASE}", python=python)
    assert {finding["severity"] for finding in doctor(env).json["findings"]} <= {"info"}
    assert gpus_listed(env, **driver()) == 0
    result = doctor(env, **driver())
    assert errors(result) == ["library-missing"]
    carry_out(result.first)
    assert (errors(doctor(env, **driver())), gpus_listed(env, **driver())) == ([], 1)


def test_a_release_that_does_not_find_its_own_cusolver(env, python, driver, tmp_path):
    make_env(env, "tensorflow[and-cuda]==2.21.0", python=python)
    assert gpus_listed(env, **driver()) == 0
    result = doctor(env, **driver())
    assert (errors(result), "cuSOLVER" in result.first["summary"]) == (["library-missing"], True)
    assert_same_from_snapshot(env, tmp_path, **driver())
    repaired = carry_out(result.first, **driver())
    assert (errors(doctor(env, **repaired)), gpus_listed(env, **repaired)) == ([], 1)


@pytest.mark.usefixtures("python")
def test_that_release_is_healthy_as_install_makes_it(env, driver):
    machine = ("--gpu", "T4", "--driver", "535.183.01", "--python-version", "3.12")
    verified_install(env, "tensorflow==2.21.0", *machine)
    assert errors(doctor(env)) == errors(doctor(env, **driver())) == []
    assert gpus_listed(env, **driver()) == 1
    assert assert_agrees_with_maps(env, "tensorflow", COUNT, **driver()) > 10


def test_an_older_cusparse_on_the_path_is_used_and_no_error(tensorflow, driver, tmp_path):
    old = loose_libraries(tmp_path / "old", "nvidia-cusparse-cu12==12.0.1.140")
    variables = with_path(driver(), old)
    assert (errors(doctor(tensorflow, **variables)), gpus_listed(tensorflow, **variables)) == (
        [],
        1,
    )
    assert assert_agrees_with_maps(tensorflow, "tensorflow", COUNT, **variables) > 10


def test_an_old_cudnn_on_the_path(tensorflow, driver, tmp_path):
    old = loose_libraries(tmp_path / "old", "nvidia-cudnn-cu12==9.0.0.312")
    variables = with_path(driver(), old)
    assert really(tensorflow, CUDNN, **variables).stdout.split() == ["1", "90000"]
    result = doctor(tensorflow, **variables)
    assert errors(result) == ["library-conflict"]
    assert "cuDNN 9.0.0" in result.first["summary"]


def test_an_old_nvjitlink_on_the_path(tensorflow, driver, tmp_path):
    old = loose_libraries(tmp_path / "old", "nvidia-nvjitlink-cu12==12.1.105")
    variables = with_path(driver(), old)
    assert gpus_listed(tensorflow, **variables) == 0
    result = doctor(tensorflow, **variables)
    assert (errors(result), "nvJitLink" in result.first["summary"]) == (["library-conflict"], True)


def test_the_cpu_wheel_over_the_gpu_wheel_and_then_removed(tensorflow, driver):
    add(tensorflow, f"tensorflow-cpu=={RELEASE}")
    assert gpus_listed(tensorflow, **driver()) == 0
    assert errors(doctor(tensorflow, **driver())) == ["package-conflict"]

    remove(tensorflow, "tensorflow-cpu")
    assert "no attribute 'config'" in really(tensorflow, COUNT).stderr
    result = doctor(tensorflow, **driver())
    assert (result.status, "has lost" in result.first["summary"]) == (1, True)
    carry_out(result.first)
    assert (errors(doctor(tensorflow, **driver())), gpus_listed(tensorflow, **driver())) == ([], 1)


def test_an_old_protobuf(tensorflow, driver):
    add(tensorflow, "protobuf==4.25.3")
    assert "runtime_version" in really(tensorflow, COUNT).stderr
    result = doctor(tensorflow, **driver())
    assert (result.status, "protobuf" in result.first["summary"]) == (1, True)
    carry_out(result.first)
    assert gpus_listed(tensorflow, **driver()) == 1
