"""What the model reports beyond glibc's own first error, and layouts that chance does not make."""

import os
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from support.layouts import private_loader
from support.linker import Linker, system_loader

from gpuready._binaries.errors import UnreadableBinaryError
from gpuready._loader.process import start_process
from gpuready._model.software import Copy
from gpuready._system.watched import Watched, unchanged

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs glibc")


@pytest.fixture(scope="module")
def linker(tmp_path_factory):
    return Linker(tmp_path_factory.mktemp("parts"))


@pytest.fixture(scope="module")
def program(linker):
    return linker.program(linker.folder / "run")


@pytest.fixture
def library(linker, tmp_path):
    def link(path, **settings):
        return str(linker.library(tmp_path / path, soname=os.path.basename(path), **settings))

    return link


@pytest.fixture
def start(program, tmp_path):
    def started(watched=None, **environ):
        return start_process(watched or Watched(), str(program), environ, str(tmp_path))

    return started


@pytest.fixture
def real_error(program, tmp_path):
    def error(name, **environ):
        call = f"0 {os.RTLD_NOW} {name}\n"
        answer = subprocess.check_output(
            [program], input=call, env=environ, text=True, cwd=tmp_path
        )
        return answer.split("\n")[1].split("\t")[1]

    return error


def failures(opened):
    return {os.path.basename(each.name): each for each in opened.lookups if each.failed}


def test_lists_shadowed_files_once_and_tidies_paths(library, start, tmp_path):
    first, second = library("old/libx.so"), library("new/libx.so")
    (tmp_path / "again").symlink_to("new")
    top = library("top/libtop.so", needs=["libx.so"], runpath="$ORIGIN/../new:$ORIGIN/../again")
    process = start(LD_LIBRARY_PATH="./old/")
    root, needed, libc, _ = process.dlopen(top).lookups
    assert root.found == Copy(top, "path")
    assert (needed.by, needed.found) == (top, Copy(first, "LD_LIBRARY_PATH"))
    assert needed.shadowed == (Copy(second, "RUNPATH"),)
    assert libc.found == process.loaded("libc.so.6")
    assert [each.soname for each in process.objects[-2:]] == ["libtop.so", "libx.so"]


def test_a_preloaded_file_shadows_the_requesters_own(library, start):
    old, own = library("old/libx.so"), library("libx.so")
    process = start(LD_PRELOAD=f"{old} libabsent.so")
    assert [each.name for each in process.at_start if each.need == "optional"] == ["libabsent.so"]
    needed = process.dlopen(library("libtop.so", needs=["libx.so"], rpath="$ORIGIN")).lookups[1]
    assert (needed.found, needed.shadowed) == (Copy(old, "LD_PRELOAD"), (Copy(own, "RPATH"),))


def test_a_failure_names_all_that_is_missing_and_loads_nothing(library, linker, start, tmp_path):
    library("libmiddle.so", needs=["libb.so"], uses=["b_call"])
    versioned = linker.stub("liba.so", ["a_call"], {"A": ["a_call"]})
    top = library("libtop.so", needs=[versioned, "libmiddle.so"], uses=["a_call"], rpath="$ORIGIN")
    process = start()
    before, opened = process.objects, process.dlopen(top, scope="global")
    assert not opened.ok
    assert list(failures(opened)) == ["liba.so", "libb.so"]
    assert not any(each.lacks_symbols for each in opened.lookups)
    assert failures(opened)["libb.so"].searched[0] == str(tmp_path)
    assert process.objects == before
    assert process.loaded("libmiddle.so") is None


def test_blames_the_library_that_should_have_had_each_symbol(library, linker, start):
    library("libnccl.so.2", defines=["ncclAllReduce"])
    library("libcore.so", defines=["_ZN3c105ErrorC1Ev"])
    library("libcufft.so.11")
    library("libtwice.so")
    library("later/libtwice.so", defines=["unrelated"])
    library("liblink.so", defines=["first"], versions={"L1": ["first"]})
    link = linker.stub("liblink.so", ["second", "third"], {"L1": ["second"], "L2": ["third"]})
    blamed = {
        "libnccl.so.2": "ncclCommRegister",
        "libcore.so": "_ZNK3c106Tensor4sizeEv",
        "libcufft.so.11": "cufftPlan",
        "libtwice.so": "unrelated",
        "liblink.so": "second",
        "libtop.so": "PyNovel_New",
    }
    top = library(
        "libtop.so",
        needs=[*list(blamed)[:4], link],
        uses=[*blamed.values(), "ncclAllReduce", "_ZN3c105ErrorC1Ev", "third", "optional?"],
        rpath="$ORIGIN:$ORIGIN/later",
    )
    failed = failures(start().dlopen(top))
    assert {name: each.lacks_symbols for name, each in failed.items()} == {
        name: (symbol,) for name, symbol in blamed.items()
    }
    assert failed["liblink.so"].lacks_versions == ("L2",)
    assert failed["libtop.so"].found.path == failed["libtop.so"].by == top


def test_an_undefined_symbol_that_nothing_uses_is_harmless(library, linker, start, real_error):
    top = library("libtop.so", flags=[linker.compiled('__asm__(".globl spare");'), "-u", "spare"])
    with open(top, "rb") as file:
        assert ELFFile(file).get_section_by_name(".dynsym").get_symbol_by_name("spare")
    assert real_error(top) == ""
    assert start().dlopen(top).ok


@pytest.mark.parametrize(("kind", "loads"), [("--filter", False), ("--auxiliary", True)])
def test_filters(kind, loads, library, start, real_error):
    top = library("libtop.so", flags=[kind, "libreal.so"], rpath="$ORIGIN")
    assert start().dlopen(top).ok == (real_error(top) == "") == loads
    real, process = library("libreal.so"), start()
    assert process.dlopen(top).ok
    assert process.loaded("libreal.so").path == real


@pytest.mark.parametrize(
    ("make", "defect"),
    [
        (lambda path, image: path.touch(), "is empty"),
        (lambda path, image: path.write_bytes(image[:1200]), "is cut short"),
        (lambda path, image: os.mkfifo(path), "is not a regular file"),
        (lambda path, image: path.mkdir(), "is a folder"),
    ],
)
def test_a_defective_file_ends_the_search(make, defect, library, start, tmp_path):
    good = library("good/libx.so")
    make(tmp_path / "libx.so", Path(good).read_bytes())
    (lookup,) = start(LD_LIBRARY_PATH=":good").dlopen("libx.so").lookups
    assert (lookup.found.path, lookup.defect) == (str(tmp_path / "libx.so"), defect)
    assert lookup.shadowed == (Copy(good, "LD_LIBRARY_PATH"),)


def test_a_misaligned_file_is_refused(library, start, real_error):
    path = Path(library("libx.so"))
    image = bytearray(path.read_bytes())
    with path.open("rb") as file:
        number, segment = [
            pair
            for pair in enumerate(ELFFile(file).iter_segments())
            if pair[1]["p_type"] == "PT_LOAD"
        ][1]
    struct.pack_into("Q", image, 64 + 56 * number + 8, segment["p_offset"] + 8)
    path.write_bytes(image)
    assert "aligned" in real_error(path)
    assert "aligned" in start().dlopen(str(path)).lookups[0].defect


def test_says_what_the_search_passed_over(library, start, real_error, tmp_path):
    narrow = Path(library("narrow/libx.so"))
    narrow.write_bytes(b"\x7fELF\1" + narrow.read_bytes()[5:])
    for folder, target in (("dangling", "gone"), ("loop", "libx.so")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "libx.so").symlink_to(target)
    library("good/libx.so")
    environ = {"LD_LIBRARY_PATH": "narrow:dangling;loop:good"}
    (lookup,) = start(**environ).dlopen("libx.so").lookups
    assert real_error("libx.so", **environ)
    assert not lookup.found
    assert [each.replace(f"{tmp_path}/", "") for each in lookup.skipped] == [
        "narrow/libx.so: is a 32-bit library",
        "dangling/libx.so: is a link to dangling/gone, which does not exist",
        "loop/libx.so: is a link that leads back to itself",
    ]


def test_passes_over_what_the_user_may_not_read(linker):
    with tempfile.TemporaryDirectory() as name:  # pytest's own are closed to other users
        (root := Path(name)).chmod(0o755)
        program = linker.program(root / "run")
        for folder in ("file", "folder", "good"):
            linker.library(root / folder / "libx.so")
        (root / "file/libx.so").chmod(0)
        (root / "folder").chmod(0)
        environ, user = {"LD_LIBRARY_PATH": "file:folder:good"}, os.geteuid()
        call = {"input": "0 2 libx.so\n", "text": True, "user": user or 65534}
        real = subprocess.check_output([program], env=environ, cwd=root, **call)
        os.seteuid(user or 65534)
        try:
            (lookup, _) = start_process(Watched(), "run", environ, name).dlopen("libx.so").lookups
        finally:
            os.seteuid(user)
    assert real.endswith("good/libx.so")
    assert lookup.found.path == f"{root}/good/libx.so"
    assert [each.partition(": ")[2] for each in lookup.skipped] == [
        "cannot be read: Permission denied",
        "lies in a folder that you may not enter",
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda root: (root / "first/libx.so").touch(),
        lambda root: (root / "first/liby.so").symlink_to("gone"),
        lambda root: (root / "absent").mkdir(),
        lambda root: (root / "last/libx.so").unlink(),
        lambda root: (root / "conf/ld.so.cache").touch(),
        lambda root: (root / "conf/ld.so.preload").touch(),
    ],
)
def test_whatever_could_change_the_answer_is_watched(
    change, library, linker, tmp_path, monkeypatch
):
    for folder in ("first", "conf"):
        (tmp_path / folder).mkdir()
    os.utime(tmp_path / "first", (0, 0))
    library("last/libx.so")
    program = linker.program(tmp_path / "run", loader=private_loader(system_loader(), tmp_path))
    environ = {"LD_LIBRARY_PATH": "$ORIGIN/absent:$ORIGIN/first:$ORIGIN/last"}
    monkeypatch.setattr("gpuready._system.watched._COARSEST_CLOCK_NS", 0)
    process = start_process(watched := Watched(), str(program), environ, str(tmp_path))
    assert process.dlopen("libx.so").ok
    assert not process.dlopen("liby.so").ok
    assert unchanged(signatures := watched.settled(), watched.links)
    change(tmp_path)
    assert not unchanged(signatures, watched.links)


def test_a_second_process_reads_nothing_again(library, start):
    needed = library("libx.so", defines=["x_call"])
    top = library("libtop.so", needs=["libx.so"], uses=["x_call", "x_lost"], rpath="$ORIGIN")
    first = start(watched := Watched()).dlopen(top)
    for path in (top, needed):
        os.unlink(path)
    assert failures(first)["libx.so"].lacks_symbols == ("x_lost",)
    assert start(watched).dlopen(top) == first


def test_this_python_starts_and_loads_its_extensions():
    import msgspec._core

    process = start_process(Watched(), sys.executable, os.environ, os.getcwd())
    assert not [each for each in process.at_start if each.failed and each.need != "optional"]
    assert process.dlopen(msgspec._core.__file__).ok


def test_refuses_programs_that_glibc_does_not_start(library, linker, program, tmp_path):
    (script := tmp_path / "script").write_text("#!/bin/sh\n")
    static = linker.static_program(tmp_path / "static")
    foreign = linker.program(tmp_path / "musl", loader=shutil.copy(program, tmp_path / "ld-musl"))
    for path, reason in (
        (script, "is not an ELF file"),
        (static, "is not dynamically linked"),
        (library("libx.so"), "is not dynamically linked"),
        (foreign, "not glibc's loader"),
        (tmp_path / "absent", "does not exist"),
    ):
        with pytest.raises(UnreadableBinaryError, match=reason):
            start_process(Watched(), str(path), {}, "/")
