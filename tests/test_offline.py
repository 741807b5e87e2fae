"""download from an index on loopback, and install from the folder. The wheels are stand-ins."""

import hashlib
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import pytest
from support.command import CLOSED, gpuready
from support.compiler import library_with_kernels
from support.index import Index, make_wheel

import gpuready as api
from gpuready._offline.manifest import open_folder

PYTHON = "{}.{}".format(*sys.version_info)
A10 = ("--gpu", "A10", "--driver", "535.183.01")
MANIFEST = "gpuready-offline.json"
TORCH = "torch-2.10.0+cu126-py3-none-any.whl"
NUMPY = "numpy-2.0-py3-none-any.whl"
# What the offline machine's own settings may name.
NO_INDEX = {"PIP_INDEX_URL": CLOSED, "UV_DEFAULT_INDEX": CLOSED, "GPUREADY_CONDA_MIRROR": CLOSED}


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    library = library_with_kernels(folder / "kernels.so", "ampere")
    made = {name: make_wheel(folder, name, "2.0", {}) for name in ("pip", "numpy")}
    for name, version, cuda in (("vendor", "2.10.0+cu126", "12.6"), ("default", "2.10.0", "12.8")):
        files = {"torch/__init__.py": "", "torch/version.py": f"cuda = {cuda!r}\n"}
        files["torch/lib/libtorch_cuda.so"] = library
        made[name] = make_wheel(folder, "torch", version, files, ["numpy"])
    return made


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    """Of a machine that has this Python."""
    file = tmp_path_factory.mktemp("machine") / "snapshot.json"
    file.write_text(gpuready("probe", "--python", sys.executable, "--json").out)
    return file


def stock(index, wheels):
    for name in ("pip", "numpy"):
        index.publish(f"/simple/{name}/", wheels[name])
    index.publish("/simple/torch/", wheels["default"])
    index.publish("/vendor/cu126/torch/", wheels["vendor"])


@pytest.fixture
def download(index, wheels, only_loopback, snapshot, tmp_path):
    stock(index, wheels)

    def run(*more, machine=("--from", snapshot, *A10), yes=("--yes",), **variables):
        arguments = ("torch==2.10.0", *machine, "-o", tmp_path / "out", *yes, "--json", *more)
        settings = only_loopback | {"GPUREADY_CONDA_MIRROR": f"{index.url}/conda"} | variables
        return gpuready("download", *arguments, cwd=tmp_path, **settings)

    return run


@pytest.fixture(scope="module")
def made(wheels, snapshot, tmp_path_factory):
    """One folder for the tests of install. Its index is gone by then."""
    root, index = tmp_path_factory.mktemp("made"), Index()
    stock(index, wheels)
    result = gpuready(
        *("download", "torch==2.10.0", "--from", snapshot, *A10, "-o", root / "out", "--yes"),
        **dict.fromkeys(name for name in os.environ if name.startswith(("PIP_", "UV_")))
        | {"PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": 1, "UV_CACHE_DIR": root / "cache"}
        | {"PIP_INDEX_URL": f"{index.url}/simple", "GPUREADY_TORCH_MIRROR": f"{index.url}/vendor"},
    )
    index.close()
    assert result.status == 0, result.out + result.err
    assert "gpuready install --offline out" in result.out
    return root / "out"


@pytest.fixture
def folder(made, tmp_path):
    return Path(shutil.copytree(made, tmp_path / "moved here, 离线 #1"))


@pytest.fixture
def install(tmp_path):
    def run(folder, *more, machine=A10, where=("--env", tmp_path / "env"), **variables):
        arguments = ("--offline", folder, *machine, *where, "--yes", "--keep", "--json", *more)
        settings = NO_INDEX | {"UV_CACHE_DIR": tmp_path / "other cache"} | variables
        return gpuready("install", *arguments, **settings)

    return run


def installed(env):
    return {path.stem for path in env.glob("lib/*/site-packages/*.dist-info")}


def saved(folder):
    return {path.name for path in folder.rglob("*") if path.is_file()}


def retagged(wheel, tags):
    return Path(shutil.copy(wheel, str(wheel).replace("py3-none-any", tags)))


def edit_manifest(folder, change):
    manifest = json.loads((folder / MANIFEST).read_text())
    change(manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest))


def add_conda_python(index, subdir):
    data = b"stands in for a package"
    record = {"name": "python", "version": "3.12.1", "build": "0", "build_number": 0}
    record |= {"subdir": subdir, "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    index.content[f"/conda/{subdir}/python-3.12.1-0.conda"] = data
    for each, packages in ((subdir, {"python-3.12.1-0.conda": record}), ("noarch", {})):
        repodata = {"info": {"subdir": each}, "packages": {}, "packages.conda": packages}
        index.content[f"/conda/{each}/repodata.json"] = json.dumps(repodata).encode()


def test_a_moved_folder_installs_what_it_was_made_for_and_asks_no_index(
    folder, install, index, tmp_path
):
    make_wheel(folder / "wheels", "numpy", "2.1", {})  # a stray, which nothing has checked
    mirrors = dict.fromkeys((*NO_INDEX, "GPUREADY_TORCH_MIRROR", "UV_FIND_LINKS"), index.url)
    result = install(folder, **mirrors)
    assert installed(tmp_path / "env") == {"torch-2.10.0+cu126", "numpy-2.0", "pip-2.0"}, result.out
    assert index.requests == []


def test_an_existing_environment_is_changed_and_mended_from_the_folder(folder, install, tmp_path):
    env = tmp_path / "theirs"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", env], check=True)
    result = install(folder, "torch", where=("--python", env))
    assert installed(env) == {"torch-2.10.0+cu126", "numpy-2.0"}, result.out
    (library,) = env.rglob("libtorch_cuda.so")
    library.unlink()
    arguments = ("--offline", folder, *A10, "--python", env, "--yes", "--keep", "--json")
    result = gpuready("fix", *arguments, **NO_INDEX, UV_CACHE_DIR=tmp_path / "third cache")
    assert library.exists(), result.out


@pytest.mark.parametrize(
    ("arguments", "cause", "words"),
    [
        (("--gpu", "RTX 5090"), "arch-unsupported", "no kernels for the"),
        (("--gpu", "A10", "--driver", "470.82"), "driver-too-old", "needs driver 525"),
        (("--gpu", "gfx1100"), "offline-mismatch", "is for NVIDIA GPUs"),
        (("--gpu", "none"), "offline-mismatch", "for no GPU"),
        ((*A10, "--python-version", "3.9"), "offline-mismatch", f"Python {PYTHON}, not 3.9"),
        ((*A10, "--glibc", "2.17"), "no-build-for-platform", "needs glibc 2.28"),
        ((*A10, "jax"), "offline-mismatch", "has no jax"),
        ((*A10, "torch==2.5.1"), "offline-mismatch", "has no torch==2.5.1"),
        ((*A10, "torch", "torchvision"), "offline-mismatch", "has no torchvision"),
        ((*A10, "torch", "requests"), "offline-mismatch", "lacks packages"),
    ],
)
def test_another_machine_or_request_is_refused(made, install, tmp_path, arguments, cause, words):
    result = install(made, machine=arguments)
    assert (result.status, result.causes[0]) == (1, cause)
    assert words in " ".join([result.first["summary"], *result.first["evidence"]])
    assert not (tmp_path / "env").exists()


def test_the_real_driver_is_held_against_the_folder(made, install, driver):
    result = install(made, machine=(), **driver("GeForce RTX 5090=12.0"))
    assert (result.status, result.causes[0]) == (1, "arch-unsupported")


def test_a_build_that_the_catalog_lacks_is_taken_from_the_manifest(folder, install, tmp_path):
    edit_manifest(folder, lambda m: m["builds"]["torch"].update(index=f"{CLOSED}/new", later=1))
    assert install(folder).json["builds"][0]["index"] == f"{CLOSED}/new"
    assert "torch-2.10.0+cu126" in installed(tmp_path / "env")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda f: (f / "wheels" / TORCH).unlink(), "any.whl is missing"),
        (lambda f: os.truncate(f / "wheels" / TORCH, 10), "has 10 bytes"),
        (lambda f: (w := f / "wheels" / TORCH).write_bytes(w.read_bytes()[::-1]), "checksum"),
        (lambda f: (f / MANIFEST).unlink(), "not a finished folder"),
        (lambda f: os.truncate(f / MANIFEST, 100), "is damaged"),
        (lambda f: (f / MANIFEST).write_text('{"format": 2}'), "newer gpuready"),
        (lambda f: edit_manifest(f, lambda m: m["builds"]["torch"].clear()), "is damaged"),
        (lambda f: edit_manifest(f, lambda m: m["files"][0].update(path="../x")), "outside"),
    ],
)
def test_a_damaged_folder_is_refused(folder, tmp_path, damage, words):
    damage(folder)
    with pytest.raises(api.UsageError, match=words) as raised:
        api.install(offline=folder, env=tmp_path / "env", gpu="A10", yes=True)
    assert raised.value.finding.cause == "offline-folder"
    assert not (tmp_path / "env").exists()


def test_a_stored_manifest_of_format_1_is_still_read(tmp_path):
    shutil.copy(Path(__file__).parent / "data/offline-1.json", tmp_path / MANIFEST)
    folder = open_folder(tmp_path)
    assert (folder.manifest.python, folder.entries["onnxruntime"].version) == ("3.14", "1.32.0")
    assert len(folder.manifest.files) == 59


def test_nothing_is_downloaded_without_consent(download, index, tmp_path):
    result = download(yes=())
    assert (result.status, result.causes) == (2, ["no-consent"])
    assert "To download: 3 files" in result.err
    assert not (tmp_path / "out").exists()


def test_a_second_run_fetches_only_what_is_missing_or_damaged(download, index, tmp_path):
    first = download()
    os.truncate(tmp_path / "out/wheels" / NUMPY, 10)
    index.requests.clear()
    second = download()
    # uv looks into a vendor's wheel for its requirements.
    fetched = [path for path in index.requests if path.endswith(".whl") and TORCH not in path]
    assert fetched == [f"/files/{NUMPY}"]
    assert (second.json["fetched"], second.json["files"]) == (1, first.json["files"])


def test_a_wrong_hash_leaves_no_file(download, index, tmp_path):
    index.content[f"/files/{NUMPY}"] += b"more"
    result = download()
    assert (result.status, result.causes) == (3, ["checksum"])
    assert not [name for name in saved(tmp_path / "out") if "numpy" in name or name == MANIFEST]


def test_a_download_that_breaks_off_leaves_no_file(download, index, tmp_path):
    metadata = index.content[f"/files/{NUMPY}.metadata"]

    def serve(server):
        for body, length in ((metadata, len(metadata)), (b"half", 900)):
            with server.accept()[0] as client:
                client.recv(65536)
                client.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (length, body))

    with socket.create_server(("127.0.0.1", 0)) as server:
        elsewhere = f"http://127.0.0.1:{server.getsockname()[1]}/".encode()
        page = index.content["/simple/numpy/"]
        index.content["/simple/numpy/"] = page.replace(b"/files/", elsewhere)
        threading.Thread(target=serve, args=(server,), daemon=True).start()
        result = download()
    assert (result.status, result.causes) == (3, ["network"])
    assert "broke off" in result.first["evidence"][0]
    assert not [name for name in saved(tmp_path / "out") if "numpy" in name or name == MANIFEST]


def test_a_vendors_files_that_fail_lead_to_a_new_plan(download, index, tmp_path):
    begun = (tmp_path / "out").exists
    index.before_file = lambda path: 503 if "+cu126" in path and begun() else None
    result = download()
    assert (result.status, result.json["builds"][0]["cuda"]) == (0, "12.8")
    assert "index-unreachable" in result.causes


def test_a_vendor_without_checksums(download, install, index, tmp_path):
    index.content["/vendor/cu126/torch/"] = f'<a href="/files/{TORCH}">{TORCH}</a>'.encode()
    assert [download().json["fetched"] for _ in range(2)] == [3, 0]
    install(tmp_path / "out")
    assert "torch-2.10.0+cu126" in installed(tmp_path / "env")


def test_another_system_gets_its_wheels_and_a_python_and_no_password(
    download, install, index, tmp_path
):
    del index.content["/simple/numpy/"]
    numpy = make_wheel(tmp_path, "numpy", "2.0", {})
    for tags in ("cp312-cp312-win_amd64", "cp311-cp311-win_amd64", "cp312-cp312-linux_x86_64"):
        index.publish("/simple/numpy/", retagged(numpy, tags))
    add_conda_python(index, "win-64")
    index.password = "s3cret"
    private = index.url.replace("//", "//user:s3cret@")
    result = download(
        machine=(*A10[:2], "--driver", "551.61", "--os", "windows", "--python-version", "3.12"),
        PIP_INDEX_URL=f"{private}/simple",
        GPUREADY_TORCH_MIRROR=f"{private}/vendor",
        GPUREADY_CONDA_MIRROR=f"{private}/conda",
        XDG_CACHE_HOME=tmp_path / "caches",
    )
    out = tmp_path / "out"
    assert {"numpy-2.0-cp312-cp312-win_amd64.whl", "python-3.12.1-0.conda"} < saved(out), result.err
    texts = [path.read_bytes() for path in out.rglob("*") if path.is_file()]
    assert b"s3cret" not in b"".join([*texts, result.out.encode(), result.err.encode()])
    assert "for windows-x86_64, not linux" in install(out).first["summary"]


def test_pips_proxy_is_used(download, index, tmp_path):
    unset = {f"{name}_proxy": None for name in ("no", "http", "https", "all")}
    unset |= {name.upper(): None for name in unset}
    addresses = {"PIP_INDEX_URL": f"{CLOSED}/simple", "GPUREADY_TORCH_MIRROR": f"{CLOSED}/vendor"}
    assert download(PIP_PROXY=index.url, **addresses, **unset).status == 0
    assert TORCH in saved(tmp_path / "out")


BACKEND = """
import shutil
def build_wheel(folder, *_, **__):
    shutil.copy({wheel!r}, folder)
    return {wheel!r}
"""


@pytest.mark.parametrize("tags", ["py3-none-any", f"py3-none-linux_{os.uname().machine}"])
def test_a_source_is_built_only_where_the_wheel_suits_that_machine(
    download, install, snapshot, tmp_path, tags
):
    wheel = make_wheel(tmp_path, "extra", "1.0", {"extra.py": ""})
    wheel = wheel if "any" in tags else retagged(wheel, tags)
    project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    project += '[project]\nname = "extra"\nversion = "1.0"\n'
    with tarfile.open(tmp_path / "extra-1.0.tar.gz", "w:gz") as archive:
        archive.add(wheel, f"extra-1.0/{wheel.name}")
        backend = BACKEND.format(wheel=wheel.name)
        for name, text in (("pyproject.toml", project), ("backend.py", backend)):
            member = tarfile.TarInfo(f"extra-1.0/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    (tmp_path / "more.txt").write_text("./extra-1.0.tar.gz")
    result = download("-r", "more.txt", machine=("--from", snapshot, *A10, "--glibc", "2.28"))
    if "any" in tags:
        install(tmp_path / "out")
        assert "extra-1.0" in installed(tmp_path / "env"), result.err
    else:
        assert (result.status, result.causes) == (1, ["no-build-for-platform"])
        assert "extra has no wheel" in result.first["summary"]
