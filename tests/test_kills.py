"""The real install and undo, killed with their process group. Undo must restore every byte.

GPUREADY_TEST_KILLS sets the number of kills. They go to boundaries first, and to every one of them
if there are enough; the rest, and at least a third, fall at random moments.
"""

import itertools
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from support.breakages import make_env, uv
from support.changes import differences, picture
from support.command import CLOSED, environment, gpuready
from support.index import make_wheel

from gpuready._journal.state import interrupted

KILLS = os.environ.get("GPUREADY_TEST_KILLS")
SEED = os.environ.get("GPUREADY_TEST_SEED", "1")
OFFLINE = {"PIP_INDEX_URL": CLOSED, "UV_DEFAULT_INDEX": CLOSED, "PATH": ""}
UPGRADE = ("torch==2.9.1", "--gpu", "none", "--keep")
# Counts from the first write to the journal, and kills at that boundary or a moment after it.
KILLER = """
import atexit, os, signal, sys, threading
from support.changes import changes_disk
from gpuready._cli.main import main

boundary, delay, seen = int(sys.argv.pop(1)), float(sys.argv.pop(1)), 0
renames = []

def kill():
    os.killpg(0, signal.SIGKILL)

def hook(event, arguments):
    global seen
    if changes_disk(event, arguments) and (seen or ".gpuready" in str(arguments[0])):
        seen += 1
        if event == "os.rename":
            renames.append(seen)
        if seen == boundary:
            threading.Timer(delay, kill).start() if delay else kill()

atexit.register(lambda: print("boundaries:", seen, *renames, file=sys.stderr))
sys.setswitchinterval(1e-5)
sys.addaudithook(hook)
main()
"""


class Victim:
    """One command, which is first run to its end to learn its length."""

    def __init__(self, arguments, variables):
        self._arguments = [str(each) for each in arguments]
        paths = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        self._env = environment(**variables, PYTHONPATH=os.pathsep.join(paths))
        started = time.monotonic()
        self.status, self.said = self._run(0, 0, None)
        self._seconds = time.monotonic() - started
        numbers = re.search(r"boundaries: ([\d ]+)", self.said)[1].split()
        self.boundaries, *self._renames = map(int, numbers)

    def moments(self, count, chance):
        """Each is a boundary, a delay after it, and a time from the start."""
        every = range(1, self.boundaries + 1)
        # Most boundaries are those of clearing up, and it is the renames that tear an environment.
        renames = chance.sample(self._renames, min(len(self._renames), count // 2))
        exact = list(dict.fromkeys([*renames, *chance.sample(every, len(every))]))
        yield from ((boundary, 0, None) for boundary in exact[: count * 2 // 3])
        for turn in itertools.count():
            if turn % 3 == 2:
                yield 0, 0, chance.uniform(0, self._seconds)
            else:
                near = every if turn % 3 else self._renames
                yield chance.choice(near), 10 ** chance.uniform(-5, -1.5), None

    def killed(self, moment):
        return self._run(*moment)[0] == -signal.SIGKILL

    def _run(self, boundary, delay, timeout):
        process = subprocess.Popen(
            [sys.executable, "-c", KILLER, str(boundary), str(delay), *self._arguments],
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout or 900)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        said = process.communicate()[0]
        assert "Traceback" not in said, said
        return process.returncode, said


def copy(source, destination):
    """Hardlinks, which is safe since gpuready writes to no file in place."""
    shutil.rmtree(destination, ignore_errors=True)
    subprocess.run(["cp", "-al", source, destination], check=True)


def endure(env, arguments, variables, kills, stop_index=lambda: None):
    """Half of the kills in the install, half in its undo. Gives what they left behind."""
    chance, left = random.Random(SEED), Counter()
    undoing = ("undo", "--python", env, "--yes", "--json")
    before, visible = picture(env), picture(env, journal=False)
    install = Victim(("install", *arguments, "--python", env, "--yes"), variables)
    assert (env / ".gpuready/changes/0001").is_dir(), install.said
    after = picture(env, journal=False).keys()
    copy(env, finished := env.with_name("finished"))
    undo = Victim(undoing, OFFLINE)
    assert (undo.status, differences(env, before)) == (0, []), undo.said

    for name, victim in (("install", install), ("undo", undo)):
        wanted = left.total() + kills // 2
        if victim is undo:
            stop_index()
        for moment in victim.moments(kills // 2, chance):
            if victim is undo:
                copy(finished, env)
            killed = victim.killed(moment)
            found, now = interrupted(env), picture(env, journal=False)
            whole = now == visible or now.keys() == after
            assert found.cause == "interrupted" if found else whole, (name, moment, found)
            result = gpuready(*undoing, **OFFLINE)
            assert (result.status, differences(env, before)) == (0, []), (name, moment, result)
            left[name, "whole" if whole else "torn"] += killed
            if left.total() == wanted:
                break
    print(f"{install.boundaries} and {undo.boundaries} boundaries; kills left {dict(left)}")  # noqa: T201
    return left


def stand_in(folder, version, files):
    script = {f"torch-{version}.data/scripts/torchrun": f"#!python\nprint({version!r})\n"}
    files = {"torch/__init__.py": f"v = {version!r}", "torch/version.py": "cuda = None\n", **files}
    return make_wheel(folder, "torch", version, files | script, [f"helper=={version[:3]}"])


@pytest.fixture
def small(tmp_path, index):
    """An environment with the old wheels. All are on the index."""
    old = [
        stand_in(tmp_path, "2.5.1", {"torch/ops": "a file", "torch/old/gone.py": ""}),
        make_wheel(tmp_path, "helper", "2.5", {"helper.py": "old = 1", "shared/old.txt": "old"}),
        make_wheel(tmp_path, "numpy", "2.0", {"shared/stays.txt": "stays"}),
    ]
    new = [
        stand_in(tmp_path, "2.9.1+cpu", {"torch/ops/add.py": "", "torch/old": "a file"}),
        make_wheel(tmp_path, "helper", "2.9", {"helper.py": "new = 22", "shared/new.txt": "new"}),
        make_wheel(tmp_path, "pip", "2.0", {}),
    ]
    for wheel in (*old, *new):
        page = "/vendor/cpu" if "+cpu" in wheel.name else "/simple"
        index.publish(f"{page}/{wheel.name.partition('-')[0]}/", wheel)
    env = make_env(tmp_path / "my env")
    uv("pip", "install", "-p", env, "--no-index", "--no-cache", "--compile-bytecode", *old)
    return env


def test_an_upgrade_of_small_wheels(small, index, only_loopback):
    kills = int(KILLS or 8)
    left = endure(small, UPGRADE, only_loopback, kills, index.close)
    assert left.total() == kills // 2 * 2
    assert left["install", "torn"] + left["undo", "torn"]


def test_what_uv_did_afterwards_is_not_lost(small, only_loopback, tmp_path):
    gpuready("install", *UPGRADE, "--python", small, "--yes", **only_loopback)
    later = make_wheel(tmp_path, "helper", "3.0", {"helper.py": "later = 333"})
    uv("pip", "install", "-p", small, "--no-index", "--no-cache", later)
    now = picture(small)
    result = gpuready("undo", "--python", small, "--yes", "--json")
    assert (result.status, result.causes, differences(small, now)) == (1, ["changed-since"], [])
    assert result.first["summary"].endswith("later changes to helper")


def test_an_environment_that_install_made_is_removed(small, only_loopback, tmp_path):
    python = "{}.{}".format(*sys.version_info)
    where = ("--env", tmp_path / "made", "--yes")
    gpuready("install", *UPGRADE, "--python-version", python, *where, **only_loopback)
    result = gpuready("undo", *where, "--delete", "--json")
    assert (result.json["removed"], (tmp_path / "made").exists()) == (True, False)


@pytest.mark.large
def test_a_real_upgrade_of_paddle(env):
    make_env(env, "--compile-bytecode", "paddlepaddle==2.6.2", "setuptools")
    left = endure(env, ("paddle==3.3.1", "--gpu", "none"), {}, int(KILLS or 16))
    assert min(left["install", "torn"], left["undo", "torn"]) > 0
