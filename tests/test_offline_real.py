"""Real packages, downloaded with one empty cache and installed with another and no network."""

import json
import shutil
import subprocess
import sys

import pytest
from support.command import environment, gpuready

pytestmark = pytest.mark.network
NO_NETWORK = ["unshare", "--map-root-user", "--net"]


def caches(folder):
    return {"XDG_CACHE_HOME": folder, "UV_CACHE_DIR": folder / "uv", "RATTLER_CACHE_DIR": folder}


def test_a_machine_with_only_some_python_gets_gpuready_another_python_and_onnx_runtime(env):
    if not shutil.which("unshare") or subprocess.run([*NO_NETWORK, "true"]).returncode:
        pytest.skip("needs a network namespace")
    root = env.parent
    python = "3.12" if sys.version_info[:2] == (3, 13) else "3.13"
    arguments = ("onnxruntime", "--gpu", "none", "--python-version", python, "-o", root / "out")
    result = gpuready("download", *arguments, "--yes", "--json", **caches(root / "first"))
    assert result.status == 0, result.out
    folder = (root / "out").rename(root / "on a stick")

    def offline(*argv):
        # With no PATH, only the folder has that Python.
        variables = environment(HOME=root / "home", PATH="", **caches(root / "second"))
        command = [shutil.which("unshare"), *NO_NETWORK[1:], *argv]
        done = subprocess.run(command, cwd=root, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    offline(sys.executable, folder / "setup-gpuready.py")
    tool = root / "gpuready-tool/bin/gpuready"
    report = offline(tool, "install", "--offline", folder, "--env", env, "--yes", "--json")
    (verdict,) = json.loads(report)["verdicts"]
    assert (verdict["status"], len(verdict["checks"])) == ("cpu", 3)
    assert (env / "bin/python").resolve().is_relative_to(env.resolve() / ".gpuready/conda")
