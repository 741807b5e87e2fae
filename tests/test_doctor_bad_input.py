"""Whatever the files hold, the doctor gives a finding. `gpuready` fails a test on a traceback."""

import json
import os
import random
import sys

import msgspec
import pytest
from support.breakages import doctor, errors, really
from support.command import gpuready

import gpuready as library


def _foreign(file):
    data = bytearray(file.read_bytes())
    data[18:20] = (243).to_bytes(2, "little")  # RISC-V
    file.write_bytes(data)


def _in_its_place(make):
    def damage(file):
        file.unlink()
        make(file)

    return damage


DAMAGES = {
    "empty": lambda file: file.write_bytes(b""),
    "truncated": lambda file: file.write_bytes(file.read_bytes()[:700]),
    "text": lambda file: file.write_text("version https://git-lfs.example/spec/v1\n" * 9),
    "foreign": _foreign,
    "loop": _in_its_place(lambda file: file.symlink_to(file.name)),
    "dangling": _in_its_place(lambda file: file.symlink_to("gone")),
    "folder": _in_its_place(os.mkdir),
    "pipe": _in_its_place(os.mkfifo),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["libcudnn.so.9", "libtorch_cuda.so"])
def test_a_damaged_library_is_named_and_its_wheel_reinstalled(toy, damage, name):
    DAMAGES[damage](toy.library(name))
    if damage != "pipe":  # the real loader waits for ever
        assert really(toy.folder, "import torch").returncode
    result = doctor(toy.folder, "--gpu", "A10")
    assert errors(result) == ["library-missing"]
    assert name in " ".join((result.first["summary"], *result.first["evidence"]))
    assert "--force-reinstall" in result.first["fix"]["commands"][0]


def test_an_unreadable_folder_is_not_called_missing(toy):
    folder = toy.library("libcudnn.so.9").parent
    folder.chmod(0)
    # Root reads everything, unless it gives that right up.
    drop = "import ctypes; [ctypes.CDLL(None).prctl(24, right) for right in (1, 2)]; "
    run = f"import os, sys; os.execv({sys.executable!r}, [{sys.executable!r}, *sys.argv[1:]])"
    code = (
        f"import sys; sys.argv[1:] = {['-m', 'gpuready', '--json', '--python', str(toy.folder)]}; "
    )
    done = really(toy.folder, code + drop + run)
    folder.chmod(0o755)
    found = [f["cause"] for f in json.loads(done.stdout)["findings"] if f["severity"] == "error"]
    assert found == ["permission"]


@pytest.mark.parametrize("script", ["#!/bin/sh\nkill -SEGV $$\n", "#!/bin/sh\necho hi\n", ""])
def test_a_dead_interpreter_is_a_finding(toy, driver, script):
    (toy.folder / "bin/python").unlink()
    (toy.folder / "bin/python").write_text(script)
    (toy.folder / "bin/python").chmod(0o755)
    result = doctor(toy.folder, **driver())
    assert (errors(result), result.json["stack"][0]["status"]) == (["python-broken"], "ok")
    assert errors(doctor(toy.folder, "--gpu", "A10")) == ["python-broken"]


def test_an_active_environment_that_is_gone_is_a_finding(tmp_path):
    assert errors(gpuready("--json", VIRTUAL_ENV=tmp_path / "gone")) == ["python-broken"]


def test_a_hanging_driver_does_not_keep_the_rest_from_being_checked(toy, driver):
    toy.remove("nvidia-cudnn-cu12")
    hanging = driver(nvml="hang", libcuda="hang")
    result = doctor(toy.folder, GPUREADY_DRIVER_TIMEOUT=0.5, **hanging)
    assert errors(result) == ["driver-state", "library-missing"]


def test_names_that_are_not_text(toy, tmp_path):
    folder = os.fsdecode(os.fsencode(tmp_path) + b"/caf\xe9")
    os.mkdir(folder)
    toy.remove("nvidia-cuda-nvrtc-cu12")
    for arguments in (["--json"], ["-v"], ["--format", "markdown"]):
        result = gpuready("--python", toy.folder, *arguments, cwd=folder, LD_LIBRARY_PATH=folder)
        assert (result.status, "NVRTC" in result.out) == (1, True)


def test_mangled_metadata(toy):
    chance = random.Random(4)
    toy.add("torchvision", "0.20.1", "vision", ["torch==2.5.1; python_version >= '3'"])
    hook = toy.site / "gpuready-torch.pth"
    hook.write_text("# x.watch('torch', ['torch/lib/libtorch_cpu.so'], {'A': '{here}'})\n")
    files = [*toy.site.glob("*.dist-info/*"), toy.site / "torch/version.py", hook]
    junk = [b"", b"\0", b'"', b",", b"\n", b"\xff", b"((", b"==", b"; x", b"\xc2\xb2", b"9" * 5000]
    for _ in range(40):
        originals = {file: file.read_bytes() for file in chance.sample(files, 4)}
        for file, data in originals.items():
            at = chance.randrange(len(data) + 1)
            file.write_bytes(data[:at] + chance.choice(junk) + data[at + chance.randrange(3) :])
        diagnosis = library.doctor(python=toy.folder, gpu="A10")
        assert diagnosis.stack[0].status == "ok"
        for file, data in originals.items():
            file.write_bytes(data)


def test_snapshots_edited_by_hand(toy, driver, tmp_path):
    toy.remove("nvidia-cuda-nvrtc-cu12")
    toy.add("torchvision", "0.21.0", "later-vision", ["torch==2.6.0"])
    variables = {**driver(), "LD_PRELOAD": toy.parts / "old-nccl/nvidia/nccl/lib/libnccl.so.2"}
    text = gpuready("probe", "--python", toy.folder, "--json", **variables).out
    chance, outcomes = random.Random(7), set()
    for _ in range(300):
        document = json.loads(text)
        places = list(_places(document))
        for holder, key in chance.sample(places, 3):
            holder[key] = chance.choice(_others(holder[key]))
        try:
            (tmp_path / "s.json").write_text(json.dumps(document))
            outcomes.add(bool(msgspec.to_builtins(library.doctor(snapshot=tmp_path / "s.json"))))
        except library.UsageError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def _places(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from _places(value)


def _others(value):
    return ["", "x", "1", "sm_", None] if isinstance(value, str) else [type(value)(), None]
