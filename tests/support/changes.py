"""Changes to small made-up environments, and ways to kill them and to compare the results.

Run as a script, it does the same inside whatever mounts the test has set up.
"""

import hashlib
import itertools
import os
import random
import shutil
import signal
import stat
import sys
import traceback
from pathlib import Path

from gpuready._journal.change import changing
from gpuready._journal.layout import change_folders
from gpuready._journal.rollback import recover, undo
from gpuready._journal.state import interrupted
from gpuready._model.errors import UnfinishedError, file_errors_explained
from gpuready._model.history import PackageChange

SITE = "lib/python3.12/site-packages"
NOT_UTF8 = os.fsdecode(b"caf\xe9")
# Every Nth boundary is tried.
STRIDE = int(os.environ.get("GPUREADY_TEST_STRIDE", "7"))
# Audit events that come just before something on the disk changes.
WRITES = {
    *("os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.link", "os.symlink"),
    *("os.chmod", "os.chown", "os.utime"),
}


def picture(folder, *, journal=True):
    """Every name, mode, link and byte, and each file's mtime."""
    found = {}
    for above, folders, files in os.walk(folder):
        if not journal and above == str(folder) and ".gpuready" in folders:
            folders.remove(".gpuready")
        for name in (*folders, *files):
            path = os.path.join(above, name)
            status = os.lstat(path)
            content = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
            if stat.S_ISREG(status.st_mode):
                digest = hashlib.sha1()
                with open(path, "rb") as stream:
                    while block := stream.read(1 << 20):
                        digest.update(block)
                content = (digest.hexdigest(), status.st_mtime_ns)
            found[path[len(str(folder)) + 1 :]] = (oct(status.st_mode), content)
    return found


def differences(folder, expected):
    return sorted({path for path, _ in picture(folder).items() ^ expected.items()})


def write(folder, files):
    """Text that starts with "->" makes a symlink, and None a folder."""
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.mkdir(exist_ok=True)
        elif text.startswith("->"):
            path.symlink_to(text[2:])
        else:
            path.unlink(missing_ok=True)
            path.write_text(text)


def staged(change, prefix, files):
    folder = change.staging()
    write(folder, files)
    return {prefix / name: folder / name for name in files}


def distribution(name, version, files):
    """Its files by their paths in the environment."""
    info = f"{name}-{version}.dist-info"
    files = {**files, f"{info}/METADATA": f"Name: {name}\nVersion: {version}\n"}
    rows = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD") if path.isascii())
    return {f"{SITE}/{path}": text for path, text in {**files, f"{info}/RECORD": rows}.items()}


OLD = distribution(
    "frame",
    "1.0",
    {
        "frame/__init__.py": "version = 'one'",
        "frame/ops": "a file that becomes a folder",
        "frame/data/table": "in a folder that becomes a file",
        "frame/libs/libold.so.1": "old library",
        "frame/libs/libold.so": "->libold.so.1",
        f"frame/{NOT_UTF8}.py": "",
        "nvidia/old/lib.so": "old runtime",
        "single.py": "old module",
    },
)
NEW = distribution(
    "frame",
    "2.0",
    {
        "frame/__init__.py": "version = 'number two'",
        "frame/ops/add.py": "",
        "frame/data": "now a file",
        "frame/libs/libnew.so": "->nowhere",
        f"frame/{NOT_UTF8}/new\nline": "odd",
        "nvidia/__init__.py": "",
        "nvidia/new/lib.so": "new runtime",
        "single.py": "the new module",
    },
)
EXTRA = distribution("extra", "3.0", {"extra.py": "extra"})
REST = {
    "pyvenv.cfg": "home = /nowhere",
    "lib64": "->lib",
    "bin/python": "->/nowhere/python",
    "bin/frame": "old script",
    "include": None,
    f"{SITE}/frame/__pycache__/__init__.cpython-312.pyc": "old bytecode",
    f"{SITE}/__pycache__/single.cpython-312.opt-1.pyc": "old bytecode",
    f"{SITE}/__pycache__/bystander.cpython-312.pyc": "stays",
    **distribution("bystander", "1.0", {"bystander.py": "", "nvidia/other/lib.so": "stays"}),
}


def make_environment(prefix):
    write(prefix, {**OLD, **REST})
    (prefix / SITE / "frame/libs/libold.so.1").chmod(0o444)
    (prefix / SITE / "frame/libs").chmod(0o750)
    (prefix / "bin/frame").chmod(0o755)
    return prefix


def upgrade_steps(change, prefix):
    outgoing = [prefix / name.replace("lib/", "lib64/", 1) for name in (*OLD, "absent/file")]
    incoming = staged(change, prefix, {**NEW, "bin/frame": "the new script"})
    change.step(outgoing, incoming, [PackageChange("frame", "1.0", "2.0")])
    write(change.tree("conda"), {"lib/libz.so": "z"})
    again = {f"{SITE}/single.py": "the second step's module", **EXTRA}
    change.step([], staged(change, prefix, again), [PackageChange("extra", None, "3.0")])


def upgrade(prefix):
    with changing(prefix, "install frame") as change:
        upgrade_steps(change, prefix)
        change.commit()


def take_back(prefix):
    """What the command does, less its start-up."""
    for folder in change_folders(prefix)[-1:]:
        undo(prefix, folder)
    recover(prefix)


def changes_disk(event, arguments):
    return event in WRITES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))


def on_boundary(number, action):
    """Calls `action` just before this process's Nth change to the disk."""
    counter = itertools.count()

    def hook(event, arguments):
        if changes_disk(event, arguments) and next(counter) == number:
            action()

    sys.addaudithook(hook)


def killed_at(number, work, *arguments, sign=signal.SIGKILL):
    """Runs it in a child. False if it finished before that boundary."""
    if (child := os.fork()) == 0:
        try:
            on_boundary(number, lambda: os.kill(os.getpid(), sign))
            work(*arguments)
            os._exit(0)
        except (KeyboardInterrupt, SystemExit):
            os._exit(3)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 3, -sign), status
    return status != 0


def kill_everywhere(prefix):
    """At each boundary of an upgrade, then of its undo. Gives the number of kills."""
    before, visible = picture(prefix), picture(prefix, journal=False)
    kills = 0
    for number in itertools.count(0, STRIDE):
        stopped = killed_at(number, upgrade, prefix)
        if not interrupted(prefix) and picture(prefix, journal=False) != visible:
            assert (change_folders(prefix)[-1] / "done-3").exists(), number
        take_back(prefix)
        assert differences(prefix, before) == [], number
        if not stopped:
            break
        kills += 1
    for number in itertools.count(0, STRIDE):
        upgrade(prefix)
        stopped = killed_at(number, take_back, prefix)
        take_back(prefix)
        assert differences(prefix, before) == [], number
        if not stopped:
            return kills
        kills += 1
    raise AssertionError


def random_files(chance, count):
    """From so few names that files, folders and links keep landing on each other."""
    names = ["a", "b", "c.py", NOT_UTF8, "__pycache__", "c.cpython-312.pyc", "c.pyc"]
    files = {}
    for _ in range(count):
        path = "/".join(chance.choices(names, [5, 4, 3, 1, 1, 1, 0.3], k=chance.randint(1, 4)))
        if not any(f"{a}/".startswith(f"{b}/") for f in files for a, b in ((f, path), (path, f))):
            files[path] = chance.choice(
                ["", "->a", "->missing", *["x" * chance.randint(1, 99)] * 5]
            )
    return files


def random_change(prefix, seed):
    chance = random.Random(seed)
    with changing(prefix, "random") as change:
        for _ in range(chance.randint(1, 3)):
            present = sorted(picture(prefix, journal=False))
            outgoing = [prefix / path for path in present if chance.random() < 0.25]
            files = random_files(chance, chance.randint(0, 10))
            # Two spellings of one path could clash, and a step that clashes is refused.
            links = [path for path in present if (prefix / path).is_symlink()]
            outgoing += [prefix / p for p in links if any(f.startswith(f"{p}/") for f in files)]
            change.step(outgoing, staged(change, prefix, files), [])
            for name, text in files.items():
                path = prefix / name
                assert (f"->{os.readlink(path)}" if path.is_symlink() else path.read_text()) == text
            assert not any(os.path.lexists(p) for p in outgoing if not overlaps(p, prefix, files))
        change.commit()


def overlaps(path, prefix, files):
    name = f"{path.relative_to(prefix)}/"
    return any(f"{file}/".startswith(name) or name.startswith(f"{file}/") for file in files)


def random_round(prefix, seed):
    chance = random.Random(f"round {seed}")
    files = random_files(chance, 20)
    prefix.mkdir(exist_ok=True)
    write(prefix, {name: None if chance.random() < 0.1 else text for name, text in files.items()})
    before = picture(prefix)
    killed_at(chance.randrange(150), random_change, prefix, seed)
    for _ in range(2):
        killed_at(chance.randrange(60), take_back, prefix)
    take_back(prefix)
    assert differences(prefix, before) == [], seed
    shutil.rmtree(prefix)


def fill_disk(folder):
    """Leaves neither a byte nor an inode."""
    folder.mkdir(exist_ok=True)
    for number in itertools.count():
        try:
            descriptor = os.open(folder / str(number), os.O_WRONLY | os.O_CREAT)
        except OSError:
            return
        try:
            while os.write(descriptor, bytes(4096)):
                pass
        except OSError:
            pass
        os.close(descriptor)


def fill_everywhere(prefix):
    """The disk fills up at each boundary of an upgrade, and stays full. Gives how many failed."""
    before, ballast = picture(prefix), prefix.parent / "ballast"

    def attempt(number):
        on_boundary(number, lambda: fill_disk(ballast))
        try:
            with file_errors_explained():
                upgrade(prefix)
        except UnfinishedError as error:
            if error.finding.cause != "disk-full":
                raise
            sys.exit()

    failures = 0
    for number in itertools.count(0, STRIDE):
        if killed_at(-1, attempt, number):
            failures += 1
        else:
            reached = ballast.exists()
            fill_disk(ballast)
            take_back(prefix)
            if not reached:
                return failures
        assert differences(prefix, before) == [], number
        shutil.rmtree(ballast)
    raise AssertionError


if __name__ == "__main__":
    *calls, place = sys.argv[1:]
    for call in calls:
        print(globals()[call](Path(place)))  # noqa: T201
