"""The doctor on real PyTorch wheels, held against what PyTorch then really does."""

import os
import platform
import shutil
import subprocess
import sys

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
    site_packages,
    with_path,
)
from support.command import gpuready

from gpuready._installed.library_version import library_version
from gpuready._system.watched import Watched

pytestmark = [
    pytest.mark.large,
    pytest.mark.skipif(
        (sys.platform, platform.machine()) != ("linux", "x86_64") or sys.version_info >= (3, 13),
        reason="these releases have wheels for Linux on x86-64, up to Python 3.12",
    ),
]

OLDER = ("torch==2.5.1", "torchvision==0.20.1", "torchaudio==2.5.1", "numpy")
NEWER = ("torch==2.16.0", "numpy")
NEW_DRIVER = {"driver": "595.71.05", "cuda": 13020}
OLD_NCCL = "nvidia-nccl-cu12==2.16.5"
IMPORT = "import torch"
INIT = "import torch; torch.cuda.init()"
CUDNN = "import torch; print(torch.backends.cudnn.version())"
NMS = "import torch, torchvision; torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5)"
# With no GPU to compute on, these calls make each library open what a computation would.
OPEN_CUDNN = """
import ctypes, torch
cudnn, out = ctypes.CDLL("libcudnn.so.9"), ctypes.byref(ctypes.c_void_p())
for part in ("Tensor", "Convolution", "RNN"):
    assert getattr(cudnn, f"cudnnCreate{part}Descriptor")(out) == 0
graph, loader = ctypes.CDLL("libcudnn_graph.so.9"), "_ZN5cudnn5graph13LibraryLoader"
instance = getattr(graph, loader + "11getInstanceEv", lambda: None)
instance.restype = ctypes.c_void_p
# Its status says nothing here: one of the newer engines needs more of a driver than the mock is.
getattr(graph, loader + "13loadLibrariesEv")(ctypes.c_void_p(instance()))
"""
OPEN_NVRTC = """
import ctypes, torch
folder, name = torch.__path__[0] + "/lib/", "libnvrtc.so." + torch.version.cuda[:2]
open_library = ctypes.CDLL(folder + "libtorch_cpu.so")._ZN2at14DynamicLibraryC1EPKcS2_b
open_library(ctypes.create_string_buffer(64), name.encode(), None, True)
nvrtc, program = ctypes.CDLL(name), ctypes.c_void_p()
nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"", b"empty.cu", 0, None, None)
assert nvrtc.nvrtcCompileProgram(program, 0, None) == 0
"""
OPEN_ALL = f'{OPEN_CUDNN}{OPEN_NVRTC}ctypes.CDLL(folder + "libtorch_cuda_linalg.so")'


@pytest.fixture(scope="module")
def shared(tmp_path_factory, no_real_gpu):
    root = tmp_path_factory.mktemp("torch")
    yield root
    shutil.rmtree(root)


@pytest.fixture(scope="module")
def older(shared):
    return make_env(shared / "older", *OLDER)


@pytest.fixture(scope="module")
def newer(shared):
    return make_env(shared / "newer", *NEWER)


@pytest.fixture
def loose(env):
    return lambda requirement: loose_libraries(env.with_name("loose"), requirement)


def assert_fails(folder, code, message, **variables):
    done = really(folder, code, **variables)
    assert done.returncode != 0
    assert message in done.stderr


def only_error(folder, cause, word, **variables):
    result = doctor(folder, **variables)
    assert (result.status, errors(result)) == (1, [cause])
    assert word in result.first["summary"]
    return result.first


def assert_repairs(finding, folder, code, **variables):
    variables = carry_out(finding, **variables)
    assert errors(doctor(folder, **variables)) == []
    done = really(folder, code, **variables)
    assert done.returncode == 0, done.stderr


def test_healthy_environments_get_no_error(older, newer, driver):
    for folder, variables in ((older, driver()), (newer, driver(**NEW_DRIVER))):
        for result in (doctor(folder), doctor(folder, **variables)):
            assert (result.status, errors(result)) == (0, [])


def test_what_install_makes_gets_no_error(env, driver):
    described = ("--gpu", "Tesla T4", "--driver", "595.71.05")
    result = gpuready("install", "torch==2.16.0", *described, "--env", env, "--yes", "--json")
    assert result.status == 0, result.out
    assert errors(doctor(env, **driver(**NEW_DRIVER))) == []


def test_lookups_are_what_the_process_maps(older, newer, driver):
    code = f"import torchvision, torchaudio\n{OPEN_ALL}"
    assert assert_agrees_with_maps(older, "torch", code, **driver()) > 30
    # NVRTC 13 calls into any driver that it finds, and crashes on the mock.
    assert assert_agrees_with_maps(newer, "torch", OPEN_ALL) > 30


@pytest.mark.parametrize("requirements", [OLDER, NEWER])
def test_wheels_in_another_folder_are_preloaded(env, driver, requirements):
    apart = env.with_name("apart")
    packages = site_packages(make_env(env, *requirements))
    apart.mkdir()
    for each in packages.glob("nvidia*"):
        each.rename(apart / each.name)
    variables = {**driver(**NEW_DRIVER), "PYTHONPATH": apart}
    assert errors(doctor(env, **variables)) == []
    assert assert_agrees_with_maps(env, "torch", CUDNN, **variables) > 20


def test_healthy_extensions_get_no_error(env, driver):
    make_env(env, *OLDER, "xformers==0.0.28.post3", "bitsandbytes==0.45.0", "torchcodec==0.1.1")
    assert errors(doctor(env, **driver())) == []
    assert assert_agrees_with_maps(env, "torch", "import xformers", **driver()) > 20


def test_an_old_nccl_on_the_path_is_harmless(older, driver, loose):
    variables = with_path(driver(), loose(OLD_NCCL))
    assert errors(doctor(older, **variables)) == []
    assert assert_agrees_with_maps(older, "torch", IMPORT, **variables) > 20


def test_a_whole_newer_cudnn_on_the_path_is_harmless(older, newer, driver):
    variables = with_path(driver(), site_packages(newer) / "nvidia/cudnn/lib")
    assert really(older, CUDNN, **variables).stdout.strip() == "92801"
    assert errors(doctor(older, **variables)) == []


def test_an_old_nvjitlink_on_the_path(older, driver, loose, tmp_path):
    variables = with_path(driver(), loose("nvidia-nvjitlink-cu12==12.1.105"))
    assert_fails(older, IMPORT, "undefined symbol: __nvJitLinkComplete_12_4", **variables)
    finding = only_error(older, "library-conflict", "nvJitLink", **variables)
    assert_same_from_snapshot(older, tmp_path, **variables)
    assert_repairs(finding, older, IMPORT, **variables)


def test_an_old_cudnn_on_the_path(older, driver, loose):
    variables = with_path(driver(), loose("nvidia-cudnn-cu12==9.0.0.312"))
    assert_fails(older, CUDNN, "cuDNN version incompatibility", **variables)
    assert assert_agrees_with_maps(older, "torch", OPEN_CUDNN, **variables) > 20
    finding = only_error(older, "library-conflict", "9.0.0", **variables)
    assert_repairs(finding, older, CUDNN, **variables)


def test_old_engines_on_the_path_under_a_newer_cudnn(older, newer, driver):
    variables = with_path(driver(**NEW_DRIVER), site_packages(older) / "nvidia/cudnn/lib")
    assert really(newer, CUDNN, **variables).stdout.strip() == "92801"
    assert_fails(newer, OPEN_CUDNN, "Cannot load symbol cudnn", **variables)
    finding = only_error(newer, "library-conflict", "9.1.0", **variables)
    assert_repairs(finding, newer, OPEN_CUDNN, **variables)


def test_an_old_nccl_preloaded(older, driver, loose):
    variables = {**driver(), "LD_PRELOAD": loose(OLD_NCCL) / "libnccl.so.2"}
    assert_fails(older, IMPORT, "undefined symbol: ncclCommRegister", **variables)
    finding = only_error(older, "library-conflict", "NCCL", **variables)
    assert_repairs(finding, older, IMPORT, **variables)


@pytest.mark.parametrize(
    ("intruder", "code", "message", "cause", "word"),
    [
        (OLD_NCCL, IMPORT, "undefined symbol: ncclCommRegister", "library-conflict", "NCCL"),
        ("nvidia-cudnn-cu12==9.0.0.312", CUDNN, "incompatibility", "library-conflict", "9.0.0"),
        ("torchvision==0.21.0", "import torchvision", "nms does not", "abi-mismatch", "0.21.0"),
        ("torchvision==0.19.1", NMS, "dets must be a CUDA tensor", "abi-mismatch", "0.19.1"),
        ("torchaudio==2.8.0", "import torchaudio", "undefined symbol", "abi-mismatch", "2.8.0"),
    ],
)
def test_a_package_installed_over_its_pin(env, driver, intruder, code, message, cause, word):
    add(make_env(env, *OLDER), "--no-deps", intruder)
    assert_fails(env, code, message, **driver())
    assert_repairs(only_error(env, cause, word, **driver()), env, code, **driver())


@pytest.mark.parametrize(
    ("wheel", "code", "message", "word"),
    [
        ("nvidia-cuda-nvrtc-cu12", OPEN_NVRTC, "libnvrtc.so.12: cannot open", "NVRTC"),
        ("nvidia-cudnn-cu12", IMPORT, "libcudnn.so.9: cannot open", "cuDNN"),
    ],
    ids=["nvrtc", "cudnn"],
)
def test_a_wheel_removed(env, driver, wheel, code, message, word):
    remove(make_env(env, *OLDER), wheel)
    assert_fails(env, code, message, **driver())
    assert_repairs(only_error(env, "library-missing", word, **driver()), env, code, **driver())


def test_an_nccl_for_another_cuda_overwrites_the_right_one(env, driver):
    add(make_env(env, *NEWER), OLD_NCCL)
    variables = driver(**NEW_DRIVER)
    assert_fails(env, IMPORT, "undefined symbol: nccl", **variables)
    finding = only_error(env, "package-conflict", "overwrite", **variables)
    assert_repairs(finding, env, IMPORT, **variables)


def test_torchaudio_for_another_minor_cuda(env, driver):
    add(make_env(env, *NEWER), "torchaudio==2.11.0")
    variables, code = driver(**NEW_DRIVER), "import torchaudio"
    assert_fails(env, code, "compiled with different CUDA versions", **variables)
    assert_repairs(only_error(env, "abi-mismatch", "13.0", **variables), env, code, **variables)


def test_numpy_2_under_an_older_release(env, driver):
    make_env(env, "torch==2.2.2", "numpy>=2")
    code = "import torch; torch.ones(1).numpy(); torch.backends.cudnn.version()"
    assert_fails(env, code, "Numpy is not available")
    assert_repairs(only_error(env, "abi-mismatch", "NumPy", **driver()), env, code, **driver())
    assert assert_agrees_with_maps(env, "torch", code, **driver()) > 20


def test_a_stub_in_place_of_the_driver(older, driver, tmp_path):
    variables = driver(libcuda=34)
    (tmp_path / "stubs").mkdir()
    shutil.copy(variables["LD_LIBRARY_PATH"] / "libcuda.so.1", tmp_path / "stubs")
    variables = with_path(variables, tmp_path / "stubs")
    assert_fails(older, INIT, "Error 34", **variables)
    only_error(older, "driver-stub", "stub", **variables)


def test_a_driver_that_is_too_old(newer, driver):
    assert_fails(newer, INIT, "driver on your system is too old", **driver())
    only_error(newer, "driver-too-old", "580", **driver())


def test_kernels_that_do_not_fit(older, newer, driver):
    flags = "import torch; print(torch._C._cuda_getArchFlags())"
    for folder, gpu, lacking in (
        (older, "NVIDIA GeForce RTX 5090=12.0", ("sm_12", "compute_")),
        (newer, "NVIDIA GeForce GTX 1080 Ti=6.1", ("sm_6", "compute_6")),
    ):
        built = really(folder, flags).stdout.split()
        assert built
        assert not any(name.startswith(lacking) for name in built)
        only_error(folder, "arch-unsupported", "kernels", **driver(gpu, **NEW_DRIVER))


@pytest.mark.parametrize(
    ("key", "pattern", "function"),
    [
        ("cublas", "libcublas*.so.*", "cublasGetProperty"),
        ("cudnn", "libcudnn*.so.*", "cudnnGetProperty"),
        ("cufft", "libcufft.so.*", "cufftGetProperty"),
        ("cusolver", "libcusolver.so.*", "cusolverGetProperty"),
        ("cusparse", "libcusparse.so.*", "cusparseGetProperty"),
    ],
)
def test_versions_are_what_the_libraries_return(older, newer, key, pattern, function):
    ask = (
        "import ctypes, sys\n"
        "value = ctypes.c_int()\n"
        "for part in range(3):\n"
        f"    ctypes.CDLL(sys.argv[1]).{function}(part, ctypes.byref(value))\n"
        "    print(value.value)"
    )
    for folder in (older, newer):
        files = sorted(site_packages(folder).glob(f"nvidia/*/lib/{pattern}"))
        said = subprocess.check_output([sys.executable, "-c", ask, files[0]], text=True).split()
        read = {library_version(os.fspath(file), key, Watched()) for file in files}
        assert read == {".".join(said)}
