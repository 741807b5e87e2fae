"""ELF_FUZZ_ROUNDS sets how many damaged files are tried."""

import os
import struct
import sys
from contextlib import suppress
from pathlib import Path
from random import Random

import psutil
import pytest
from elftools.elf.elffile import ELFFile
from elftools.elf.hash import ELFHashTable, GNUHashTable
from support.compiler import compile_library
from support.linker import Linker

from gpuready._binaries.elf import function_bytes, needed_libraries, section_span
from gpuready._binaries.elf_dynamic import read_dynamic
from gpuready._binaries.elf_file import open_elf
from gpuready._binaries.elf_hash import Reference, gnu_hash, sysv_hash
from gpuready._binaries.elf_symbols import SymbolTable
from gpuready._binaries.errors import UnreadableBinaryError
from gpuready._loader.process import start_process
from gpuready._system.watched import Watched

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs ELF files")

ROUNDS = int(os.environ.get("ELF_FUZZ_ROUNDS", "1500"))
SOURCE = """
const char greeting[] = "hello";
char blank[4096];
extern int called(void), taken, perhaps(void) __attribute__((weak));
int answer(void) { return called() + taken + perhaps(); }
"""


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    linker = Linker(tmp_path_factory.mktemp("parts"))
    other = linker.stub("libother.so.2", ["other_new"], {"OTHER_2": ["other_new"]})
    return [
        linker.library(
            linker.folder / f"{style}.so",
            soname="libmine.so.1",
            needs=[other],
            defines=["mine_old", "mine_data"],
            uses=["other_new", "loose_data", "perhaps?"],
            versions={"MINE_1": ["mine_old"]},
            flags=[f"--hash-style={style}"],
            **{kind: "$ORIGIN/../lib"},
        )
        for style, kind in (("gnu", "rpath"), ("sysv", "runpath"))
    ]


def ours(path):
    with open_elf(str(path)) as file:
        dynamic = read_dynamic(file)
        table = SymbolTable(file, dynamic)
        undefined = {(each.name.decode(), each.version, each.library) for each in table.undefined()}
    tags = [dynamic.soname, dynamic.rpath, dynamic.runpath, *dynamic.needed]
    return tags, set(dynamic.versions), undefined


def assert_agrees_with_pyelftools(path):
    with open(path, "rb") as file:
        elf = ELFFile(file)
        section = {each["sh_type"]: each for each in elf.iter_sections()}
        tags = [
            next((getattr(tag, name) for tag in section["SHT_DYNAMIC"].iter_tags(kind)), None)
            for name in ("soname", "rpath", "runpath")
            for kind in [f"DT_{name.upper()}"]
        ]
        tags += [tag.needed for tag in section["SHT_DYNAMIC"].iter_tags("DT_NEEDED")]
        defines, needs = {}, {}
        if "SHT_GNU_verdef" in section:
            versions = section["SHT_GNU_verdef"].iter_versions()
            defines = {version["vd_ndx"]: next(names).name for version, names in versions}
        if "SHT_GNU_verneed" in section:
            for library, names in section["SHT_GNU_verneed"].iter_versions():
                needs |= {name["vna_other"]: (name.name, library.name) for name in names}
        undefined, defined = set(), set()
        for index, symbol in enumerate(section["SHT_DYNSYM"].iter_symbols()):
            versions = section.get("SHT_GNU_versym")
            version = versions.get_symbol(index)["ndx"] if versions else None
            version = version & 0x7FFF if isinstance(version, int) else None
            binding = symbol["st_info"]["bind"]
            if symbol["st_shndx"] == "SHN_UNDEF" and binding == "STB_GLOBAL":
                undefined.add((symbol.name, *needs.get(version, (None, None))))
            elif symbol["st_shndx"] != "SHN_UNDEF" and binding != "STB_LOCAL":
                defined.add(Reference.to(symbol.name.encode(), defines.get(version)))
        text = elf.get_section_by_name(".text")
    assert ours(path) == (tags, set(defines.values()), undefined)
    assert section_span(str(path), ".text") == (text and (text["sh_offset"], text["sh_size"]))
    absent = {Reference.to(each.name + b"?") for each in defined}
    with open_elf(str(path)) as file:
        assert SymbolTable(file, read_dynamic(file)).satisfied(defined | absent) == defined


def test_agrees_with_pyelftools_on_linked_libraries(libraries):
    for library in libraries:
        assert_agrees_with_pyelftools(library)
        assert ("other_new", "OTHER_2", "libother.so.2") in ours(library)[2]


def test_agrees_with_pyelftools_on_this_process():
    paths = [each.path for each in psutil.Process().memory_maps()]
    paths = [path for path in paths if Path(path).name.startswith(("libc.", "libm.", "_psutil"))]
    assert paths
    for path in paths:
        assert_agrees_with_pyelftools(path)


@pytest.mark.parametrize("target", ["x86", "powerpc", "powerpc64", "aarch64"])
def test_reads_other_widths_and_byte_orders(target, tmp_path):
    (tmp_path / "x.c").write_text(SOURCE)
    flags = ("-target", f"{target}-linux-none", "-nostdlib", "-fPIC")
    library = compile_library(tmp_path / "x.so", tmp_path / "x.c", *flags)
    assert_agrees_with_pyelftools(library)
    assert function_bytes(str(library), "greeting", 6) == b"hello\0"
    assert function_bytes(str(library), "blank", 6) is None
    assert function_bytes(str(library), "called", 6) is None
    with open_elf(str(library)) as file:
        used = SymbolTable(file, read_dynamic(file)).used()
    assert {each.name for each in used} == {b"called", b"taken"}


def test_needs_no_section_headers(libraries, tmp_path):
    image = bytearray(libraries[0].read_bytes())
    (start,) = struct.unpack_from("<Q", image, 40)
    image[40:48], image[58:64] = bytes(8), bytes(6)
    (stripped := tmp_path / "x.so").write_bytes(image[:start])
    assert ours(stripped) == ours(libraries[0])
    assert needed_libraries(stripped) == ["libother.so.2", "libc.so.6"]
    assert function_bytes(str(stripped), "mine_data", 4) == struct.pack("i", 1)
    assert section_span(str(stripped), ".text") is None


def test_hashes_are_the_standard_ones():
    random = Random(0)
    for length in (0, 1, 7, 511, 512, 513, 5000):
        name = random.randbytes(length)
        assert gnu_hash(name) == GNUHashTable.gnu_hash(name)
        assert sysv_hash(name) == ELFHashTable.elf_hash(name)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path, image: path.touch(), "is empty"),
        (lambda path, image: path.write_text("INPUT(-lx)"), "is not an ELF file"),
        (lambda path, image: path.write_bytes(image[:30]), "is cut short"),
        (lambda path, image: path.write_bytes(image[:1500]), "is cut short"),
        (lambda path, image: path.mkdir(), "is a folder"),
        (lambda path, image: os.mkfifo(path), "is not a regular file"),
        (lambda path, image: None, "cannot be read: No such file"),
    ],
)
def test_says_why_a_file_is_unreadable(make, reason, libraries, tmp_path):
    make(path := tmp_path / "x.so", libraries[0].read_bytes())
    with pytest.raises(UnreadableBinaryError, match=reason):
        function_bytes(str(path), "mine_old", 1)
    with pytest.raises(UnreadableBinaryError, match=reason):
        section_span(str(path), ".text")
    assert needed_libraries(path) == []


def damaged(image, filled, random):
    image = bytearray(image)
    for _ in range(random.choice((1, 1, 2, 8))):
        at = random.choice(filled) & -random.choice((1, 4, 8))
        patch = random.choice((b"\0" * 4, b"\xff" * 4, b"\xff" * 8, b"\1", random.randbytes(1)))
        image[at : at + len(patch)] = patch
    return image[: random.randrange(len(image))] if random.random() < 0.05 else image


def test_damage_raises_one_kind_of_error(libraries, tmp_path):
    random, path, answered = Random(1), tmp_path / "x.so", 0
    images = [each.read_bytes() for each in libraries]
    samples = [(image, [at for at, byte in enumerate(image) if byte]) for image in images]
    for _ in range(ROUNDS):
        path.unlink(missing_ok=True)  # rewriting a file makes some file systems flush it
        path.write_bytes(damaged(*random.choice(samples), random))
        with suppress(UnreadableBinaryError):
            section_span(str(path), ".text")
        with suppress(UnreadableBinaryError):
            function_bytes(str(path), "mine_old", 16)
        with suppress(UnreadableBinaryError), open_elf(str(path)) as file:
            table = SymbolTable(file, read_dynamic(file))
            table.satisfied([*table.undefined(), *table.used(), Reference.to(b"mine_data", "X")])
            answered += 1
    assert 0 < answered < ROUNDS


def test_the_loaders_model_answers_for_any_damaged_library(tmp_path):
    linker, random, loaded = Linker(tmp_path), Random(3), 0
    program = str(linker.program(tmp_path / "run", rpath="$ORIGIN"))
    settings = {"soname": "liblow.so", "defines": ["low"], "versions": {"LOW": ["low"]}}
    low = linker.library(tmp_path / "liblow.so", **settings)
    stub = linker.stub("liblow.so", ["low"], {"LOW": ["low"]})
    top = linker.library(tmp_path / "libtop.so", needs=[stub], uses=["low"], runpath="$ORIGIN")
    images = {path: path.read_bytes() for path in (low, top)}
    filled = {path: [at for at, byte in enumerate(images[path]) if byte] for path in images}
    for _ in range(rounds := ROUNDS // 20):
        victim = random.choice((low, top))
        for path, image in images.items():
            path.unlink()
            path.write_bytes(damaged(image, filled[path], random) if path is victim else image)
        loaded += start_process(Watched(), program, {}, "/").dlopen("libtop.so").ok
    assert 0 < loaded < rounds


@pytest.mark.parametrize("name", ["a\0b", "\ud800", "x" * 5000])
def test_an_impossible_name_is_unreadable(name):
    with pytest.raises(UnreadableBinaryError, match="cannot be read"):
        section_span(name, ".text")
