"""This Linux distribution's commands for a task."""

import re
from pathlib import Path
from typing import Literal

import msgspec

from gpuready._probe.files import text_of

_COMMANDS = Path(__file__).parent.parent / "_catalog/distributions.toml"


def kernel_release(root: Path) -> str:
    return text_of(root / "proc/sys/kernel/osrelease").strip()


def commands_for(
    task: Literal["driver", "headers", "initramfs", "compiler"], root: Path
) -> tuple[str, ...]:
    """Those of its nearest relative that has any; none for an unknown distribution."""
    fields = dict(re.findall(r"^(\w+)=[\"']?([^\"'\n]*)", text_of(root / "etc/os-release"), re.M))
    known = msgspec.toml.decode(_COMMANDS.read_bytes(), type=dict[str, dict[str, list[str]]])
    for name in f"{fields.get('ID', '')} {fields.get('ID_LIKE', '')}".split():
        if commands := known.get(name, {}).get(task):
            return tuple(each.format(kernel=kernel_release(root)) for each in commands)
    return ()
