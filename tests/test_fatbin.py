import os
from collections import Counter

import pytest
from support.compiler import DATA, library_with_kernels
from support.gpu_code import elf, fatbin, has_zstd, pe, write

from gpuready._binaries.elf import needed_libraries
from gpuready._binaries.errors import UnreadableBinaryError
from gpuready._binaries.fatbin import count_entries, read_kernels, supported
from gpuready._binaries.linkage import Linkage, linkage
from gpuready._binaries.toolkit import built_with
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
    data = pe(["KERNEL32.dll", "cudart64_101.dll"], nv_fatbin=(DATA / "ampere.fatbin").read_bytes())
    library = write(tmp_path / "kernels.dll", data)
    assert read_kernels([library]) == Kernels(("sm_80", "sm_86"))
    assert (linkage(library).platform, linkage(library).cuda) == ("windows-x86_64", "10.1")


@pytest.mark.parametrize("content", [b"", b"<html>login</html>", b"MZ", b"\x7fELF"])
def test_a_foreign_file_is_unreadable(tmp_path, content):
    (tmp_path / "x.so").write_bytes(content)
    with pytest.raises(UnreadableBinaryError, match=r"x\.so"):
        read_kernels([tmp_path / "x.so"])
    assert needed_libraries(tmp_path / "x.so") == []


def test_kernels_for_one_architecture_alone_do_not_outweigh_the_rest():
    counts = Counter({"sm_75": 227, "sm_80": 320, "sm_90a": 612, "sm_100": 3})
    assert supported(counts).native == ("sm_75", "sm_80", "sm_90a")


def test_an_extension_keeps_the_architectures_of_its_smaller_library(tmp_path):
    general = write(tmp_path / "a.so", elf(nv_fatbin=fatbin("sm_75", "sm_80") * 18))
    attention = write(tmp_path / "b.so", elf(nv_fatbin=fatbin("sm_80") * 153))
    assert read_kernels([general, attention]).native == ("sm_80",)
    assert read_kernels([general, attention], extension=True).native == ("sm_75", "sm_80")


@pytest.mark.skipif(not has_zstd(), reason="needs zstd")
def test_an_extension_without_kernels_is_not_tied_to_nvccs_default_gpu():
    assert count_entries(DATA / "stub.fatbin") == {"sm_75": 1}
    assert read_kernels([DATA / "stub.fatbin"], extension=True) == Kernels()
    assert read_kernels([DATA / "lz4.fatbin"], extension=True) == Kernels(("sm_89",))


def test_padding_between_containers_is_skipped(tmp_path):
    section = b"".join(fatbin("sm_80") + bytes(gap) for gap in (*range(140), 70_000, 0))
    assert count_entries(write(tmp_path / "x.so", elf(nv_fatbin=section))) == {"sm_80": 142}


@pytest.mark.parametrize("section", [bytes(256), fatbin("sm_80")[:-1], fatbin("sm_8000")])
def test_a_damaged_section_is_not_an_empty_answer(tmp_path, section):
    with pytest.raises(UnreadableBinaryError, match="damaged"):
        count_entries(write(tmp_path / "x.so", elf(nv_fatbin=section)))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes")
def test_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "x.so")
    with pytest.raises(UnreadableBinaryError, match="not a regular file"):
        count_entries(tmp_path / "x.so")


def test_the_toolkit_comes_from_cubins_or_else_from_ptx(tmp_path):
    assert built_with(DATA / "ampere.fatbin") == built_with(DATA / "lz4.fatbin") == "13.0"
    assert built_with(write(tmp_path / "a", fatbin("sm_80", "compute_80", cuda=126))) == "12.6"
    assert built_with(write(tmp_path / "b", fatbin("compute_80", ptx=(8, 7)))) == "12.8"
    assert built_with(write(tmp_path / "c", fatbin("compute_80", ptx=(77, 0)))) is None


@pytest.mark.parametrize(
    ("name", "cuda"),
    [
        ("libcudart.so.12", "12"),
        ("libcudart.so.11.0", "11"),
        ("libcudart.so.9.2", "9.2"),
        ("libcudart-80664282.so.10.2", "10.2"),
        ("libcudart.41118559.so.12", "12"),
        ("cudart64_110.dll", "11"),
        ("cudart64_90.dll", "9.0"),
        ("libcublas.so.12", None),
    ],
)
def test_a_linked_runtime_tells_what_its_name_can(name, cuda):
    assert Linkage(needed=(name,)).cuda == cuda
