"""conda-forge's packages for another machine, as a channel of their own."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from gpuready._compat.constraints import Target
from gpuready._offline.fetch import Item
from gpuready._offline.manifest import CONDA
from gpuready._system.conda import ask_conda

Record = dict[str, Any]
_SUBDIRS = {
    "linux-x86_64": "linux-64",
    "linux-aarch64": "linux-aarch64",
    "windows-x86_64": "win-64",
    "windows-aarch64": "win-arm64",
    "macos-x86_64": "osx-64",
    "macos-aarch64": "osx-arm64",
}
# These say where the package came from, and a mirror's address may hold a password.
_NOT_SAVED = ("url", "channel", "fn")


def solve(specs: Sequence[str], target: Target, env: Mapping[str, str]) -> list[Record]:
    system = {
        "linux": {"__unix": "0", "__linux": "4.18", "__glibc": target.glibc or "2.28"},
        "macos": {"__unix": "0", "__osx": "13.0"},
        "windows": {"__win": "10"},
    }[target.platform.partition("-")[0]]
    job = {"subdir": _SUBDIRS[target.platform], "system": system}
    records: list[Record] = ask_conda(specs, job, env)["records"]
    return records


def conda_item(record: Record) -> Item:
    path = f"{CONDA}/{record['subdir']}/{record['fn']}"
    return Item(record["name"], record["url"], path, record.get("size"), record.get("sha256"))


def repodata(records: Iterable[Record], target: Target) -> Iterator[tuple[str, bytes]]:
    """The path and the content of each index file that a channel needs."""
    records = list(records)
    for subdir in (_SUBDIRS[target.platform], "noarch"):
        index: dict[str, Any] = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": {}}
        for record in (each for each in records if each["subdir"] == subdir):
            kind = "packages.conda" if record["fn"].endswith(".conda") else "packages"
            index[kind][record["fn"]] = {k: v for k, v in record.items() if k not in _NOT_SAVED}
        yield f"{CONDA}/{subdir}/repodata.json", json.dumps(index, sort_keys=True).encode()
