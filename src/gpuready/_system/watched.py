"""File look-ups that are written down, so that what was worked out from them can be reused."""

import errno
import os
import stat
import time
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

# What changes whenever a file's content or permissions do; an errno where there is no file.
Signature = tuple[int, int, int, int, int, int] | int
_TEXT_LIMIT = 16 << 20
# Some file systems keep times in steps of two seconds, and hide a second change within one.
_COARSEST_CLOCK_NS = 2_000_000_000


def signature_of(path: str) -> Signature:
    try:
        found = os.stat(path)
    except OSError as error:
        return error.errno or -1
    except ValueError:  # a NUL in the name
        return -1
    times = found.st_mtime_ns, found.st_ctime_ns
    return found.st_dev, found.st_ino, found.st_mode, found.st_size, *times


def unchanged(signatures: Mapping[str, Signature], links: Mapping[str, str]) -> bool:
    for path, was in signatures.items():
        if (now := signature_of(path)) != was and _without_content(now) != was:
            return False
    return all(os.path.realpath(path) == was for path, was in links.items())


def _without_content(signature: Signature) -> Signature:
    if isinstance(signature, int) or not stat.S_ISDIR(signature[2]):
        return signature
    return *signature[:3], 0, 0, 0


class Watched:
    """Whoever opens a file by other means asks `is_file` first, which notes it."""

    def __init__(self) -> None:
        self._signatures: dict[str, Signature] = {}
        self.links: dict[str, str] = {}
        self._listings: dict[str, list[str] | None] = {}
        self._started = time.time_ns()

    def settled(self) -> dict[str, Signature] | None:
        """For `unchanged`. None where a change was so recent that another might not show."""
        # What comes and goes in a folder such as /tmp matters only if it was listed.
        signatures = {
            path: signature if path in self._listings else _without_content(signature)
            for path, signature in self._signatures.items()
        }
        recent = self._started - _COARSEST_CLOCK_NS
        old = (isinstance(each, int) or each[5] < recent for each in signatures.values())
        return signatures if all(old) else None

    def signature(self, path: str) -> Signature:
        if path not in self._signatures:
            self._signatures[path] = signature_of(path)
        return self._signatures[path]

    def exists(self, path: str) -> bool:
        return not isinstance(self.signature(path), int)

    def is_file(self, path: str) -> bool:
        """A regular one: opening a pipe could block for ever."""
        found = self.signature(path)
        return not isinstance(found, int) and stat.S_ISREG(found[2])

    def is_folder(self, path: str) -> bool:
        found = self.signature(path)
        return not isinstance(found, int) and stat.S_ISDIR(found[2])

    def is_gone(self, path: str) -> bool:
        """Not there, or a link that leads nowhere, as opposed to out of this user's reach."""
        return self.signature(path) in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)

    def is_off_limits(self, folder: str) -> bool:
        unlisted = self.is_folder(folder) and self.names_in(folder) is None
        return unlisted or self.signature(folder) == errno.EACCES

    def size(self, path: str) -> int | None:
        found = self.signature(path)
        return None if isinstance(found, int) else found[3]

    def arrived(self, path: str) -> int:
        """When a file was last written or linked; installers may keep its other time."""
        found = self.signature(path)
        return 0 if isinstance(found, int) else found[5]

    def identity(self, path: str) -> tuple[int, int] | None:
        """The same for every name and link that leads to one file."""
        found = self.signature(path)
        return None if isinstance(found, int) else found[:2]

    def real_path(self, path: str) -> str:
        if path not in self.links:
            self.links[path] = os.path.realpath(path)
        return self.links[path]

    def names_in(self, folder: str) -> list[str] | None:
        """Sorted; None where the folder cannot be listed."""
        if folder not in self._listings:
            try:
                names = sorted(os.listdir(folder)) if self.is_folder(folder) else None
            except OSError:
                names = None
            self._listings[folder] = names
        return self._listings[folder]

    def text(self, path: str) -> str | None:
        if not self.is_file(path):
            return None
        try:
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                return file.read(_TEXT_LIMIT)
        except OSError:
            return None

    def glob(self, folder: str, pattern: str) -> Iterator[str]:
        """Only `pattern` is one; `folder` is taken as it is. A dangling link matches."""
        first, _, rest = pattern.partition("/")
        if first == ".." or (rest and not any(mark in first for mark in "*?[")):
            names = [first]
        else:
            names = [name for name in self.names_in(folder) or () if fnmatchcase(name, first)]
        for name in names:
            path = os.path.join(folder, name)
            yield from self.glob(path, rest) if rest else (path,)
