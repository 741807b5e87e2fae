"""The warning for managed projects, held to what uv, Poetry and pixi then really do.

The wheels are stand-ins on a loopback index. Poetry and pixi are used where they are on PATH.
"""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace
from support.breakages import add, make_env, remove
from support.in_place import versions
from support.index import make_wheel
from support.installers import PYTHON, run
from support.plans import chosen
from uv import find_uv_bin

from gpuready._model.history import PackageChange
from gpuready._model.snapshot import ReportedPython
from gpuready._probe.projects import project_warning

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the commands are a Unix shell's")

WHEELS = {
    "/simple": "torch-1.0 torchvision-1.0 onnxruntime-1.0 onnxruntime_gpu-1.0 numpy-2.0 numpy-1.0",
    "/vendor": "torch-2.0+cu126 torchvision-2.0+cu126 numpy-9.0",
}
TORCH = ("torch==2.0+cu126", "torchvision==2.0+cu126")
NEW_NUMPY = [PackageChange("numpy", "1.0", "2.0")]


def manifest(name, *dependencies):
    head = f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = "=={PYTHON}.*"\n'
    return f"{head}dependencies = {list(dependencies)}\n"


def warning(prefix, changes, *builds):
    return project_warning(replace(ReportedPython(PYTHON), prefix=str(prefix)), builds, changes)


def build(framework, *requirements, index=None, kind="simple"):
    planned = chosen(framework, gpu="T4")
    return replace(planned, requirements=requirements, index=index, index_kind=index and kind)


class Project:
    def __init__(self, tool, folder, url, variables):
        self.tool, self.folder, self.url, self.variables = tool, folder, url, variables

    def run(self, *words):
        return run(*words, cwd=self.folder, **self.variables)

    def create(self, *dependencies, more=""):
        settings = {
            "uv": f'[[tool.uv.index]]\nurl = "{self.url}/simple"\ndefault = true\n[tool.uv]',
            "poetry": "[tool.poetry]\npackage-mode = false\n"
            f'[[tool.poetry.source]]\nname = "main"\nurl = "{self.url}/simple"',
            "pixi": '[tool.pixi.workspace]\nchannels = ["conda-forge"]\nplatforms = ["linux-64"]\n'
            "conda-pypi-map = {}\n"
            f'[tool.pixi.pypi-options]\nindex-url = "{self.url}/simple"\n'
            "[tool.pixi.pypi-dependencies]",
        }
        text = f"{manifest('mine', *dependencies)}{more}\n{settings[self.tool]}\n"
        (self.folder / "pyproject.toml").write_text(text)
        self.sync()

    def sync(self):
        verb = {"uv": "sync --all-packages", "poetry": "sync", "pixi": "install"}[self.tool]
        self.run(self.tool, *verb.split())

    @property
    def prefix(self):
        if self.tool == "poetry":
            return Path(self.run("poetry", "env", "info", "--path").strip())
        name = self.variables.get("UV_PROJECT_ENVIRONMENT") or ".venv"
        return self.folder / (".pixi/envs/default" if self.tool == "pixi" else name)

    def follow(self, finding):
        """As a user would: lines go where the comment above them says, and commands are run."""
        file, table = self.folder / "pyproject.toml", None
        for line in finding.fix.commands:
            if line.startswith("#"):
                table = line[line.index("[") : line.index("]") + 1] if "[" in line else None
            elif line.split()[0] == self.tool:
                run(*shlex.split(line), cwd=self.folder.parent, **self.variables)
            elif table:
                above, _, below = file.read_text().partition(f"{table}\n")
                file.write_text(f"{above}{table}\n{line}\n{below}")
            else:
                file.write_text(f"{file.read_text()}{line}\n")

    def assert_kept_only_after_the_fix(self, wheels, gone, *builds):
        prefix = self.prefix

        def make_the_change():
            if gone:
                remove(prefix, *gone)
            add(prefix, "--no-index", "--find-links", self.folder.parent, "--no-deps", *wheels)
            return versions(prefix)

        before, after = versions(prefix), make_the_change()
        names = {name for name, _ in before.items() ^ after.items()}
        changes = [PackageChange(name, before.get(name), after.get(name)) for name in names]
        finding = warning(prefix, changes, *builds)
        assert (finding.cause, finding.severity) == ("project-managed", "warning")
        self.sync()
        assert versions(prefix).items() >= before.items()

        make_the_change()
        self.follow(finding)
        self.sync()
        assert versions(prefix) == after
        assert warning(prefix, changes, *builds) is None


@pytest.fixture
def project(request, tmp_path, index, only_loopback, monkeypatch):
    tool = getattr(request, "param", "uv")
    path = os.pathsep.join((os.path.dirname(find_uv_bin()), os.environ["PATH"]))
    if not shutil.which(tool, path=path):
        pytest.skip(f"needs {tool}")
    for page, stems in WHEELS.items():
        for name, version in (stem.split("-") for stem in stems.split()):
            wheel = make_wheel(tmp_path, name, version, {f"{name}.py": version})
            index.publish(f"{page}/{name.replace('_', '-')}/", wheel)
            index.publish(f"{page}.html", wheel)
    index.publish("/simple/ocr/", make_wheel(tmp_path, "ocr", "1.0", {}, ["onnxruntime"]))
    (folder := tmp_path / "my project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.delenv("UV_PROJECT_ENVIRONMENT", raising=False)
    variables = {
        **only_loopback,
        "PATH": path,
        "UV_NO_CONFIG": None,
        "UV_PYTHON": sys.executable,
        "POETRY_CACHE_DIR": tmp_path / "pypoetry",
        "PYTHONDONTWRITEBYTECODE": None,
        "POETRY_KEYRING_ENABLED": "false",
    }
    return Project(tool, folder, index.url, variables)


each_tool = pytest.mark.parametrize(
    "project", ["uv", "poetry", pytest.param("pixi", marks=pytest.mark.network)], indirect=True
)


@each_tool
@pytest.mark.parametrize(("page", "kind"), [("vendor", "simple"), ("vendor.html", "find-links")])
def test_a_build_from_a_vendors_index(project, page, kind):
    project.create("torch==1.0", "torchvision", "numpy<3")
    new = build("torch", *TORCH, "numpy", index=f"{project.url}/{page}", kind=kind)
    project.assert_kept_only_after_the_fix(TORCH, (), new)


@each_tool
def test_a_twin_that_the_project_names(project):
    project.create("onnxruntime")
    new = build("onnxruntime", "onnxruntime-gpu==1.0")
    project.assert_kept_only_after_the_fix(new.requirements, ["onnxruntime"], new)


@each_tool
def test_a_repair_without_a_build(project):
    project.create("numpy>=2,<3")
    project.assert_kept_only_after_the_fix(["numpy==1.0"], ())


@each_tool
def test_an_addition_is_said_to_be_reverted_only_where_it_is(project):
    project.create("numpy")
    add(project.prefix, "--no-index", "--find-links", project.folder.parent, "torch==1.0")
    finding = warning(project.prefix, [PackageChange("torch", None, "1.0")])
    project.sync()
    assert ("would revert" in finding.summary) == ("torch" not in versions(project.prefix))


def test_a_twin_that_another_package_brings(project):
    project.create("ocr")
    new = build("onnxruntime", "onnxruntime-gpu==1.0")
    project.assert_kept_only_after_the_fix(new.requirements, ["onnxruntime"], new)


def test_a_workspace_with_its_environment_elsewhere(project, tmp_path, monkeypatch):
    project.variables["UV_PROJECT_ENVIRONMENT"] = tmp_path / "elsewhere"
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", str(tmp_path / "elsewhere"))
    (member := project.folder / "packages/model").mkdir(parents=True)
    (member / "pyproject.toml").write_text(manifest("model", "torch==1.0", "torchvision"))
    more = '[dependency-groups]\ndev = ["torch<2"]\n[tool.uv.workspace]\nmembers = ["packages/*"]'
    project.create(more=more)
    monkeypatch.chdir(member)
    new = build("torch", *TORCH, index=f"{project.url}/vendor")
    project.assert_kept_only_after_the_fix(TORCH, (), new)


@pytest.mark.parametrize("project", ["poetry"], indirect=True)
def test_poetrys_own_tables_with_the_environment_in_the_project(project):
    project.variables["POETRY_VIRTUALENVS_IN_PROJECT"] = "true"
    project.create(more='[tool.poetry.group.ml.dependencies]\nonnxruntime = "^1.0"')
    new = build("onnxruntime", "onnxruntime-gpu==1.0")
    project.assert_kept_only_after_the_fix(new.requirements, ["onnxruntime"], new)


def test_poetrys_cache_folder_from_outside_the_project(tmp_path):
    finding = warning(tmp_path / "pypoetry/virtualenvs/mine-AbC_d-12-py3.12", NEW_NUMPY)
    assert finding.fix.commands == ("poetry add --lock numpy==2.0",)


def test_no_warning_where_a_sync_would_agree_or_never_comes(project, tmp_path):
    (project.folder / "pyproject.toml").write_text(manifest("mine", "numpy"))
    assert warning(make_env(project.prefix), NEW_NUMPY) is None
    project.create("numpy==1.0")
    assert warning(project.prefix, NEW_NUMPY)
    assert warning(make_env(project.folder / "other"), NEW_NUMPY) is None
    assert warning(project.prefix, []) is None
    for before in (None, "1.0", "2.0"):
        assert warning(project.prefix, [PackageChange("numpy", before, "1.0")]) is None


@pytest.mark.parametrize("text", ["[", "project = 1\ntool = [1]", "[project]\ndependencies = [1]"])
def test_a_damaged_manifest_still_gets_its_warning(tmp_path, text):
    (tmp_path / "uv.lock").write_bytes(b"\xff")
    (tmp_path / "pyproject.toml").write_text(text)
    assert "numpy==2.0" in warning(tmp_path / ".venv", NEW_NUMPY).fix.commands[0]
