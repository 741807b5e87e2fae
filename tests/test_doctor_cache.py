"""The survey is reused while nothing has changed, and never after."""

import os
import random
import shutil

import pytest

from gpuready._installed import survey as surveying
from gpuready._installed.cache import software_in
from gpuready._installed.site import Site
from gpuready._probe.interpreter import describe
from gpuready._system import watched

real_survey = surveying.survey


@pytest.fixture
def surveys(monkeypatch, tmp_path):
    """Counts real surveys. The toy's files are new, and would otherwise have to age first."""
    made = []
    monkeypatch.setenv("GPUREADY_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(watched, "_COARSEST_CLOCK_NS", 0)
    monkeypatch.setattr(surveying, "survey", lambda *given: made.append(1) or real_survey(*given))
    return made


def test_an_unchanged_environment_is_read_once(toy, surveys, monkeypatch):
    python = describe(toy.folder / "bin/python")
    first = software_in(python)
    monkeypatch.setenv("UNRELATED", "1")
    assert (software_in(python), len(surveys)) == (first, 1)


def test_files_that_have_just_changed_are_not_trusted(toy, surveys, monkeypatch):
    monkeypatch.setattr(watched, "_COARSEST_CLOCK_NS", 10**12)
    python = describe(toy.folder / "bin/python")
    assert (software_in(python) == software_in(python), len(surveys)) == (True, 2)


def test_a_damaged_or_unwritable_cache_only_costs_time(toy, surveys, tmp_path):
    python = describe(toy.folder / "bin/python")
    first = software_in(python)
    (file,) = (tmp_path / "cache/surveys").iterdir()
    file.write_bytes(file.read_bytes()[:200])
    assert software_in(python) == first
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").touch()
    assert (software_in(python), len(surveys)) == (first, 3)


def test_no_change_is_ever_missed(toy, surveys, tmp_path, monkeypatch):
    chance = random.Random(11)
    python = describe(toy.folder / "bin/python")
    old = toy.parts / "old-nccl/nvidia/nccl/lib/libnccl.so.2"
    loose = tmp_path / "loose"
    files = [file for file in toy.site.rglob("*") if file.is_file()]
    originals = {file: file.read_bytes() for file in files}

    def overwrite_keeping_size_and_time():
        if (file := chance.choice(files)).exists():
            before = file.stat()
            file.write_bytes(bytes(before.st_size))
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    def offer_a_copy():
        loose.mkdir(exist_ok=True)
        shutil.copy(
            old, loose / chance.choice(["libcudnn_ops.so.9", "libcudnn_cnn.so.9.1", old.name])
        )

    def restore():
        for file, data in originals.items():
            file.write_bytes(data)

    changes = [
        overwrite_keeping_size_and_time,
        offer_a_copy,
        restore,
        restore,
        lambda: chance.choice(files).unlink(missing_ok=True),
        lambda: shutil.rmtree(loose, ignore_errors=True),
        lambda: monkeypatch.setenv("LD_LIBRARY_PATH", chance.choice([str(loose), "", "."])),
        lambda: monkeypatch.setenv("LD_PRELOAD", chance.choice([str(old), ""])),
        lambda: monkeypatch.chdir(chance.choice([old.parent, tmp_path])),
        lambda: toy.add("torchvision", "0.20.1", chance.choice(["vision", "later-vision"])),
        lambda: toy.add("user", "1", requires=[chance.choice(["torch<2", "torch"])]),
    ]
    answers = set()
    for _ in range(120):
        chance.choice(changes)()
        _wait_for_the_clock(tmp_path / "clock")
        answer = software_in(python)
        assert answer == real_survey(Site(python), os.getcwd())
        answers.add(repr(answer))
    assert len(answers) > 20
    assert len(surveys) < 120


def _wait_for_the_clock(file):
    """File times move in ticks, which the product's two seconds of patience cover."""
    file.touch()
    before = file.stat().st_ctime_ns
    while file.stat().st_ctime_ns == before:
        file.touch()
