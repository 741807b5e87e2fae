"""Which distributions are installed, from the names of their metadata folders."""

import os
import re
from collections.abc import Iterable, Iterator

import msgspec

from gpuready._system.watched import Watched

_SEPARATORS = re.compile(r"[-_.]+")


class Distribution(msgspec.Struct, frozen=True):
    """`root` is the search path's entry that holds it, and `metadata` its METADATA or PKG-INFO."""

    name: str
    version: str
    root: str
    metadata: str

    def file(self, name: str) -> str:
        return os.path.join(os.path.dirname(self.metadata), name)


def canonical(name: str) -> str:
    return _SEPARATORS.sub("-", name).lower()


def distributions_on(search_path: Iterable[str], watched: Watched) -> dict[str, list[Distribution]]:
    """By name. Of several, the one that imports comes first."""
    found: dict[str, list[Distribution]] = {}
    # In a venv lib64 is often a link to lib, and both are on the path.
    for root in {watched.identity(root): root for root in reversed(list(search_path))}.values():
        in_root: dict[str, list[Distribution]] = {}
        for each in _in_folder(root, watched):
            in_root.setdefault(each.name, []).append(each)
        for name, twins in in_root.items():
            if len(twins) > 1:  # an installer left the older one's metadata behind
                twins.sort(key=lambda each: -watched.arrived(each.metadata))
            found[name] = twins + found.get(name, [])
    return dict(sorted(found.items()))


def headers(distribution: Distribution, name: str, watched: Watched) -> list[str]:
    return _headers(distribution.metadata, name, watched)


def _headers(file: str, name: str, watched: Watched) -> list[str]:
    head = (watched.text(file) or "").partition("\n\n")[0]
    return re.findall(rf"^{name}:[ \t]*(.*\S)", head, re.MULTILINE)


def _in_folder(root: str, watched: Watched) -> Iterator[Distribution]:
    for entry in watched.names_in(root) or ():
        if entry.endswith(".dist-info"):
            name, _, version = entry.removesuffix(".dist-info").rpartition("-")
            metadata = f"{root}{os.sep}{entry}{os.sep}METADATA"
            # A killed installer leaves the folder without it.
            if name and watched.is_file(metadata):
                yield Distribution(canonical(name), version, root, metadata)
        elif entry.endswith((".egg-info", "EGG-INFO")):
            path = os.path.join(root, entry)
            metadata = os.path.join(path, "PKG-INFO") if watched.is_folder(path) else path
            names, versions = (_headers(metadata, key, watched) for key in ("Name", "Version"))
            if names and versions:
                yield Distribution(canonical(names[0]), versions[0], root, metadata)
