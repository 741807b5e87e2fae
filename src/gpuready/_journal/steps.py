"""Carries a step out, and takes it back from wherever either was stopped."""

import errno
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from gpuready._journal import packages as python
from gpuready._journal.entries import File, Step
from gpuready._journal.files import PARTIAL, Root, delete, join, matches, move, parent


def carry_out(root: Root, step: Step, staged: Sequence[str], backup: Path) -> None:
    base, kept = root.base, os.path.join(backup, "")
    for index, file in enumerate(step.outgoing):
        move(base + file[0], f"{kept}{index}")
    # Kept, not deleted: making a folder anew takes free space, and loses its owner.
    for index, (folder, _) in reversed(list(enumerate(step.removed))):
        move(base + folder, f"{kept}folder-{index}")
    for folder, mode in step.made:
        os.mkdir(base + folder, mode)
    for file, source in zip(step.incoming, staged, strict=True):
        move(source, base + file[0])


def take_back(prefix: Path, step: Step, backup: Path) -> None:
    """A path that has a backup is restored, and one that has none is as it was already."""
    backups = set(os.listdir(backup)) if backup.is_dir() else set()
    _clear(Root(prefix), step, backups)
    _restore(Root(prefix), step, os.path.join(backup, ""), backups)


def shared_marker(ours: File | None, status: os.stat_result) -> bool:
    """NVIDIA's wheels each bring the same empty `nvidia/__init__.py`, and overwrite it."""
    return bool(ours and ours[1] == status.st_size == 0 and stat.S_ISREG(status.st_mode))


def _clear(root: Root, step: Step, backups: set[str]) -> None:
    in_place = {file[0] for n, file in enumerate(step.outgoing) if str(n) not in backups}
    for file in step.incoming:
        path = file[0]
        if path in in_place or not (status := root.status(path)) or stat.S_ISDIR(status.st_mode):
            continue
        if not shared_marker(file, status) or matches(file, root.base + path, status):
            os.unlink(root.base + path)
    arrived = [file[0] for file in step.incoming]
    for path in python.compiled_from(root, python.modules_by_folder(arrived)):
        if path not in in_place:
            delete(root.base + path)
    paths = (*arrived, *(entry[0] for entry in (*step.outgoing, *step.removed)))
    for folder in set(map(parent, paths)):
        if root.is_folder(folder):
            delete(root.base + join(folder, PARTIAL))
    originals = {path for n, (path, _) in enumerate(step.removed) if f"folder-{n}" not in backups}
    for folder in sorted({*step.caches, *dict(step.made)} - originals, reverse=True):
        if root.is_folder(folder):
            _remove_unless_used(root.base + folder)
    for tree in step.trees:
        delete(root.base + tree)


def _remove_unless_used(location: str) -> None:
    try:
        os.rmdir(location)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
        if os.listdir(location) == [python.CACHE]:
            delete(location)


def _restore(root: Root, step: Step, kept: str, backups: set[str]) -> None:
    # Someone may have removed a folder since, with the last package in it.
    modes = dict(step.removed)
    folders = {folder: f"folder-{index}" for index, folder in enumerate(modes)}
    present = {""}

    def provide(folder: str) -> None:
        if folder in present:
            return
        provide(parent(folder))
        if not os.path.isdir(location := root.base + folder):
            if folders.get(folder) in backups:
                move(kept + folders[folder], location)
            else:
                os.mkdir(location)
                if folder in modes:
                    os.chmod(location, modes[folder] & 0o7777)
        present.add(folder)

    for folder in folders:
        provide(folder)
    made = dict(step.made)
    for index, file in enumerate(step.outgoing):
        if str(index) in backups:
            provide(parent(file[0]))
            if file[0] in made:
                delete(root.base + file[0])
            move(f"{kept}{index}", root.base + file[0])
