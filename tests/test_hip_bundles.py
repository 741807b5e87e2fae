import struct
import sys
import tracemalloc

import pytest
from support.command import gpuready
from support.gpu_code import bundle, compressed, elf, has_zstd, kpack, kpack_reference, pe, write

from gpuready._binaries.errors import OpaqueBinaryError, UnreadableBinaryError
from gpuready._binaries.fatbin import count_entries, read_kernels
from gpuready._model.kernels import Kernels

TWO = bundle("gfx1100", "gfx90a:xnack+", "gfx90a:xnack-")


def library(folder, *bundles):
    return write(folder / "hip.so", elf(hip_fatbin=b"".join(b.ljust(4096, b"\0") for b in bundles)))


@pytest.mark.parametrize(
    "one",
    [TWO, *(compressed(TWO, version) for version in (1, 2, 3)), compressed(TWO, method="zstd")],
    ids=["plain", "zlib 1", "zlib 2", "zlib 3", "zstd"],
)
def test_reads_every_kind_of_bundle(tmp_path, one):
    if one[4:8] == b"\3\0\1\0" and not has_zstd():
        pytest.skip("needs zstd")
    assert count_entries(library(tmp_path, one, one, one)) == {"gfx90a": 3, "gfx1100": 3}


def test_targets_are_weighed_and_ordered(tmp_path):
    bundles = [bundle("gfx1100", "gfx942", "gfx90a")] * 2 + [bundle("gfx90a", "gfx900")]
    path = library(tmp_path, *bundles)
    assert read_kernels([path]) == Kernels(("gfx90a", "gfx942", "gfx1100"))
    assert "gfx900" in read_kernels([path], extension=True).native


def test_a_generic_target_stands_for_its_gpus(tmp_path):
    path = library(tmp_path, bundle("gfx12-generic", "gfx1201", "gfx9-4-generic:xnack-"))
    assert read_kernels([path]).native == (
        "gfx940",
        "gfx941",
        "gfx942",
        "gfx950",
        "gfx1200",
        "gfx1201",
    )


def test_a_magic_inside_the_code_is_no_bundle(tmp_path):
    assert count_entries(library(tmp_path, bundle("gfx906", code=b"CCOB" + TWO))) == {"gfx906": 1}


def test_reads_a_windows_library(tmp_path):
    path = write(tmp_path / "hip.dll", pe(hip_fatbin=compressed(TWO)))
    assert read_kernels([path]).native == ("gfx90a", "gfx1100")


@pytest.mark.parametrize(
    "section",
    [
        bundle("gfx1100", "amdgcnspirv"),
        bundle("gfx99-generic"),
        bundle("martian"),
        b"CCOB" + struct.pack("<HH", 9, 0) + bytes(32),
        b"\x10\xff\x10\xad another container",
    ],
)
def test_an_unknown_kind_is_not_an_empty_answer(tmp_path, section):
    with pytest.raises(OpaqueBinaryError, match=r"hip\.so"):
        read_kernels([library(tmp_path, section)])


@pytest.mark.skipif(sys.platform != "linux" or sys.version_info >= (3, 14), reason="uses libzstd")
def test_without_libzstd_it_says_what_it_lacks(tmp_path):
    path = library(tmp_path, compressed(TWO, method="zstd"))
    broken = write(tmp_path / "lib/libzstd.so.1", b"")
    result = gpuready("inspect", path, "--json", LD_LIBRARY_PATH=broken.parent)
    assert (result.status, result.causes, result.json["accelerators"]) == (0, ["unchecked"], None)
    assert "libzstd" in result.first["summary"]


def test_only_the_start_of_a_bundle_is_decompressed(tmp_path):
    path = library(tmp_path, compressed(bundle("gfx906", code=bytes(64 << 20))))
    tracemalloc.start()
    counts = count_entries(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counts == {"gfx906": 1}
    assert peak < 1 << 20


def test_a_split_library_has_the_kernels_of_the_archives_beside_it(tmp_path):
    reference = kpack_reference("lib/libx.so", "../.kpack/x_@GFXARCH@.kpack")
    path = write(tmp_path / "lib/libx.so", elf(hip_fatbin=bytes(64), rocm_kpack_ref=reference))
    with pytest.raises(OpaqueBinaryError, match="none is with it"):
        read_kernels([path])

    folder, noted = tmp_path / ".kpack", []
    archive = write(folder / "x_gfx1201.kpack", kpack("lib/libx.so", "gfx1201"))
    write(folder / "x_gfx942.kpack", kpack("lib/other.so", "gfx942:xnack-"))
    write(folder / "y_gfx950.kpack", kpack("lib/libx.so", "gfx950"))
    assert read_kernels([path], note=noted.append).native == ("gfx1201",)
    assert {str(folder), str(archive)} <= set(noted)

    archive.write_bytes(archive.read_bytes()[:-3])
    with pytest.raises(UnreadableBinaryError, match=r"x_gfx1201\.kpack, which is damaged"):
        read_kernels([path])
