"""The journal, driven directly: what a step does, and that all of it comes back."""

import ast
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from support import changes
from support.changes import (
    NOT_UTF8,
    SITE,
    STRIDE,
    differences,
    killed_at,
    make_environment,
    picture,
    staged,
    take_back,
    upgrade,
    upgrade_steps,
    write,
)

from gpuready._journal.change import changing
from gpuready._journal.entries import Header, write_entry
from gpuready._journal.layout import change_folders
from gpuready._journal.rollback import recover
from gpuready._journal.state import interrupted
from gpuready._model.errors import GpureadyError, UnfinishedError, UsageError

ROUNDS = int(os.environ.get("GPUREADY_TEST_ROUNDS", "40"))


@pytest.fixture
def fast(tmp_path):
    """In memory if possible: these tests make and sync thousands of folders."""
    place = "/dev/shm" if os.access("/dev/shm", os.W_OK) else tmp_path
    with tempfile.TemporaryDirectory(dir=place) as name:
        yield Path(name)


@pytest.fixture
def prefix(fast):
    return make_environment(fast / "my env")


def in_namespace(script, folder):
    """`drive function... prefix` calls functions of support/changes.py."""
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    probe = [*wrapper, 'mount -t tmpfs none "$0"', folder]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    script = 'drive() { "$PYTHON" "$CHANGES" "$@"; }; cd "$0"; ' + script
    env = {**os.environ, "PYTHON": sys.executable, "CHANGES": changes.__file__}
    done = subprocess.run([*wrapper, script, folder], env=env, capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("needs overlayfs in a mount namespace")
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_an_upgrade_leaves_nothing_of_the_old_version(prefix):
    upgrade(prefix)
    site = prefix / SITE
    assert sorted(picture(site / "frame")) == [
        *("__init__.py", NOT_UTF8, f"{NOT_UTF8}/new\nline", "data"),
        *("libs", "libs/libnew.so", "ops", "ops/add.py"),
    ]
    assert sorted(os.listdir(site / "nvidia")) == ["__init__.py", "new", "other"]
    assert os.listdir(site / "__pycache__") == ["bystander.cpython-312.pyc"]
    assert not (site / "frame-1.0.dist-info").exists()
    assert (site / "single.py").read_text() == "the second step's module"
    assert interrupted(prefix) is None
    assert not list(prefix.glob(".gpuready/changes/*/staging"))


def test_undo_brings_back_the_very_same_files_and_folders(prefix):
    def inodes():
        return {path: os.lstat(prefix / path).st_ino for path in picture(prefix)}

    before = picture(prefix), inodes()
    upgrade(prefix)
    take_back(prefix)
    assert (picture(prefix), inodes()) == before


def test_a_hardlinked_file_is_never_written_to(prefix, fast):
    (fast / "cache").mkdir()
    os.link(prefix / SITE / "single.py", fast / "cache/single.py")
    cache = picture(fast / "cache")
    before = picture(prefix)
    with changing(prefix, "reinstall") as change:
        os.link(fast / "cache/single.py", source := change.staging() / "single.py")
        change.step([], {prefix / SITE / "single.py": source}, [])
        change.commit()
    upgrade(prefix)
    take_back(prefix)
    take_back(prefix)
    assert (picture(fast / "cache"), picture(prefix)) == (cache, before)


def test_bytecode_compiled_later_goes_with_its_module(prefix):
    before = picture(prefix)
    upgrade(prefix)
    compiling = [sys.executable, "-m", "compileall", "-q", "-o0", "-o2"]
    subprocess.run([*compiling, prefix / SITE / "frame", prefix / SITE / "extra.py"], check=True)
    write(prefix / SITE, {"extra.pyc": "2.7", "frame/ops/__pycache__/add.f-1.py312.nbi": "numba"})
    assert len(list(prefix.glob(f"{SITE}/**/*.opt-2.pyc"))) == 3
    take_back(prefix)
    assert differences(prefix, before) == []


def test_a_folder_left_with_only_stale_bytecode_goes(prefix):
    write(prefix / SITE, {"nvidia/old/__pycache__/long_gone.cpython-38.pyc": "stale"})
    upgrade(prefix)
    assert not (prefix / SITE / "nvidia/old").exists()


def test_site_packages_stays_even_if_empty(prefix):
    with changing(prefix, "remove all") as change:
        change.step((prefix / SITE).iterdir(), {}, [])
        assert os.listdir(prefix / SITE) == []


def test_only_the_staged_files_that_are_named_come_in(prefix):
    with changing(prefix, "part") as change:
        incoming = staged(change, prefix, {"new/a/wanted": "1", "new/a/other": "2", "new/b/c": "3"})
        del incoming[prefix / "new/a/other"]
        incoming[prefix / "new/b/renamed"] = incoming.pop(prefix / "new/b/c")
        change.step([], incoming, [])
        assert sorted(picture(prefix / "new")) == ["a", "a/wanted", "b", "b/renamed"]


def test_a_link_to_a_folder_that_becomes_a_folder(prefix):
    before = picture(prefix)

    def replace():
        with changing(prefix, "unlink") as change:
            change.step([prefix / "lib64"], staged(change, prefix, files), [])
            change.commit()

    files = {f"{SITE}/single.py".replace("lib", "lib64", 1): "not the one in lib"}
    for number in range(20):
        replace()
        assert (prefix / SITE / "single.py").read_text() == "old module"
        killed_at(number, take_back, prefix)
        take_back(prefix)
        assert differences(prefix, before) == []


@pytest.mark.parametrize("path", ["../outside/file", "away/file", ".gpuready/changes/file", "."])
@pytest.mark.parametrize("direction", ["in", "out"])
def test_a_path_outside_the_environment_is_refused(prefix, fast, path, direction):
    write(fast, {"outside/file": "precious", "my env/away": "->../outside"})
    before = picture(fast)
    with changing(prefix, "stray") as change:
        write(folder := change.staging(), {"file": "new"})
        arguments = (
            ([prefix / path], {}) if direction == "out" else ([], {prefix / path: folder / "file"})
        )
        with pytest.raises(UsageError, match="not a file of the environment"):
            change.step(*arguments, [])
    assert differences(fast, before) == []


def test_a_prefix_that_is_reached_through_a_link(prefix, fast):
    before = picture(prefix)
    (fast / "alias").symlink_to(prefix)
    upgrade(fast / "alias")
    prefix.rename(fast / "moved")
    take_back(fast / "moved")
    assert differences(fast / "moved", before) == []


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_leaving_the_block_takes_every_step_back(prefix, error):
    def fail():
        with changing(prefix, "install frame") as change:
            upgrade_steps(change, prefix)
            raise error

    before = picture(prefix)
    with pytest.raises(error):
        fail()
    assert differences(prefix, before) == []


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_anywhere_leaves_all_or_nothing(prefix, sign):
    def work():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        upgrade(prefix)

    before, stops = picture(prefix), 0
    for number in range(sign % STRIDE, 160, STRIDE):
        if killed_at(number, work, sign=sign):
            stops += 1
        else:
            take_back(prefix)
        assert differences(prefix, before) == [], number
    assert stops > 50 / STRIDE


def test_a_second_ctrl_c_does_not_stop_the_rollback(prefix):
    def work():
        with changing(prefix, "install frame") as change:
            upgrade_steps(change, prefix)
            changes.on_boundary(5, lambda: os.kill(os.getpid(), signal.SIGINT))

    before = picture(prefix)
    assert not killed_at(-1, work)
    assert differences(prefix, before) == []


def test_a_step_that_fails_takes_itself_back_and_the_change_goes_on(prefix):
    before = picture(prefix)
    with changing(prefix, "retry") as change:
        incoming = staged(change, prefix, {"bin/frame": "new"})
        incoming[prefix / "bin/twin"] = incoming[prefix / "bin/frame"]
        with pytest.raises(UnfinishedError):
            change.step([prefix / SITE / "frame"], incoming, [])
        assert picture(prefix, journal=False) == before
        upgrade_steps(change, prefix)
        change.commit()
    take_back(prefix)
    assert differences(prefix, before) == []


def test_a_change_without_steps_leaves_no_trace(prefix):
    before = picture(prefix)
    with changing(prefix, "nothing") as change:
        change.step([prefix / "absent"], {}, [])
        change.commit()
    assert differences(prefix, before) == []


def test_each_tree_has_a_folder_of_its_own(prefix):
    upgrade(prefix)
    before = picture(prefix)
    with changing(prefix, "more") as change:
        names = [change.tree("conda").name for _ in range(2)]
    assert (names, differences(prefix, before)) == (["conda-2", "conda-3"], [])


def test_a_change_is_locked_while_it_lives_and_interrupted_after(prefix):
    before = picture(prefix)
    with changing(prefix, "install frame"):
        assert interrupted(prefix).cause == "locked"
        with pytest.raises(UnfinishedError, match="Another gpuready"):
            recover(prefix)
    assert killed_at(70, upgrade, prefix)
    found = interrupted(prefix)
    assert (found.cause, found.severity) == ("interrupted", "error")
    assert found.fix.commands == (f"gpuready undo --python '{prefix}'",)
    with pytest.raises(UnfinishedError, match="was interrupted"):
        upgrade(prefix)
    recover(prefix)
    assert differences(prefix, before) == []


def test_recover_leaves_a_finished_change_alone(prefix):
    upgrade(prefix)
    after = picture(prefix)
    recover(prefix)
    assert differences(prefix, after) == []


def test_asking_after_an_interruption_imports_nothing_heavy(prefix):
    upgrade(prefix)
    code = (
        "import json, sys, pathlib; from gpuready._journal.state import interrupted;"
        "assert not interrupted(pathlib.Path(sys.argv[1])); print(json.dumps(list(sys.modules)))"
    )
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code, prefix]))
    assert not {"psutil", "filelock", "hashlib", "gpuready._journal.entries"} & set(loaded)


def add(prefix, name):
    with changing(prefix, name) as change:
        change.step([], staged(change, prefix, {name: name}), [])
        change.commit()


def test_a_repeated_undo_does_not_go_on_to_the_change_before(prefix):
    add(prefix, "first")
    before = picture(prefix)
    for number in range(100):
        add(prefix, "second")
        if not killed_at(number, changes.undo, prefix, change_folders(prefix)[-1]):
            break
        if len(change_folders(prefix)) == 1:  # all that was left is to tidy an empty folder
            continue
        take_back(prefix)
        assert differences(prefix, before) == [], number
    assert 5 < number < 99


def test_the_five_newest_changes_are_kept(prefix):
    for number in range(7):
        add(prefix, f"file{number}")
    assert sorted(os.listdir(prefix / ".gpuready/changes")) == [f"000{n}" for n in range(3, 8)]


def test_changes_older_than_thirty_days_go_at_the_next_change(prefix):
    for name in ("a", "b"):
        add(prefix, name)
    for folder, days in zip(change_folders(prefix), (31, 29), strict=True):
        write_entry(folder, Header("old", time.time() - days * 86400, 1))
    add(prefix, "c")
    assert [folder.name for folder in change_folders(prefix)] == ["0002", "0003"]


def test_a_kill_at_every_boundary(prefix):
    assert changes.kill_everywhere(prefix) > 150 / STRIDE


def test_random_steps_killed_at_random(fast):
    for seed in range(ROUNDS):
        changes.random_round(fast / "env", seed)
    assert os.listdir(fast) == []


def test_a_kill_at_every_boundary_with_packages_on_another_file_system(fast):
    script = """
        mkdir -p env/lib; mount -t tmpfs none env/lib
        drive make_environment kill_everywhere "$PWD/env"
    """
    assert int(in_namespace(script, fast)[-1]) > 300 / STRIDE


def test_packages_in_the_lower_layer_of_an_image(fast):
    script = """
        mount -t tmpfs none "$PWD"; cd "$PWD"; mkdir lower upper work env
        drive make_environment "$PWD/lower"
        mount -t overlay -o userxattr,lowerdir=lower,upperdir=upper,workdir=work none env || exit 77
        drive picture upgrade take_back picture "$PWD/env"
    """
    _, before, _, _, after = in_namespace(script, fast)
    assert "frame-1.0" in before
    assert ast.literal_eval(before) == ast.literal_eval(after)


def test_a_disk_that_fills_up_at_every_boundary(fast):
    script = """
        mount -t tmpfs -o size=512k,nr_inodes=200 none "$PWD"
        drive make_environment fill_everywhere "$PWD/env"
    """
    assert int(in_namespace(script, fast)[-1]) > 50 / STRIDE


def test_a_read_only_environment(prefix):
    script = """
        mount --bind "$PWD" "$PWD"; mount -o remount,bind,ro "$PWD"
        drive upgrade "$PWD" 2>&1 || true
    """
    assert f"{prefix} is not writable" in "\n".join(in_namespace(script, prefix))


def test_a_read_only_package_is_noticed_before_anything_moves(prefix):
    before = picture(prefix)
    script = f"""
        libs="$PWD/{SITE}/frame/libs"
        mount --bind "$libs" "$libs"; mount -o remount,bind,ro "$libs"
        drive upgrade "$PWD" 2>&1 || true
    """
    assert "frame/libs is not writable" in "\n".join(in_namespace(script, prefix))
    assert differences(prefix, before) == []


def test_any_damage_to_the_journal_is_refused(prefix):
    before = picture(prefix)
    upgrade(prefix)
    folder, chance = change_folders(prefix)[0], random.Random(1)
    visible = picture(prefix, journal=False)
    for _ in range(ROUNDS * 3):
        file = folder / chance.choice(["change", "step-1", "step-2", "step-3"])
        whole = file.read_bytes()
        at = chance.randrange(chance.choice([20, len(whole)]))
        flipped = whole[:at] + bytes([whole[at] ^ 1 << chance.randrange(8)]) + whole[at + 1 :]
        other = (folder / ("step-1" if file.name == "step-3" else "step-3")).read_bytes()
        damage = [whole[:at], flipped, flipped, whole + b"\0", chance.randbytes(at), other]
        file.write_bytes(chance.choice(damage))
        with pytest.raises(GpureadyError) as refusal:
            take_back(prefix)
        assert refusal.value.finding.cause in ("journal-damaged", "journal-newer")
        file.write_bytes(whole)
    assert picture(prefix, journal=False) == visible
    take_back(prefix)
    assert differences(prefix, before) == []


@pytest.mark.parametrize("lost", ["change", "step-1", "running-*", "everything"])
def test_a_damaged_journal_is_a_finding(prefix, lost):
    assert killed_at(70, upgrade, prefix)
    (folder,) = change_folders(prefix)
    if lost == "everything":
        shutil.rmtree(folder)
        folder.touch()
    else:
        next(folder.glob(lost)).unlink()
    assert interrupted(prefix).cause == "journal-damaged"
