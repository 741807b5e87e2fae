"""Which files belong to which distribution, and which distributions are not ours to change."""

import csv
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from gpuready._installed.distributions import Distribution
from gpuready._installed.site import Site
from gpuready._model.software import SYSTEM_INSTALLERS


def recorded_files(record: Path) -> Iterator[tuple[str, str, str]]:
    """Each file's absolute path, its digest and its size, as a RECORD gives them."""
    root = record.parent.parent
    lines = record.read_text(encoding="utf-8", errors="surrogateescape").replace("\0", "")
    for row in csv.reader(line for line in lines.splitlines() if len(line) < 4096):
        if len(row) == 3 and row[0] and not row[0].endswith("/"):
            yield os.path.normpath(root / row[0]), row[1], row[2]


class Ownership:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._home = site.watched.identity(site.python.site_packages)

    def inside(self, name: str) -> list[Distribution]:
        """Its installations in this environment's own folder: mostly one, or none."""
        found = self._site.installations.get(name, [])
        return [each for each in found if self._site.watched.identity(each.root) == self._home]

    def holder(self, name: str) -> str | None:
        """Who else manages it, so that it has to stay as it is."""
        for each in self.inside(name):
            if os.path.normpath(each.metadata) in self.conda_files:
                return "conda"
            if (installer := self._site.installer(each)) in SYSTEM_INSTALLERS:
                return installer
            if not os.path.isfile(each.file("RECORD")):
                return "an installer that did not record its files"
        return None

    def precedes(self, name: str) -> Distribution | None:
        """A copy outside the environment that Python would take before any put into it."""
        roots = [self._site.watched.identity(root) for root in self._site.python.search_path]
        earlier = roots[: roots.index(self._home)] if self._home in roots else []
        first = self._site.distributions.get(name)
        return first if first and self._site.watched.identity(first.root) in earlier else None

    def files(self, name: str) -> dict[str, str]:
        """With their digests."""
        return self._files.get(name, {})

    def claimants(self, path: str) -> list[str]:
        return self._claims.get(path, [])

    @cached_property
    def conda_files(self) -> set[str]:
        prefix = self._site.python.prefix
        files: set[str] = set()
        for listing in self._site.matches(prefix, ("conda-meta/*.json",)):
            try:
                names = json.loads(Path(listing).read_bytes())["files"]
            except (ValueError, KeyError, TypeError):
                continue  # conda itself would stop at it
            files.update(os.path.normpath(os.path.join(prefix, name)) for name in names)
        return files

    @cached_property
    def _files(self) -> dict[str, dict[str, str]]:
        files: dict[str, dict[str, str]] = defaultdict(dict)
        site_packages = Path(self._site.python.site_packages)
        for name in self._site.installations:
            for each in self.inside(name):
                # Under one spelling of the folder, which lib64 and lib may both lead to.
                folder = site_packages / Path(each.metadata).parent.name
                if (folder / "RECORD").is_file():
                    listed = {path: digest for path, digest, _ in recorded_files(folder / "RECORD")}
                    files[name] |= dict.fromkeys(_below(folder), "") | listed
        return dict(files)

    @cached_property
    def _claims(self) -> dict[str, list[str]]:
        claims = defaultdict(list)
        for name, files in self._files.items():
            for path in files:
                claims[path].append(name)
        return dict(claims)


def _below(folder: Path) -> Iterator[str]:
    return (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
