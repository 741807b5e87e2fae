import random
import struct
from collections import Counter

import pytest
from support.compiler import DATA, library_with_kernels

from gpuready._binaries.elf import needed_libraries
from gpuready._binaries.errors import UnreadableBinaryError
from gpuready._binaries.fatbin import count_entries, read_kernels, supported
from gpuready._model.kernels import Kernels


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return library_with_kernels(tmp_path_factory.mktemp("fatbin") / "mixed.so", "mixed")


def test_reads_what_nvcc_was_asked_for(mixed):
    assert read_kernels([mixed]) == Kernels(("sm_75", "sm_90a", "sm_100f"), ("compute_80",))


def test_a_stray_architecture_does_not_count_as_supported(tmp_path, mixed):
    bulk = library_with_kernels(tmp_path / "bulk.so", *["ampere"] * 5)
    assert count_entries(bulk) == {"sm_80": 5, "sm_86": 5}
    assert read_kernels([bulk, mixed]) == Kernels(("sm_80", "sm_86"))


def test_a_library_without_gpu_code_has_no_kernels(driver_folders):
    library = driver_folders / "current/libcuda.so.1"
    assert read_kernels([library]) == Kernels()
    assert "libc.so.6" in needed_libraries(library)


def test_reads_a_windows_library(tmp_path):
    data = (DATA / "ampere.fatbin").read_bytes()
    dos = b"MZ".ljust(60, b"\0") + struct.pack("<I", 64)
    header = b"PE\0\0" + struct.pack("<HHIIIHH", 0x8664, 1, 0, 0, 0, 240, 0x2022)
    optional = struct.pack("<H30xII", 0x20B, 4096, 512).ljust(240, b"\0")
    section = struct.pack("<8sIIII16x", b".nv_fatb", len(data), 4096, len(data), 512)
    library = tmp_path / "kernels.dll"
    library.write_bytes((dos + header + optional + section).ljust(512, b"\0") + data)
    assert read_kernels([library]) == Kernels(("sm_80", "sm_86"))


@pytest.mark.parametrize("content", [b"", b"<html>login</html>", b"MZ", b"\x7fELF"])
def test_a_foreign_file_is_unreadable(tmp_path, content):
    (tmp_path / "x.so").write_bytes(content)
    with pytest.raises(UnreadableBinaryError, match=r"x\.so"):
        read_kernels([tmp_path / "x.so"])
    assert needed_libraries(tmp_path / "x.so") == []


def test_damage_gives_an_answer_or_our_error(tmp_path, mixed):
    source, whole = random.Random(1), mixed.read_bytes()
    section = whole.index(struct.pack("<I", 0xBA55ED50))
    outcomes = set()
    for _ in range(300):
        data = bytearray(whole)
        for _ in range(4):
            start = source.choice([0, section, len(data) - 1200])
            data[start + source.randrange(64 if start == 0 else 1200)] = source.randrange(256)
        (tmp_path / "damaged.so").write_bytes(data[: source.choice([None, None, section + 99])])
        try:
            outcomes.add(type(read_kernels([tmp_path / "damaged.so"])))
        except UnreadableBinaryError:
            outcomes.add(UnreadableBinaryError)
    assert outcomes == {Kernels, UnreadableBinaryError}


def test_kernels_for_one_architecture_alone_do_not_outweigh_the_rest():
    counts = Counter({"sm_75": 227, "sm_80": 320, "sm_90a": 612, "sm_100": 3})
    assert supported(counts).native == ("sm_75", "sm_80", "sm_90a")
