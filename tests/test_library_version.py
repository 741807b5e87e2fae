import platform
import random
import re
import shutil
import subprocess
import sys
from base64 import urlsafe_b64encode
from hashlib import sha256

import pytest
from support.compiler import compile_library
from uv import find_uv_bin

from gpuready._catalog.loading import nvidia_libraries
from gpuready._installed.library_version import library_version
from gpuready._system.watched import Watched

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="reads x86-64 ELF files"
)

PART = "nvidia/cudnn/lib/libcudnn_heuristic.so.9"
STORES = "int {}(int *v) {{ if (!v) return 4; *v = {}; return 0; }}"


def version(path, key):
    return library_version(str(path), key, Watched())


def build(path, code):
    path.parent.mkdir(parents=True, exist_ok=True)
    source = path.with_name("source.c")
    source.write_text(code)
    return compile_library(path, source)


@pytest.fixture(scope="module")
def silent(tmp_path_factory):
    """A library that holds no version."""
    return build(tmp_path_factory.mktemp("silent") / "lib.so", "int answer(void) { return 42; }")


def install(root, wheel, content):
    (root / PART).parent.mkdir(parents=True, exist_ok=True)
    (root / PART).write_bytes(content)
    digest = urlsafe_b64encode(sha256(content).digest()).decode().rstrip("=")
    (root / f"{wheel}.dist-info").mkdir()
    (root / f"{wheel}.dist-info/RECORD").write_text(f"{PART},sha256={digest},{len(content)}\n")
    return root / PART


@pytest.mark.parametrize(
    ("key", "code", "expected"),
    [
        ("nccl", STORES.format("ncclGetVersion", 22105), "2.21.5"),
        ("nccl", STORES.format("ncclGetVersion", 2708), "2.7.8"),
        ("cusparse", STORES.format("cusparseGetVersion", 12510), "12.5.10"),
        ("cudnn", "long cudnnGetVersion(void) { return 8907; }", "8.9.7"),
        ("cudnn", "long cudnnGetVersion(void) { return 91002; }", "9.10.2"),
        ("cudnn", "long cudnnOpsVersionCheck(void) { return 65534; }", None),
        ("cublas", "long cublasLtGetVersion(void) { return 111003; }", "11.10.3"),
        ("nvrtc", "void nvrtcVersion(int *a, int *b) { *a = 12; *b = 4; }", "12.4"),
        ("nvjitlink", "void __nvJitLinkCreate_12_0() {} void __nvJitLinkCreate_12_1() {}", "12.1"),
    ],
)
def test_a_lone_file_tells_its_release(tmp_path, key, code, expected):
    assert version(build(tmp_path / "lone.so", code), key) == expected


@pytest.mark.parametrize(
    ("key", "name", "expected"),
    [
        ("cublas", "libcublas.so.12.4.5.8", "12.4.5"),
        ("cudnn", "libcudnn_ops_infer.so.8.9.7", "8.9.7"),
        ("cudart", "libcudart.so.11.8.89", "11.8"),
        ("nvrtc", "libnvrtc-builtins.so.12.4", "12.4"),
        ("nvrtc", "libnvrtc.so.11.2", None),  # the SONAME of 11.2 to 11.8
        ("cupti", "libcupti.so.2025.1.1", None),
    ],
)
def test_the_name_behind_a_link_tells_its_release(tmp_path, silent, key, name, expected):
    (tmp_path / "link.so").symlink_to(shutil.copy(silent, tmp_path / name))
    assert version(tmp_path / "link.so", key) == expected


def test_a_wheel_speaks_only_for_the_file_that_it_installed(tmp_path, silent):
    first = silent.read_bytes()
    part = install(tmp_path, "nvidia_cudnn_cu12-9.1.0.70", first + b"a")
    assert version(part, "cudnn") == "9.1.0"
    install(tmp_path, "nvidia_cudnn_cu11-9.5.1.17", first + b"b")
    assert version(part, "cudnn") == "9.5.1"
    part.write_bytes(first + b"c")
    assert version(part, "cudnn") is None


def test_a_bad_file_has_no_release(tmp_path, silent):
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text("INPUT(libcudnn.so.9)")
    (tmp_path / "cut").write_bytes(silent.read_bytes()[:200])
    (tmp_path / "loop").symlink_to("loop")
    for name in ("empty", "text", "cut", "loop", "absent", "."):
        assert {version(tmp_path / name, key) for key in nvidia_libraries()} == {None}


def test_damage_gives_a_release_or_none(tmp_path):
    library = build(tmp_path / "libnccl.so.2", STORES.format("ncclGetVersion", 22105))
    whole, chance = library.read_bytes(), random.Random(0)
    for _ in range(300):
        damaged = bytearray(whole)
        for _ in range(8):
            damaged[chance.randrange(len(whole))] = chance.randrange(256)
        library.write_bytes(damaged)
        assert re.fullmatch(r"None|\d+\.\d+\.\d+", str(version(library, "nccl")))


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("libcublasLt.so.12", "cublas"),
        ("libcudnn_engines_precompiled.so.9.1.0", "cudnn"),
        ("libcusparse.so.12", "cusparse"),
        ("libcusparseLt-294d6944.so.0", "cusparselt"),
        ("libcudart.41118559.so.12", "cudart"),
        ("libnvrtc-builtins.so.12.4", "nvrtc"),
        ("libcuda.so.1", None),
    ],
)
def test_a_file_belongs_to_one_library_at_most(name, key):
    keys = [each for each, library in nvidia_libraries().items() if re.match(library.files, name)]
    assert keys == ([key] if key else [])


@pytest.mark.network
@pytest.mark.parametrize(
    "wheel", ["nvidia-cuda-runtime-cu11==11.7.99", "nvidia-cuda-runtime-cu12==12.4.127"]
)
def test_a_real_runtime_tells_its_release_away_from_its_wheel(tmp_path, wheel):
    command = [find_uv_bin(), "pip", "install", "--python", sys.executable, "--no-deps", wheel]
    subprocess.run([*command, "--target", tmp_path / "wheel"], check=True)
    (library,) = tmp_path.glob("wheel/nvidia/cuda_runtime/lib/libcudart.so.*")
    assert version(shutil.copy(library, tmp_path), "cudart") == wheel.split("==")[1][:4]
