"""Device nodes whose permissions keep this process out."""

import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

from gpuready._model.finding import Finding, Fix, command
from gpuready._probe.files import text_of
from gpuready._probe.host import in_container

_GROUP_MAY = stat.S_IRGRP | stat.S_IWGRP
_ALL_MAY = stat.S_IROTH | stat.S_IWOTH


def is_off_limits(node: Path) -> bool:
    return os.path.exists(node) and not os.access(node, os.R_OK | os.W_OK)


def denied_by_mode(nodes: Iterable[Path], vendor: str, root: Path) -> Finding | None:
    """A node that is open to all and still refused is a control group's doing, not its mode's."""
    denied = (node for node in nodes if is_off_limits(node))
    node = next((each for each in denied if each.stat().st_mode & _ALL_MAY != _ALL_MAY), None)
    if node is None or sys.platform == "win32":
        return None
    found, name = node.stat(), f"/{node.relative_to(root)}"
    group = _group_name(found.st_gid, root)
    evidence = f"{name} has mode {stat.S_IMODE(found.st_mode):04o}, and the group {group}."
    if found.st_mode & _GROUP_MAY != _GROUP_MAY or found.st_gid == 0:
        fix = Fix(f"Ask the administrator for read and write access to {name}.")
    elif in_container(root):
        fix = Fix(f"Start the container with --group-add {found.st_gid}.")
    else:
        join = f'{command("sudo", "usermod", "-aG", group)} "$USER"'
        fix = Fix(f"Join the group {group}, then log out and in again.", (join,))
    summary = f"This user may not open the {vendor} GPU's device files"
    return Finding("gpu-hidden", "error", summary, (evidence,), fix)


def _group_name(number: int, root: Path) -> str:
    entries = (line.split(":") for line in text_of(root / "etc/group").splitlines())
    return next((entry[0] for entry in entries if entry[2:3] == [str(number)]), str(number))
