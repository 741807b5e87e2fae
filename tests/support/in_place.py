"""Changes to real environments, as a user makes them and takes them back."""

import platform
import subprocess
import sys
from contextlib import contextmanager
from importlib.metadata import distributions

import pytest
from packaging.utils import canonicalize_name

from support.changes import differences, picture
from support.command import gpuready

needs_these_wheels = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64")
    or sys.version_info[:2] not in ((3, 11), (3, 12)),
    reason="these releases have wheels for Linux on x86-64, with Python 3.11 and 3.12",
)

T4 = ("--gpu", "T4", "--driver", "535.183.01")
T4_ON_CUDA_13 = ("--gpu", "T4", "--driver", "580.95.05")
TORCH = ("torch==2.5.1", "torchvision==0.20.1", "numpy")
NMS = "import torch, torchvision; torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5)"
ORT, ORT_GPU = "onnxruntime==1.26.0", "onnxruntime-gpu==1.26.0"
# With no GPU the session falls back on the CPU in any case. Its log tells how far it came.
CUDA_SESSION = """import onnxruntime, onnxruntime.datasets
assert "CUDAExecutionProvider" in onnxruntime.get_available_providers(), "no CUDA provider"
model = onnxruntime.datasets.get_example("mul_1.onnx")
onnxruntime.InferenceSession(model, providers=["CUDAExecutionProvider"])"""


def plainly(folder, code, **variables):
    """With no variables but these, and leaving no bytecode."""
    env = {name: str(value) for name, value in variables.items()}
    command = [folder / "bin/python", "-B", "-c", code]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)


def assert_fails(folder, code, message, **variables):
    done = plainly(folder, code, **variables)
    assert done.returncode != 0
    assert message in done.stdout + done.stderr


def assert_works(folder, code, **variables):
    done = plainly(folder, code, **variables)
    assert done.returncode == 0, done.stderr
    assert "cannot open shared object" not in done.stderr


def change(folder, *arguments, status=0, **variables):
    """Gives what the user reads."""
    result = gpuready(*arguments, "--python", folder, "--yes", **variables)
    print("$ gpuready", *arguments, f"\n{result.err}{result.out}")  # noqa: T201
    assert result.status == status
    return result.err + result.out


@contextmanager
def undone(folder, **variables):
    """Afterwards, one `undo` has to restore every byte."""
    before = picture(folder)
    yield
    change(folder, "undo", **variables)
    assert differences(folder, before) == []


@contextmanager
def untouched(folder):
    before = picture(folder)
    yield
    assert differences(folder, before) == []


def versions(folder):
    sites = [str(site) for site in folder.glob("**/python3*/*-packages")]
    return {canonicalize_name(each.name): each.version for each in distributions(path=sites)}


def changed(before, folder):
    """The version of each package that differs from `before`; None where it is gone."""
    now = versions(folder)
    return {name: now.get(name) for name, _ in now.items() ^ before.items()}


def identities(folder):
    """A hardlink from uv's cache has the same inode again, so the folders' inodes count too."""
    return {path: path.lstat().st_ino for path in folder.rglob("*")}
