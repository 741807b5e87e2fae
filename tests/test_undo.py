"""`undo` and `history`, as commands."""

import itertools
import os
import pty
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

import pytest
from support.breakages import add, make_env, site_packages
from support.changes import (
    SITE,
    STRIDE,
    differences,
    distribution,
    killed_at,
    make_environment,
    picture,
    staged,
    upgrade,
    write,
)
from support.command import ARGV, environment, gpuready
from support.index import make_wheel

import gpuready as api
from gpuready._apply.creation import contents
from gpuready._apply.folder import locked, require_free, under_construction
from gpuready._apply.record import Record, write_record
from gpuready._journal.change import changing
from gpuready._journal.entries import Step, write_entry
from gpuready._journal.state import interrupted

JOURNAL = ".gpuready/changes/0001"


@pytest.fixture
def prefix(tmp_path):
    """Its interpreter is a link that leads nowhere."""
    return make_environment(tmp_path / "my env")


@pytest.fixture
def before(prefix):
    """Upgrades the environment, and gives its picture from before."""
    found = picture(prefix)
    upgrade(prefix)
    return found


def undo(prefix, *more, **variables):
    return gpuready("undo", "--python", prefix, "--json", *more, **variables)


def refusal(prefix):
    now = picture(prefix)
    result = api.undo(python=prefix, yes=True, delete=True)
    assert (result.ok, result.undone, differences(prefix, now)) == (False, None, [])
    return result.findings[0]


def test_undo_needs_no_interpreter_and_no_other_program(prefix, before):
    result = undo(prefix / "bin/python", "--yes", PATH="")
    assert (result.status, result.causes, differences(prefix, before)) == (0, [], [])
    assert result.json["undone"]["packages"] == [
        {"name": "frame", "before": "1.0", "after": "2.0"},
        {"name": "extra", "before": None, "after": "3.0"},
    ]
    again = undo(prefix, "--yes")
    assert (again.status, again.first["severity"], again.json["undone"]) == (0, "info", None)


def test_an_interpreter_that_the_kill_took_away(prefix, before):
    (prefix / "bin/python").unlink()
    assert api.undo(python=prefix / "bin/python", yes=True).undone.title == "install frame"


def test_without_consent_it_shows_the_change_and_exits_2(prefix, before):
    now = picture(prefix)
    result = undo(prefix)
    assert (result.status, result.causes, differences(prefix, now)) == (2, ["no-consent"], [])
    assert "frame 2.0 to 1.0" in result.err


@pytest.mark.parametrize(("typed", "status"), [(b"y\n", 0), (b"\n", 2)])
def test_it_asks_on_a_terminal(prefix, before, typed, status):
    ours, theirs = pty.openpty()
    os.write(ours, typed)
    command = [*ARGV, "undo", "--env", prefix]
    done = subprocess.run(command, env=environment(), stdin=theirs, capture_output=True, text=True)
    os.close(ours)
    os.close(theirs)
    assert (done.returncode, "Take it back? [y/N]" in done.stderr) == (status, True)
    assert (differences(prefix, before) == []) == (status == 0)


def test_the_active_environment_is_the_default(prefix, before):
    result = gpuready("undo", "--yes", VIRTUAL_ENV=prefix)
    assert (result.status, differences(prefix, before)) == (0, [])
    assert 'is as it was before "install frame"' in result.out


def test_condas_base_is_changed_only_when_named(prefix, before, tmp_path):
    (prefix / "condabin").mkdir()
    (prefix / "bin/python").unlink()
    write(prefix, {"bin/python": "#!/bin/sh"})
    (prefix / "bin/python").chmod(0o755)
    base = {"CONDA_PREFIX": prefix, "PATH": prefix / "bin", "cwd": tmp_path}
    base |= {"COLAB_RELEASE_TAG": None, "JPY_PARENT_PID": None}
    result = gpuready("undo", "--yes", "--json", **base)
    assert (result.status, result.first["fix"]["commands"]) == (
        2,
        [f"gpuready undo --python '{prefix}'"],
    )
    assert gpuready("history", "--forget", "--yes", **base).status == 2
    assert len(gpuready("history", "--json", **base).json["changes"]) == 1
    assert gpuready("undo", "--yes", **base | {"COLAB_RELEASE_TAG": "1"}).status == 0
    assert not (prefix / ".gpuready").exists()


@pytest.mark.parametrize("name", ["absent", "my env/lib"])
def test_a_path_that_is_no_environment(prefix, tmp_path, name):
    with pytest.raises(api.UsageError):
        api.undo(python=tmp_path / name, yes=True)


def test_a_later_upgrade_by_another_tool_is_not_lost(prefix, before):
    shutil.rmtree(prefix / SITE / "extra-3.0.dist-info")
    write(prefix, distribution("extra", "4.0", {"extra4.py": ""}))
    now = picture(prefix)
    result = undo(prefix, "--yes")
    assert (result.status, result.causes, differences(prefix, now)) == (1, ["changed-since"], [])
    assert result.first["summary"].endswith("later changes to extra")


@pytest.mark.parametrize(
    "later",
    [
        {f"{SITE}/frame/__init__.py": "edited"},
        {f"{SITE}/frame/libs/libold.so.1": "where a file is to be restored"},
        {f"{SITE}/frame/ops/mine.py": "in a folder that was a file"},
        {f"{SITE}/nvidia/old": "where a folder is to be restored"},
        {f"{SITE}/nvidia/old": "->../../../../.."},
    ],
)
def test_a_foreign_file_is_not_lost(prefix, before, later):
    write(prefix, later)
    found = refusal(prefix)
    assert (found.cause, "frame" in found.summary) == ("changed-since", True)
    assert found.evidence[0].startswith(next(iter(later)))


def test_the_package_that_overwrote_a_file_is_named(prefix, before):
    write(prefix, distribution("twin", "1.0", {"frame/__init__.py": "the twin's"}))
    assert refusal(prefix).summary.endswith("later changes to frame, twin")


def test_a_file_of_the_same_size_from_another_time_is_foreign(prefix, before):
    os.utime(prefix / SITE / "extra.py", (0, time.time() + 5))
    assert refusal(prefix).cause == "changed-since"


def test_a_later_uninstall_is_not_lost(prefix, before):
    for name in ("frame", "frame-2.0.dist-info"):
        shutil.rmtree(prefix / SITE / name)
    assert "frame was uninstalled." in refusal(prefix).evidence


def test_unrelated_later_installs_stay(prefix, before):
    later = distribution("late", "1.0", {"nvidia/new/late.so": "late", "nvidia/__init__.py": ""})
    write(prefix, later)
    os.utime(prefix / SITE / "nvidia/__init__.py", (0, time.time() + 5))
    assert api.undo(python=prefix, yes=True).ok
    folders = [f"{SITE}/late-1.0.dist-info", f"{SITE}/nvidia/new"]
    assert differences(prefix, before) == sorted([*later, *folders])


@pytest.mark.parametrize("rounding", [int, round])
def test_mtimes_that_an_image_layer_rounded(prefix, before, rounding):
    for path in picture(prefix):
        seconds = rounding(os.lstat(prefix / path).st_mtime)
        os.utime(prefix / path, (seconds, seconds), follow_symlinks=False)
    assert api.undo(python=prefix, yes=True).ok
    assert picture(prefix).keys() == before.keys()


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 3)])
def test_a_missing_backup(prefix, before, harm):
    harm(next((prefix / JOURNAL).glob("backup-1/*/__init__.py")))
    found = refusal(prefix)
    assert (found.cause, "frame" in found.summary) == ("backup-missing", True)


@pytest.mark.parametrize("path", ["../precious", "/precious", "a/../../precious", "", "a\0b"])
def test_a_journal_that_points_outside(prefix, before, tmp_path, path):
    write(tmp_path, {"precious": "mine"})
    write_entry(prefix / JOURNAL, Step(3, incoming=((path, 4, 0, None),)))
    assert refusal(prefix).cause == "journal-damaged"
    write_entry(prefix / JOURNAL, Step(3, trees=(path or "lib",)))
    assert refusal(prefix).cause == "journal-damaged"
    assert (tmp_path / "precious").read_text() == "mine"


def test_a_journal_of_a_newer_format(prefix, before):
    (prefix / JOURNAL / "change").write_bytes(b"gpuready-journal 2 whatever\nfollows")
    assert refusal(prefix).cause == "journal-newer"


def test_a_journal_of_format_1_can_always_be_undone(tmp_path):
    with tarfile.open(Path(__file__).parent / "data/change-1.tar.gz") as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(tmp_path)
    for state in ("done", "interrupted", "undoing"):
        assert [c.state for c in api.history(python=tmp_path / state).changes] == [state]
        assert api.undo(python=tmp_path / state, yes=True).ok
        assert differences(tmp_path / state, picture(tmp_path / "before")) == []


def test_staging_that_an_orphaned_installer_brought_back(prefix):
    before = picture(prefix)
    write(prefix, {f"{JOURNAL}/staging/1/late.py": ""})
    assert interrupted(prefix).cause == "interrupted"
    assert (api.undo(python=prefix, yes=True).ok, differences(prefix, before)) == (True, [])


def test_the_lock_holds_across_cache_settings_and_leaves_no_file(prefix, before, tmp_path):
    now = picture(prefix)
    with locked(prefix):
        result = undo(prefix, "--yes", XDG_CACHE_HOME=tmp_path / "another cache")
    assert (result.status, result.causes, differences(prefix, now)) == (3, ["locked"], [])


def test_an_environment_that_is_being_built_is_not_cleared(tmp_path):
    with locked(tmp_path / "new"), under_construction(tmp_path / "new"):
        result = undo(tmp_path / "new", "--yes", XDG_CACHE_HOME=tmp_path / "another cache")
        assert (result.status, result.causes) == (3, ["locked"])


def test_a_cache_that_cannot_be_written_does_not_stop_undo(prefix, before, tmp_path):
    (tmp_path / "file").touch()
    assert undo(prefix, "--yes", XDG_CACHE_HOME=tmp_path / "file").status == 0


def test_several_undos_at_once(prefix, before, tmp_path):
    command = [*ARGV, "undo", "--yes", "--python", prefix]
    caches = (environment(XDG_CACHE_HOME=tmp_path / str(n)) for n in range(3))
    racers = [subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) for env in caches]
    statuses = {racer.wait() for racer in racers}
    assert (statuses - {3}, differences(prefix, before)) == ({0}, [])


def test_history_counts_only_the_disk_that_backups_alone_hold(prefix, tmp_path):
    write(prefix, {"own": "x" * 2**21, "cached": "x" * 2**23})
    os.link(prefix / "cached", tmp_path / "in the cache")
    with changing(prefix, "remove both") as change:
        change.step([prefix / "own", prefix / "cached"], {}, [])
        change.commit()
    assert killed_at(70, upgrade, prefix)
    result = gpuready("history", "--python", prefix, "--json")
    newer, older = result.json["changes"]
    assert (result.status, result.causes) == (1, ["interrupted"])
    assert (newer["number"], newer["state"], older["state"]) == (2, "interrupted", "done")
    assert 2**20 < older["backup_size"] < 2**22
    assert "its backups hold 2 MiB" in gpuready("history", "--python", prefix).out


def test_forgetting_needs_consent_and_keeps_the_change(prefix, before):
    after = picture(prefix, journal=False)
    assert gpuready("history", "--python", prefix, "--forget").status == 2
    result = gpuready("history", "--python", prefix, "--forget", "--yes", "--json")
    assert (result.status, result.json["changes"], len(result.json["forgotten"])) == (0, [], 1)
    assert (picture(prefix, journal=False), os.listdir(prefix / ".gpuready")) == (after, ["conda"])


def test_forgetting_can_be_killed_and_repeated(prefix, before):
    assert killed_at(10, lambda: api.history(python=prefix, forget=True, yes=True))
    assert (api.history(python=prefix).changes, interrupted(prefix)) == ((), None)
    api.history(python=prefix, forget=True)
    assert os.listdir(prefix / ".gpuready") == ["conda"]


def test_forgetting_is_the_way_out_of_a_damaged_journal(prefix):
    assert killed_at(70, upgrade, prefix)
    (prefix / JOURNAL / "step-1").write_text("garbage")
    assert "--forget" in interrupted(prefix).fix.commands[0]
    result = api.history(python=prefix, forget=True, yes=True)
    assert (result.forgotten[0].state, result.ok, interrupted(prefix)) == ("unreadable", True, None)


@pytest.fixture(scope="module")
def real_venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    files = {"small/__init__.py": "", "small-1.0.data/data/NOTICE": "at the top level"}
    make_env(folder / "env", "--no-index", "--no-cache", make_wheel(folder, "small", "1.0", files))
    write(folder / "env", {".gpuready/conda/lib/libz.so": "z"})
    write_record(folder / "env", Record("ready", made_with=contents(folder / "env")))
    return folder / "env"


@pytest.fixture
def made(real_venv, tmp_path):
    return Path(shutil.copytree(real_venv, tmp_path / "made", symlinks=True))


def test_undo_removes_an_environment_that_gpuready_made(made):
    subprocess.run([made / "bin/python", "-m", "compileall", "-q", made / "lib"], check=True)
    with changing(made, "install more") as change:
        change.step([], staged(change, made, {"more": "more"}), [])
        change.commit()
    assert [change.number for change in api.history(python=made).changes] == [1, 0]
    assert not api.undo(python=made, yes=True).removed
    assert (undo(made, "--yes").causes, made.exists()) == (["nothing-to-undo"], True)
    asked = undo(made, "--delete")
    assert (asked.status, f"deletes {made}, with everything in it" in asked.err) == (2, True)
    assert (undo(made, "--yes", "--delete").json["removed"], made.exists()) == (True, False)


def test_an_environment_with_a_later_package_is_kept(made, tmp_path):
    add(made, "--no-index", "--no-cache", make_wheel(tmp_path, "mine", "1.0", {}))
    assert refusal(made).summary.endswith("later changes to mine")


@pytest.mark.parametrize("name", ["notes.txt", "bin/my-script", "share/deep/data"])
def test_an_environment_with_a_foreign_file_is_kept(made, name):
    write(made, {name: "mine"})
    assert f"{name} is new." in refusal(made).evidence


def test_an_environment_with_an_edited_file_is_kept(made):
    os.utime(site_packages(made) / "small/__init__.py", (0, time.time() + 5))
    assert refusal(made).evidence[1].endswith("small/__init__.py was edited.")


def test_an_older_record_is_refused_with_the_reason(made):
    shutil.copy(
        Path(__file__).parent / "data/environment-1.json", made / ".gpuready/environment.json"
    )
    assert "did not note what it held" in refusal(made).summary


def test_an_environment_that_gpuready_only_changed_is_never_removed(made):
    write_record(made, Record("adopted", made_with=contents(made)))
    now = picture(made)
    result = api.undo(python=made, yes=True, delete=True)
    assert (result.findings[0].cause, differences(made, now)) == ("nothing-to-undo", [])


def test_a_half_built_environment_is_cleared_unless_it_holds_more(made):
    write_record(made, Record("building"))
    assert "NOTICE is new." in refusal(made).evidence
    (made / "NOTICE").unlink()
    assert (api.undo(python=made, yes=True).removed, made.exists()) == (True, False)


def test_a_removal_that_is_killed_can_be_repeated(real_venv, tmp_path):
    folder = tmp_path / "made"
    for number in itertools.count(0, STRIDE):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(real_venv, folder, symlinks=True)
        if not killed_at(number, lambda: api.undo(python=folder, yes=True, delete=True)):
            break
        if not (folder / ".gpuready/environment.json").exists():
            require_free(folder)  # install may build there again
            assert interrupted(folder) or not any(files for _, _, files in os.walk(folder))
        assert api.undo(python=folder, yes=True, delete=True).ok
        assert picture(folder) == {}
    assert number > 20
