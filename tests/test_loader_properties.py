"""The model against the real loader, on random layouts.

LOADER_LAYOUTS=FIRST:COUNT chooses the seeds, and LOADER_UNDER_TEST another glibc's ld.so, with its
libc.so.6 beside it and its ldconfig first on PATH.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest
from support.layouts import Builder, private_loader
from support.linker import Linker, system_loader

from gpuready._loader.process import start_process
from gpuready._system.watched import Watched

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs glibc")

FIRST, COUNT = map(int, os.environ.get("LOADER_LAYOUTS", "0:20").split(":"))
OTHER_LOADER = os.environ.get("LOADER_UNDER_TEST")


@pytest.fixture(scope="module")
def linker(tmp_path_factory):
    return Linker(tmp_path_factory.mktemp("parts"))


@pytest.fixture(scope="module")
def loader(tmp_path_factory):
    return private_loader(OTHER_LOADER or system_loader(), tmp_path_factory.mktemp("loader"))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_the_model_agrees_with_glibc(seed, linker, loader, tmp_path, record_property):
    layout = Builder(Random(seed), linker, tmp_path).build(loader)
    if OTHER_LOADER:
        entries = (os.path.dirname(OTHER_LOADER), layout.environ.get("LD_LIBRARY_PATH"))
        layout.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, entries))
    real = run(layout)
    process = start_process(Watched(), str(layout.program), layout.environ, str(layout.cwd))

    def place(path):
        return file_and_folder(layout.cwd / path)

    def assert_same_files(paths):
        real_files = [
            place(path) for path in paths if path not in ("", "linux-vdso.so.1", str(loader))
        ]
        assert [place(each.path) for each in process.objects[2:]] == real_files

    ignored = [each.name for each in process.at_start if each.need == "optional"]
    assert ignored == re.findall(r"object '(.*)' from .* cannot be preloaded", real.stderr)
    complaints = [line for line in real.stderr.splitlines() if "no version information" not in line]
    error = complaints[-1] if real.returncode else ""
    error = re.sub(
        r"^.*?: (error while loading .*?: |symbol lookup error: |relocation.*?: )?", "", error
    )
    record_property("start", assert_same_error(error, process.at_start, place))
    if not error:
        at_start, *answers = (line.split("\t") for line in real.stdout.split("\n"))
        assert_same_files(at_start[2:])
        for (_, scope, name), (by, error, *paths) in zip(layout.calls, answers, strict=True):
            opened = process.dlopen(name, by=str(layout.cwd / by) if by else None, scope=scope)
            record_property("dlopen", assert_same_error(error, opened.lookups, place))
            assert opened.ok == (not error)
            assert_same_files(paths)
    shutil.rmtree(tmp_path)


def run(layout):
    flags = {"local": os.RTLD_NOW, "global": os.RTLD_NOW | os.RTLD_GLOBAL}
    return subprocess.run(
        [layout.program],
        input="".join(f"{by} {flags[scope]} {name}\n" for by, scope, name in layout.calls),
        env=layout.environ,
        cwd=layout.cwd,
        capture_output=True,
        text=True,
        timeout=60,
    )


def file_and_folder(path):
    """The folder counts, as $ORIGIN; links to the folder do not."""
    return Path(os.path.realpath(path.parent), path.name)


def assert_same_error(error, lookups, place):
    """glibc tells of its first failure alone: in finding files, or else versions, or symbols."""
    failed = [each for each in lookups if each.failed and each.need != "optional"]
    assert bool(failed) == bool(error), (error, failed)
    if not error:
        return "ok"
    unmapped = [each for each in failed if not each.found or each.defect]
    if match := re.fullmatch(r"(.*): version `(.*)' not found \(required by (.*)\)", error):
        assert not unmapped
        assert (place(match[1]), match[2], place(match[3])) in [
            (place(each.found.path), version, place(each.by))
            for each in failed
            for version in each.lacks_versions
        ]
        return "version"
    if match := re.match(r"(.*): (?:undefined symbol:|symbol) (\w+)", error):
        assert not unmapped
        assert not any(each.lacks_versions for each in failed)
        blamed = [(place(each.by), symbol) for each in failed for symbol in each.lacks_symbols]
        assert (place(match[1]), match[2]) in blamed
        return "symbol"
    name, _, reason = error.partition(": ")
    assert unmapped, (error, failed)
    first = unmapped[0]
    if reason.startswith(("cannot open shared object file", "wrong ELF class")):
        assert not first.found
        assert name == first.name or name.endswith(first.name.removeprefix("$ORIGIN"))
        return "missing"
    assert first.defect, error
    assert name == first.name or place(name) == place(first.found.path)
    return "defect"
