"""Which lines of a user's start-up files are pointed out for a variable."""

import json
import os
import subprocess
import sys

import pytest
from msgspec.structs import replace

from gpuready._model.snapshot import ReportedPython
from gpuready._probe.shell_settings import where_set

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these are Unix's shells")

# This machine's own files may set LD_LIBRARY_PATH.
NAME = "SOME_PATH"


@pytest.fixture
def found(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for name in ("ZDOTDIR", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    python = replace(ReportedPython("3.12.1"), prefix=str(tmp_path / "env"))

    def lines(files, value=None):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return [line.removeprefix(f"{tmp_path}/") for line in where_set(NAME, value, python)]

    return lines


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("export SOME_PATH=/a:$SOME_PATH", "export SOME_PATH=/a:$SOME_PATH"),
        ('  SOME_PATH="/a b"; export SOME_PATH', 'SOME_PATH="/a b"'),
        ("export TOKEN=secret SOME_PATH=/a KEY=secret # secret", "export SOME_PATH=/a"),
        ("TOKEN=secret SOME_PATH=/a", "SOME_PATH=/a"),
        ("[ -d / ] && declare -x SOME_PATH+=/a", "declare SOME_PATH+=/a"),
        ("if true; then export SOME_PATH=/a; fi", "export SOME_PATH=/a"),
        ("case x in x) SOME_PATH=/a;; esac", "SOME_PATH=/a"),
        ("export A=secret \\\n SOME_PATH=/a", "export SOME_PATH=/a"),
        ("export SOME_PATH=/a:$(echo /b secret)", "export SOME_PATH=/a:$(...)"),
        ("export SOME_PATH=/a${SOME_PATH:+:${SOME_PATH}}", None),
        ("# export SOME_PATH=/a", ""),
        ("true # ; SOME_PATH=/a", ""),
        ("export MY_SOME_PATH=/a SOME_PATH_2=/a", ""),
        ("alias a='export SOME_PATH=/a; true'", ""),
        ("echo export SOME_PATH=/a", ""),
        ("SOME_PATH=/a true", ""),
        ("export SOME_PATH", ""),
    ],
)
def test_it_agrees_with_bash(found, line, shown):
    shown = line if shown is None else shown
    assert found({".bashrc": f"\n{line}\n"}) == [f".bashrc:2 sets {NAME}: {shown}"] * bool(shown)
    script = ". ./.bashrc >/dev/null; echo $SOME_PATH"
    assert subprocess.check_output(["bash", "-c", script]).startswith(b"/a") == bool(shown)


@pytest.mark.parametrize(
    ("file", "line"),
    [
        (".zshenv", "export SOME_PATH=/a"),
        (".config/fish/conf.d/cuda.fish", "set -gx SOME_PATH /a $SOME_PATH"),
        (".envrc", "path_add SOME_PATH /a"),
        ("env/bin/activate", "export SOME_PATH=/a"),
        ("env/etc/conda/activate.d/env_vars.sh", "export SOME_PATH=/a"),
    ],
)
def test_other_shells_and_the_environments_own_files(found, file, line):
    assert found({file: line}) == [f"{file}:1 sets {NAME}: {line}"]


def test_condas_variables(found):
    state = json.dumps({"env_vars": {"TOKEN": "secret", NAME: "/a"}}, indent=1)
    assert found({"env/conda-meta/state": state}) == [
        f"env/conda-meta/state:4 sets {NAME}: conda env config vars set {NAME}=/a"
    ]


def test_sourced_files_are_followed_one_step(found):
    files = {
        ".profile": ". ~/.bashrc",
        ".bashrc": '. ~/.profile\n[ -f x ] && source "$HOME/one.sh"',
        "one.sh": "SOME_PATH=/1\n. ~/two.sh",
        "two.sh": "SOME_PATH=/2",
    }
    assert found(files) == [f"one.sh:1 sets {NAME}: SOME_PATH=/1"]


@pytest.mark.parametrize("way", ["~/cuda-11.8/lib64", "$HOME/cuda/lib64/", '"${CUDA_HOME}/lib64"'])
def test_the_line_that_leads_to_the_value_comes_first(found, tmp_path, monkeypatch, way):
    value = tmp_path / "cuda-11.8/lib64"
    value.mkdir(parents=True)
    (tmp_path / "cuda").symlink_to("cuda-11.8")
    monkeypatch.setenv(NAME, str(value))
    innocent = f"export SOME_PATH={value}-not:$SOME_PATH\n" * 4
    text = f"CUDA_HOME=~/cuda\n{innocent}export SOME_PATH={way}${{SOME_PATH:+:$SOME_PATH}}\n"
    lines = found({".bashrc": text + innocent}, str(value))
    assert [line.split()[0] for line in lines] == [".bashrc:6", ".bashrc:10", ".bashrc:9"]


def test_whatever_the_files_hold(found, tmp_path):
    os.mkfifo(tmp_path / ".profile")
    (tmp_path / ".zshenv").symlink_to(".zshenv")
    (tmp_path / ".zprofile").write_bytes(bytes(range(256)) * 1000)
    lines = ["touch ran", ". /dev/zero", ". " + "x" * 999, "A=x", *["A=$A$A$A$A"] * 99]
    lines += ["A=" + mark * 99_999 for mark in ('"\\', "$(", "${a:+")]
    lines.append('export SOME_PATH="/a TOKEN=secret')
    files = {".bashrc": "\n".join(lines), "env/conda-meta/state": "[" * 99_999}
    (line,) = found(files, "/a")
    assert line.endswith('export SOME_PATH="/a ...')
    assert not (tmp_path / "ran").exists()
