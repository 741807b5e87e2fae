"""`install` into existing environments of each kind, with real wheels."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.breakages import add, make_env, site_packages
from support.command import gpuready
from support.in_place import (
    CUDA_SESSION,
    NMS,
    ORT,
    ORT_GPU,
    T4,
    T4_ON_CUDA_13,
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

from gpuready._apply.installers import install_conda_packages

pytestmark = [needs_these_wheels, pytest.mark.network]

PYTHON = "{}.{}".format(*sys.version_info)
IMPORT = "import onnxruntime"


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def debian(env):
    """A private copy of Debian's interpreter, which finds its prefix from where it lies."""
    library = Path(f"/usr/lib/python{PYTHON}")
    if not (Path("/etc/debian_version").exists() and (library / "os.py").exists()):
        pytest.skip(f"needs Debian's Python {PYTHON}")
    shutil.copytree(library, env / "lib" / library.name, ignore_dangling_symlinks=True)
    (env / "bin").mkdir()
    shutil.copy(f"/usr/bin/{library.name}", env / "bin/python")
    (env / "local/lib" / library.name / "dist-packages").mkdir(parents=True)
    (env / "lib" / library.name / "EXTERNALLY-MANAGED").unlink(missing_ok=True)
    code = "import sysconfig; print(sysconfig.get_path('purelib'))"
    assert run(env / "bin/python", "-B", "-c", code).startswith(str(env))
    return env


def conda_files(folder):
    records = (json.loads(file.read_text()) for file in folder.glob("conda-meta/*.json"))
    paths = (folder / name for record in records for name in record["files"])
    return {path: path.lstat().st_ino for path in paths if os.path.lexists(path)}


def test_a_version_that_works_is_kept(env):
    make_env(env, ORT)
    with untouched(env):
        assert "Nothing had to change" in change(env, "install", "onnxruntime")


@pytest.mark.large
def test_a_gpu_build_that_works_is_kept(env):
    make_env(env, *TORCH)
    with untouched(env):
        text = change(env, "install", "torch", "torchvision", *T4_ON_CUDA_13)
    assert "Nothing had to change" in text


@pytest.mark.large
def test_an_upgrade_moves_the_companion_and_drops_the_orphans(env):
    make_env(env, *TORCH)
    with undone(env):
        change(env, "install", "torch==2.16.0", *T4_ON_CUDA_13)
        now = versions(env)
        assert (now["torch"], now["torchvision"]) == ("2.16.0", "0.29.2")
        assert [name for name in now if name.endswith("-cu12")] == []
        assert_works(env, f"{NMS}; assert torch.backends.cudnn.version() > 90100")


@pytest.mark.large
def test_a_second_framework_leaves_the_first_alone(env, driver):
    make_env(env, *TORCH)
    before = versions(env)
    with undone(env):
        change(env, "install", "onnxruntime", *T4)
        assert not changed(before, env).keys() & before.keys()
        assert_works(env, f"{NMS}\n{CUDA_SESSION}", **driver())
        assert_works(env, f"{CUDA_SESSION}\n{NMS}", **driver())


@pytest.mark.large
def test_a_login_node_does_not_trade_a_gpu_build_for_a_cpu_build(env):
    make_env(env, ORT_GPU)
    result = gpuready("install", "onnxruntime==1.32.0", "--python", env, "--yes")
    assert ("onnxruntime" not in versions(env), "--gpu" in result.out) == (True, True), result.out


def test_a_venv_that_pip_manages(env):
    run(sys.executable, "-m", "venv", env)
    pip = (env / "bin/python", "-B", "-m", "pip")
    run(*pip, "install", ORT)
    before = versions(env)
    with undone(env):
        change(env, "install", "onnxruntime==1.32.0")
        assert changed(before, env) == {"onnxruntime": "1.32.0"}
        assert_works(env, f"{IMPORT}; assert onnxruntime.__version__ == '1.32.0'")
        run(*pip, "check")


def test_a_venv_without_pip(env):
    make_env(env)
    assert_fails(env, IMPORT, "No module named")
    with undone(env):
        change(env, "install", ORT)
        assert_works(env, IMPORT)
        assert "pip" not in versions(env)
        script = run("env", "PYTHONDONTWRITEBYTECODE=1", env / "bin/numpy-config", "--version")
        assert script.strip() == versions(env)["numpy"]


def test_a_venv_that_sees_the_systems_packages(debian, tmp_path):
    add(debian / "bin/python", ORT)
    venv = tmp_path / "venv"
    run(debian / "bin/python", "-m", "venv", "--without-pip", "--system-site-packages", venv)
    with untouched(debian):
        with untouched(venv):
            assert "Nothing had to change" in change(venv, "install", "onnxruntime")
        with undone(venv):
            change(venv, "install", "onnxruntime==1.32.0")
            assert versions(venv) == {"onnxruntime": "1.32.0"}
            assert_works(venv, f"{IMPORT}; assert onnxruntime.__version__ == '1.32.0'")


def test_condas_own_files_stay_as_they_are(env):
    install_conda_packages(env, [f"python={PYTHON}", "numpy<2"], os.environ, progress=False)
    before = conda_files(env)
    with undone(env):
        change(env, "install", ORT)
        assert conda_files(env) == before
        assert_works(env, f"{IMPORT}, numpy; assert numpy.__version__ < '2'")


def test_a_framework_that_is_condas_is_not_replaced(env):
    specs = [f"python={PYTHON}", "onnxruntime * *cpu"]
    install_conda_packages(env, specs, os.environ, progress=False)
    with untouched(env):
        assert "Nothing had to change" in change(env, "install", "onnxruntime")
        text = change(env, "install", "onnxruntime", *T4, status=1)
    assert "--env" in text
    assert "conda" in text.replace(str(env), "")


def test_a_notebooks_system_python(debian):
    add(debian / "bin/python", ORT)
    numpy = identities(debian / f"local/lib/python{PYTHON}/dist-packages/numpy")
    before = versions(debian)
    colab = {"COLAB_RELEASE_TAG": "x", "PATH": f"{debian}/bin:{os.environ['PATH']}"}
    with undone(debian):
        result = gpuready("install", "onnxruntime==1.32.0", "--cpu", "--yes", cwd=debian, **colab)
        assert (result.status, changed(before, debian)) == (0, {"onnxruntime": "1.32.0"}), (
            result.out
        )
        assert identities(debian / f"local/lib/python{PYTHON}/dist-packages/numpy") == numpy
        assert_works(debian, IMPORT)


def test_an_externally_managed_python_gets_an_offer_that_works(debian, tmp_path):
    (debian / f"lib/python{PYTHON}/EXTERNALLY-MANAGED").write_text("[externally-managed]\n")
    with untouched(debian):
        text = change(debian, "install", ORT, status=2)
    offer = shlex.split(re.search(r"^ +gpuready (.*)", text, re.MULTILINE)[1])
    assert gpuready(*offer, "--yes", cwd=tmp_path).status == 0
    assert (site_packages(tmp_path / ".venv") / "onnxruntime").is_dir()
    assert versions(debian) == {}
