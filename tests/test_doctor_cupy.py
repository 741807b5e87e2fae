"""The doctor on real CuPy wheels, held to what they really do."""

import pytest
from support.breakages import (
    add,
    assert_agrees_with_maps,
    assert_same_from_snapshot,
    carry_out,
    doctor,
    errors,
    make_env,
    really,
    remove,
    with_path,
)
from support.command import gpuready

BARE, WITH_LIBRARIES = "cupy-cuda12x==14.3.0", "cupy-cuda12x[ctk]==14.3.0"
NVRTC = "import cupy; print(cupy.cuda.nvrtc.getVersion()[0])"
HEADERS = "import cupy; print(cupy._core.core.add_runtime_include_dirs(()))"
# With no GPU, making a handle fails once the library has been opened.
EVERY_LIBRARY = """import contextlib, cupy
cuda = cupy.cuda
cuda.nvrtc.getVersion(), cuda.curand.getVersion(), cuda.cufft.getVersion()
for library in cuda.cublas, cuda.cusparse:
    with contextlib.suppress(RuntimeError):
        library.create()
cuda.cusolver._getVersion()"""


def severities(result):
    return {each["severity"] for each in result.json["findings"]}


@pytest.mark.large
def test_its_own_extra_is_healthy_whatever_the_loader_would_find(env, tmp_path, driver):
    make_env(env, WITH_LIBRARIES)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/libnvrtc.so.12").touch()
    assert errors(doctor(env)) == []
    for variables in (driver(), with_path(driver(), tmp_path / "other")):
        assert severities(doctor(env, **variables)) <= {"info"}
        assert assert_agrees_with_maps(env, "cupy", EVERY_LIBRARY, **variables) > 8
    assert_same_from_snapshot(env, tmp_path, **driver())


@pytest.mark.large
@pytest.mark.parametrize("spec", ["cupy", "cupy==13.6.0"])
def test_what_install_makes_is_healthy(env, driver, spec):
    machine = ("--gpu", "T4", "--driver", "575.57.08")
    result = gpuready("install", spec, *machine, "--env", env, "--yes")
    assert result.status == 0, result.out
    present = driver(driver="575.57.08", cuda=12090)
    assert errors(doctor(env)) == []
    assert severities(doctor(env, **present)) <= {"info"}
    code = f"import cupy.cuda.cufft\n{EVERY_LIBRARY}" if "13" in spec else EVERY_LIBRARY
    assert assert_agrees_with_maps(env, "cupy", code, **present) > 8


@pytest.mark.large
def test_the_bare_wheel_has_no_cuda(env, tmp_path, driver):
    make_env(env, BARE)
    if really(env, NVRTC, **driver()).returncode == 0:
        pytest.skip("needs a system without NVRTC")
    assert "DynamicLibNotFoundError" in really(env, NVRTC, **driver()).stderr
    result = doctor(env, **driver())
    assert (result.status, result.causes[0]) == (1, "library-missing")
    assert_same_from_snapshot(env, tmp_path, **driver())

    carry_out(result.first)
    assert really(env, EVERY_LIBRARY, **driver()).returncode == 0
    assert str(env) in really(env, HEADERS, **driver()).stdout
    assert severities(doctor(env, **driver())) <= {"info"}


@pytest.mark.large
def test_release_13_does_not_look_among_the_wheels(env, driver):
    make_env(env, WITH_LIBRARIES)
    add(env, "cupy-cuda12x==13.6.0")
    assert "failed to load libnvrtc.so.12" in really(env, NVRTC, **driver()).stderr
    result = doctor(env, **driver())
    assert errors(result) == ["library-missing"]

    named = carry_out(result.first, **driver())
    assert really(env, NVRTC, **named).stdout == "12\n"
    assert errors(doctor(env, **named)) == []


@pytest.mark.large
def test_cuda_13_wheels_are_taken_before_its_own(env, driver):
    make_env(env, WITH_LIBRARIES)
    add(env, "--no-deps", "nvidia-cuda-nvrtc==13.2.86", "nvidia-cufft==12.2.0.57")
    assert really(env, NVRTC, **driver()).stdout == "13\n"
    assert errors(doctor(env, **driver())) == ["library-conflict"]

    new = driver(driver="595.45.04", cuda=13020)
    assert "libcufft.so.11: cannot open" in really(env, EVERY_LIBRARY, **new).stderr
    result = doctor(env, **new)
    assert (result.status, result.causes[0]) == (0, "library-missing")
    assert "libcufft.so.11" in " ".join(result.first["evidence"])


@pytest.mark.large
def test_two_wheels_overwrite_each_other(env, driver):
    make_env(env, WITH_LIBRARIES)
    add(env, "cupy-cuda13x==14.2.0")
    done = really(env, EVERY_LIBRARY, **driver())
    assert "multiple CuPy packages" in done.stderr
    assert "libcufft.so.12: cannot open" in done.stderr
    result = doctor(env, **driver())
    assert (result.status, result.causes[0]) == (1, "package-conflict")

    carry_out(result.first)
    assert really(env, EVERY_LIBRARY, **driver()).returncode == 0
    assert errors(doctor(env, **driver())) == []


@pytest.mark.large
def test_a_library_that_only_some_operations_use_is_a_warning(env, driver):
    make_env(env, WITH_LIBRARIES)
    remove(env, "nvidia-cufft-cu12")
    assert really(env, NVRTC, **driver()).stdout == "12\n"
    assert "libcufft.so" in really(env, EVERY_LIBRARY, **driver()).stderr
    result = doctor(env, **driver())
    assert (result.status, result.causes[0]) == (0, "library-missing")

    carry_out(result.first)
    assert really(env, EVERY_LIBRARY, **driver()).returncode == 0
