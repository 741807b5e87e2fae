import os
import struct
import subprocess
import sys
import zipfile

import pytest
from support.command import gpuready as run
from support.compiler import DATA
from support.gpu_code import bundle, elf, fatbin, kpack, kpack_reference, pe, wheel, write

import gpuready
from gpuready._catalog.example_gpus import example_gpus
from gpuready._catalog.gpu_models import models_named

AMPERE = elf(nv_fatbin=fatbin("sm_80", "compute_86") * 3)
TORCH = {
    "torch/__init__.py": b"raise SystemExit('imported')",
    "torch/version.py": b"cuda = '12.4'\n",
    "torch/lib/libtorch_cuda.so": elf(
        nv_fatbin=fatbin("sm_70", "sm_80", cuda=121) * 20 + fatbin("sm_90")
    ),
    "torch/lib/libcusparseLt.so.0": elf(nv_fatbin=fatbin("sm_90", "sm_120") * 99),
}
TENSORFLOW = elf(nv_fatbin=fatbin("sm_60", "sm_70", "sm_80", "sm_89", "compute_90", cuda=125))


def reaches(result):
    return {row.target: row.reach for row in result.generations}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect") / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (site,) = folder.glob("**/site-packages")
    files = {
        **TORCH,
        "torch-2.5.1.dist-info/METADATA": b"",
        "fast_ops.cpython-312.so": AMPERE,
        "Fast_Attn-2.0.dist-info/RECORD": b"fast_ops.cpython-312.so,sha256=x,9\r\ngone/a.py,,\r\n",
        "plain.py": b"",
        "linked-1.0.dist-info/RECORD": b"linked.pth,,\n",
        "linked-1.0.dist-info/direct_url.json": b'{"dir_info": {"editable": true}}',
    }
    for name, data in files.items():
        write(site / name, data)
    return folder


def test_it_reads_like_this(tmp_path):
    members = {
        "demo/ops.so": AMPERE,
        "demo/attention.so": elf(nv_fatbin=fatbin("sm_75", "compute_80")),
    }
    result = run("inspect", wheel(tmp_path, members), PYTHONIOENCODING="cp437")
    assert (result.status, result.err) == (0, "")
    assert result.out == (
        "OK demo-1.0-py3-none-any.whl has CUDA kernels\n"
        "    Native    sm_75 sm_80\n"
        "    PTX       compute_80 compute_86\n"
        "    CUDA      12.4, as its kernels tell\n"
        "    Driver    525.60.13 or newer; through PTX, 550.54.14 or newer\n"
        "\n"
        "NVIDIA GPUs\n"
        "  ....  Kepler     sm_35   Tesla K40, GTX 780  no\n"
        "  ....  Kepler     sm_37   Tesla K80           no\n"
        "  ....  Maxwell    sm_50   GTX 750 Ti, 940M    no\n"
        "  ....  Maxwell    sm_52   GTX 980, Tesla M60  no\n"
        "  ....  Pascal     sm_60   P100                no\n"
        "  ....  Pascal     sm_61   GTX 1080 Ti, P40    no\n"
        "  ....  Volta      sm_70   V100, TITAN V       no\n"
        "  ##..  Turing     sm_75   T4, RTX 2080        partly: not ops.so\n"
        "  ++++  Ampere     sm_80   A100, A30           through PTX\n"
        "  ++++  Ampere     sm_86   RTX 3090, A10       through PTX\n"
        "  ++++  Ada        sm_89   RTX 4090, L4        through PTX\n"
        "  ++++  Hopper     sm_90   H100, H200          through PTX\n"
        "  ++++  Blackwell  sm_100  B200                through PTX\n"
        "  ++++  Blackwell  sm_103  B300                through PTX\n"
        "  ++++  Rubin      sm_107  Vera Rubin          through PTX\n"
        "  ++++  Blackwell  sm_120  RTX 5090, RTX 5060  through PTX\n"
        "  The driver compiles PTX at first use, which can take minutes.\n"
        "\n"
        "Entries by library\n"
        "  demo/attention.so (CUDA 12.4)\n"
        "    1 for sm_75 compute_80\n"
        "  demo/ops.so (CUDA 12.4)\n"
        "    3 for sm_80 compute_86\n"
    )


def test_json_for_a_bare_fatbin():
    found = run("inspect", DATA / "mixed.fatbin", "--json").json
    assert found["architectures"] == ["sm_75", "sm_90a", "sm_100f"]
    assert (found["schema"], found["ptx"], found["cuda"]) == (1, ["compute_80"], "13.0")
    assert found["driver"] == {"linux": "580.65.06", "windows": "580"}
    assert found["libraries"][0]["entries"]["sm_90a"] == 1


def test_a_framework_is_judged_by_its_kernel_libraries_however_it_is_named(tmp_path, environment):
    (library,) = environment.glob("**/libtorch_cuda.so")
    archive = wheel(tmp_path, TORCH, "torch", "2.5.1")
    for target in (archive, library, library.parent, "torch", "PyTorch"):
        result = gpuready.inspect(target, python=environment)
        assert (result.framework, result.version, result.findings) == ("torch", "2.5.1", ())
        assert (result.architectures, result.stray) == (("sm_70", "sm_80"), ("sm_90",))
        assert (result.cuda, result.cuda_source) == ("12.4", "stated")
        assert [reaches(result)[name] for name in ("8.9", "9.0")] == ["native", "none"]


def test_it_does_not_claim_a_gpu_that_the_release_is_known_to_fail_on(tmp_path):
    def inspected(version):
        members = {"tensorflow/libtensorflow_cc.so.2": TENSORFLOW}
        return gpuready.inspect(wheel(tmp_path, members, "tensorflow", version))

    known = inspected("2.18.0")
    assert [reaches(known)[name] for name in ("9.0", "12.0")] == ["ptx", "none"]
    assert "CUDA_ERROR_INVALID_PTX" in known.generations[-1].note
    assert known.ptx_driver.linux == "545.23.06"

    copied = gpuready.inspect(write(tmp_path / "libtensorflow_cc.so.2", TENSORFLOW))
    for unknown in (copied, inspected("2.99.0")):
        assert [finding.cause for finding in unknown.findings] == ["unchecked"]


def test_a_few_kernels_serve_an_extension_partly_and_bundled_libraries_not_at_all(tmp_path):
    members = {
        "demo-1.0.data/platlib/demo/ops.so": elf(nv_fatbin=fatbin("sm_80") * 9 + fatbin("sm_75")),
        "demo.libs/libnvjpeg.so.12": elf(nv_fatbin=fatbin("sm_120")),
    }
    result = gpuready.inspect(wheel(tmp_path, members))
    assert [reaches(result)[name] for name in ("7.5", "8.0", "12.0")] == [
        "partly",
        "native",
        "none",
    ]
    assert [(row.path, row.counted) for row in result.libraries] == [
        ("demo/ops.so", True),
        ("demo.libs/libnvjpeg.so.12", False),
    ]


def test_a_library_with_far_more_kernels_for_one_gpu_still_serves_the_others(tmp_path):
    library = write(tmp_path / "x.so", elf(nv_fatbin=fatbin("sm_90") * 90 + fatbin("sm_75") * 10))
    assert gpuready.inspect(library).architectures == ("sm_75", "sm_90")


def test_jetsons_are_shown_for_arm_only(tmp_path):
    arm = gpuready.inspect(write(tmp_path / "a.so", elf(183, nv_fatbin=fatbin("sm_87"))))
    assert (reaches(arm)["8.7"], reaches(arm)["7.2"]) == ("native", "none")
    assert "8.7" not in reaches(gpuready.inspect(write(tmp_path / "b.so", AMPERE)))


def test_a_windows_wheel_names_the_windows_driver(tmp_path):
    archive = wheel(tmp_path, {"demo/ops.PYD": pe(nv_fatbin=fatbin("sm_86"))})
    assert "Driver    527.41 or newer" in run("inspect", archive).out


def test_rocm_is_drawn_by_amds_families(tmp_path):
    library = write(tmp_path / "x.so", elf(hip_fatbin=bundle("gfx942", "gfx12-generic")))
    result = gpuready.inspect(library)
    served = {row.generation for row in result.generations if row.reach == "native"}
    assert (served, result.cuda, result.driver) == ({"CDNA 3", "RDNA 4"}, None, None)


def test_amds_split_wheels_are_not_taken_for_cpu_only(tmp_path):
    reference = kpack_reference("x", "../.kpack/x_@GFXARCH@.kpack")
    host = gpuready.inspect(wheel(tmp_path, {"x/lib/x.so": elf(rocm_kpack_ref=reference)}))
    assert (host.accelerators, host.findings[0].cause, host.ok) == (None, "unchecked", True)
    device = wheel(tmp_path, {"x/.kpack/x_gfx1201.kpack": kpack("x", "gfx1201")})
    assert gpuready.inspect(device).architectures == ("gfx1201",)


def test_a_cpu_only_target_says_so(tmp_path, environment):
    for target in (write(tmp_path / "x.so", elf()), wheel(tmp_path, {"a.py": ""}), "plain"):
        result = run("inspect", target, "--python", environment)
        assert (result.status, "is CPU-only" in result.out) == (0, True)


def test_a_library_that_only_links_cuda_is_not_cpu_only(tmp_path):
    result = gpuready.inspect(write(tmp_path / "x.dll", pe(["cudart64_12.dll"])))
    assert (result.accelerators, result.cuda, result.cuda_source) == (("cuda",), "12", "linked")
    assert result.driver.windows == "527.41"


@pytest.mark.parametrize("name", ["fast-attn", "Fast_Attn", "fast_ops"])
def test_a_package_is_found_by_distribution_or_module(environment, name):
    assert gpuready.inspect(name, python=environment).architectures == ("sm_80",)


@pytest.mark.parametrize(
    ("name", "message"), [("absent", "nor an installed"), ("linked", "without a list of its files")]
)
def test_a_package_whose_files_are_unknown_is_refused(environment, name, message):
    with pytest.raises(gpuready.UsageError, match=message):
        gpuready.inspect(name, python=environment)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("x.so", None, "There is no file"),
        ("x.so", b"", "is empty"),
        ("x.so", AMPERE[:-70], "is cut short"),
        ("x.dll", pe(nv_fatbin=fatbin("sm_80"))[:-1], "is cut short"),
        ("x.so", b"\xcf\xfa\xed\xfe" + bytes(60), "is for macOS"),
        ("notes.txt", b"hello", "is not an ELF or PE library"),
        ("x.whl", b"<html>", "is not a wheel"),
        ("x.whl", b"PK\3\4" + bytes(99), "is cut short"),
        ("x.zip", b"PK\5\6" + bytes(18), "not a wheel"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(tmp_path, name, data, message):
    with pytest.raises(gpuready.UsageError, match=message):
        gpuready.inspect(tmp_path / name if data is None else write(tmp_path / name, data))


def test_bad_input_exits_2(tmp_path):
    result = run("inspect", wheel(tmp_path, {"x.so": AMPERE[:99]}), "--json")
    assert (result.status, result.causes, "x.so is cut short" in result.err) == (
        2,
        ["unreadable"],
        True,
    )


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes and links")
def test_damage_among_many_libraries_is_a_finding(tmp_path):
    write(tmp_path / "good.so.1", AMPERE)
    write(tmp_path / "short.so", AMPERE[:99])
    os.mkfifo(tmp_path / "pipe.so")
    for name, target in (("good.so", "good.so.1"), ("loop.so", "loop.so"), ("up", ".")):
        (tmp_path / name).symlink_to(target)
    result = gpuready.inspect(tmp_path)
    assert (result.ok, result.architectures, len(result.libraries)) == (True, ("sm_80",), 1)
    assert [each.summary.split()[0] for each in result.findings] == [
        "loop.so",
        "pipe.so",
        "short.so",
    ]


def test_a_frameworks_other_libraries_do_not_stand_in_for_its_damaged_one(tmp_path):
    members = {**TORCH, "torch/lib/libtorch_cuda.so": b""}
    result = gpuready.inspect(wheel(tmp_path, members, "torch", "2.5.1"))
    assert (result.ok, result.accelerators, result.architectures) == (False, None, ())


def test_a_members_name_is_never_a_path(tmp_path):
    scratch, outside = tmp_path / "scratch", tmp_path / "outside.so"
    scratch.mkdir()
    archive = wheel(
        tmp_path, {"../../outside.so": AMPERE, str(outside): AMPERE, "../in.so": AMPERE}
    )
    assert len(run("inspect", archive, "--json", TMPDIR=scratch).json["libraries"]) == 3
    assert sorted(tmp_path.rglob("*")) == [archive, scratch]


def test_a_zip_bomb_is_refused_and_a_false_size_is_not_believed(tmp_path):
    archive = wheel(tmp_path, {"bomb.so": AMPERE + bytes(48 << 20)})
    with pytest.raises(gpuready.UsageError, match="zip bomb"):
        gpuready.inspect(archive)

    size = struct.pack("<I", len(AMPERE) + (48 << 20))
    archive.write_bytes(archive.read_bytes().replace(size, struct.pack("<I", 999)))
    with pytest.raises(gpuready.UsageError, match="cannot be unpacked"):
        gpuready.inspect(archive)

    with zipfile.ZipFile(archive, "w", zipfile.ZIP_BZIP2) as unbounded:
        unbounded.writestr("x.so", AMPERE)
    with pytest.raises(gpuready.UsageError, match="wheels do not use"):
        gpuready.inspect(archive)


def test_each_example_is_a_gpu_of_its_row():
    examples = example_gpus()
    for rows in (examples.nvidia, *examples.amd.values()):
        for target, names in rows.items():
            for name in names:
                assert [m.compute_capability or m.gfx for m in models_named(name)] == [target], name
