"""ELF_FUZZ_ROUNDS sets how many damaged caches are tried."""

import os
import re
import subprocess
from pathlib import Path
from random import Random

import pytest
from support.layouts import LDCONFIG, write_cache
from support.linker import Linker

from gpuready._loader.cache import Cache

pytestmark = pytest.mark.skipif(not LDCONFIG, reason="needs ldconfig")

ROUNDS = int(os.environ.get("ELF_FUZZ_ROUNDS", "1500"))
NAMES = ("libx.so", "libx.so.9", "libx.so.10", "libx2.so.1", "libx-2.so.1", "libxa.so.1", "libé.so")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    linker, root = Linker(tmp_path_factory.mktemp("parts")), tmp_path_factory.mktemp("libraries")
    for folder in ("a", "b", "c/glibc-hwcaps/x86-64-v3"):
        for name in NAMES:
            linker.library(root / folder / name, soname=name)
    return [root / "b", root / "a", root / "c"]


def assert_agrees_with_ldconfig(path):
    listing = subprocess.run([LDCONFIG, "-p", "-C", path], capture_output=True, check=True).stdout
    listed = {}
    for name, kind, file in re.findall(r"\t(\S+) \((.*)\) => (.*)", os.fsdecode(listing)):
        subfolder = re.search('hwcap: "(.*)"', kind)
        listed.setdefault(name, []).append((file, subfolder and subfolder[1]))
    cache = Cache(path.read_bytes())
    assert listed
    for name, files in listed.items():
        assert [(each.path, each.subfolder) for each in cache.entries(name)] == files
        assert not list(cache.entries(name + "x"))


def test_reads_this_machines_cache():
    if not (path := Path("/etc/ld.so.cache")).exists():
        pytest.skip("this machine has none")
    assert_agrees_with_ldconfig(path)


@pytest.mark.parametrize(("form", "count"), [("new", 3), ("compat", 2), ("old", 2)])
def test_reads_what_ldconfig_writes(form, count, folders, tmp_path):
    path = write_cache(tmp_path / "cache", folders[:count], tmp_path / "mirror", form)
    assert_agrees_with_ldconfig(path)
    plain = [each for each in Cache(path.read_bytes()).entries("libx.so.10") if not each.subfolder]
    assert [each.path for each in plain] == [f"{folder}/libx.so.10" for folder in folders[:2]]


def test_a_damaged_cache_raises_nothing(folders, tmp_path):
    images = [
        write_cache(tmp_path / form, folders[:count], tmp_path / f"{form}-root", form).read_bytes()
        for form, count in (("new", 3), ("compat", 2), ("old", 2))
    ]
    random, answered = Random(2), 0
    for _ in range(ROUNDS):
        image = bytearray(random.choice(images))
        for _ in range(random.choice((1, 4, 30))):
            at = random.randrange(random.choice((64, len(image))))
            image[at : at + 1] = random.choice((b"\0", b"\xff", random.randbytes(1)))
        end = random.randrange(len(image)) if random.random() < 0.2 else None
        answered += any(Cache(bytes(image[:end])).entries(random.choice(NAMES)))
    assert 0 < answered < ROUNDS
