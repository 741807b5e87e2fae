"""The doctor on real JAX wheels, held to what JAX then does."""

import pytest
from support.breakages import (
    add,
    assert_agrees_with_maps,
    assert_same_from_snapshot,
    carry_out,
    doctor,
    errors,
    loose_libraries,
    make_env,
    really,
    remove,
    site_packages,
    with_path,
)
from support.command import verified_install

from gpuready._probe.installed_pythons import installed_python

pytestmark = pytest.mark.large

RELEASE, EARLIER = "0.12.1", "0.11.2"
# JAX uses no GPU without NVIDIA's device files, but its plugin loads and checks the libraries.
START = "import jax; jax.devices()"
STATE = f"""{START}
from jax._src import xla_bridge
from jaxlib import gpu_solver
print("cuda" in xla_bridge._backend_factories, gpu_solver._cusolver is not None)
"""
# What cuDNN does before its first convolution, which would need a context.
ENGINES = f"""{START}
import ctypes
graph = ctypes.CDLL("libcudnn_graph.so.9")
loader = graph._ZN5cudnn5graph13LibraryLoader11getInstanceEv
loader.restype = ctypes.c_void_p
print(graph._ZN5cudnn5graph13LibraryLoader13loadLibrariesEv(ctypes.c_void_p(loader())))
"""


@pytest.fixture(scope="module")
def python():
    found = installed_python(["3.12"])
    return found[0] if found else pytest.skip("needs Python 3.12")


@pytest.fixture
def jax(env, python):
    return make_env(env, f"jax[cuda12]=={RELEASE}", python=python)


def works(folder, **variables):
    done = really(folder, STATE, **variables)
    return done.stdout.split() == ["True", "True"] and "Traceback" not in done.stderr


def test_a_healthy_environment(jax, driver, tmp_path):
    assert errors(doctor(jax)) == errors(doctor(jax, **driver())) == []
    assert works(jax, **driver())
    assert assert_agrees_with_maps(jax, "jax", START, **driver()) > 12
    assert_same_from_snapshot(jax, tmp_path, **driver())


@pytest.mark.parametrize("release", ["0.4.38", RELEASE])
@pytest.mark.usefixtures("python")
def test_what_install_makes_is_healthy(env, driver, release):
    machine = ("--gpu", "T4", "--driver", "535.183.01", "--python-version", "3.12")
    verified_install(env, f"jax=={release}", *machine)
    assert errors(doctor(env)) == errors(doctor(env, **driver())) == []
    check = "from jax._src import xla_bridge; xla_bridge._check_cuda_versions()"
    assert (
        assert_agrees_with_maps(env, "jax", START if release == RELEASE else check, **driver()) > 9
    )


def test_libraries_from_outside_the_environment(jax, python, driver, tmp_path):
    local = make_env(tmp_path / "local", f"jax[cuda12-local]=={RELEASE}", python=python)
    variables = with_path(driver(), *site_packages(jax).glob("nvidia/*/lib"))
    assert errors(doctor(local, **variables)) == []
    assert works(local, **variables)
    assert assert_agrees_with_maps(local, "jax", START, **variables) > 9


def test_an_old_cusparse_on_the_path_is_not_used(jax, driver, tmp_path):
    old = loose_libraries(tmp_path / "old", "nvidia-cusparse-cu12==12.0.1.140")
    variables = with_path(driver(), old)
    assert {f["severity"] for f in doctor(jax, **variables).json["findings"]} == {"info"}
    assert works(jax, **variables)


def test_an_old_nvjitlink_on_the_path_is_blamed_and_not_cusparse(jax, driver, tmp_path):
    old = loose_libraries(tmp_path / "old", "nvidia-nvjitlink-cu12==12.1.105")
    variables = with_path(driver(), old)
    assert "Unable to load cuSPARSE" in really(jax, START, **variables).stderr
    result = doctor(jax, **variables)
    assert (errors(result), "nvJitLink" in result.first["summary"]) == (["library-conflict"], True)
    assert_same_from_snapshot(jax, tmp_path, **variables)
    assert works(jax, **carry_out(result.first, **variables))


def test_an_old_cudnn_on_the_path_supplies_only_the_engines(jax, driver, tmp_path):
    old = loose_libraries(tmp_path / "old", "nvidia-cudnn-cu12==9.0.0.312")
    variables = with_path(driver(), old)
    assert really(jax, ENGINES, **driver()).stdout == "0\n"
    assert really(jax, ENGINES, **variables).stdout != "0\n"
    result = doctor(jax, **variables)
    assert (errors(result), "cuDNN" in result.first["summary"]) == (["library-conflict"], True)


@pytest.mark.parametrize(
    ("change", "symptom"),
    [
        ([f"jaxlib=={EARLIER}"], "this version of jax requires"),
        ([f"jax-cuda12-plugin=={EARLIER}"], "not compatible with the installed jaxlib"),
        (["--no-deps", f"jax-cuda12-pjrt=={EARLIER}"], "plugin configuration error"),
        ([f"jax-cuda13-plugin=={RELEASE}"], "ALREADY_EXISTS"),
    ],
)
def test_parts_that_do_not_go_together(jax, driver, change, symptom):
    add(jax, *change)
    assert symptom in really(jax, START, **driver()).stderr
    result = doctor(jax, **driver())
    assert (result.status, result.causes[0]) == (1, "package-conflict")
    carry_out(result.first)
    assert (errors(doctor(jax, **driver())), works(jax, **driver())) == ([], True)


def test_a_library_that_its_start_up_check_insists_on(jax, driver):
    remove(jax, "nvidia-cufft-cu12")
    assert "Unable to load cuFFT" in really(jax, START, **driver()).stderr
    result = doctor(jax, **driver())
    assert (result.status, result.causes[0]) == (1, "library-missing")
    unchecked = {**driver(), "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": 1}
    assert (errors(doctor(jax, **unchecked)), works(jax, **unchecked)) == ([], True)
    carry_out(result.first)
    assert works(jax, **driver())


def test_a_variable_that_puts_the_gpu_aside(jax, driver):
    assert errors(doctor(jax, **driver(), JAX_PLATFORMS="cuda,cpu")) == []
    result = doctor(jax, **driver(), JAX_PLATFORMS="cpu")
    assert (result.causes[0], result.first["fix"]["commands"]) == (
        "misconfigured",
        ["unset JAX_PLATFORMS"],
    )


def test_the_plain_package_is_for_the_cpu(env, python, driver):
    make_env(env, f"jax=={RELEASE}", python=python)
    assert really(env, STATE, **driver()).stdout == "False False\n"
    assert errors(doctor(env)) == []
    assert errors(doctor(env, **driver())) == ["cpu-only-build"]


def test_numpy_2_under_an_old_release(env, python):
    make_env(env, "jax[cpu]==0.4.23", "numpy>=2", python=python)
    assert really(env, START).returncode == 1
    result = doctor(env)
    assert (result.status, result.causes[0]) == (1, "abi-mismatch")
    carry_out(result.first)
    assert really(env, START).returncode == 0
