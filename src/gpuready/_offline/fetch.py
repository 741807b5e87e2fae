"""Saves files so that a real name never holds a partial or a wrong one."""

import hashlib
import os
import shutil
import threading
import zipfile
import zlib
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from http.client import IncompleteRead
from pathlib import Path
from typing import BinaryIO

import msgspec

from gpuready._model.download import SavedFile
from gpuready._model.errors import UnfinishedError
from gpuready._model.finding import Fix
from gpuready._model.sizes import size_text
from gpuready._offline.client import Client, TransferError
from gpuready._offline.manifest import is_inside, sha256_of
from gpuready._system.paths import existing_ancestor

_AT_ONCE = 4


class Item(msgspec.Struct, frozen=True):
    """A file to fetch, and its place in the folder."""

    package: str
    url: str
    path: str
    size: int | None
    sha256: str | None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class FetchError(UnfinishedError):
    package = ""


def present(root: Path, items: Sequence[Item]) -> dict[str, SavedFile]:
    """Those that an earlier run has saved, and that are still whole."""
    there = [item for item in items if (root / item.path).is_file()]
    saved = [(item, _described(root, item.path)) for item in there]
    return {i.path: file for i, file in saved if _is_right(i, file.sha256, root / i.path)}


def require_room(root: Path, items: Sequence[Item]) -> None:
    place, needed = existing_ancestor(root), sum(item.size or 0 for item in items)
    if (free := shutil.disk_usage(place).free) < needed:
        raise UnfinishedError(
            "disk-full",
            f"There is too little disk space in {place}",
            f"The download needs {size_text(needed)}, and {size_text(free)} is free.",
            fix=Fix("Free some space, or choose another disk with --output."),
        )


def fetch_all(
    root: Path, items: Sequence[Item], client: Client
) -> Generator[SavedFile, None, None]:
    """Yields each file once it is saved. The first failure stops the others."""
    stop = threading.Event()
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            jobs = [pool.submit(_fetch, root, item, client, stop) for item in items]
            yield from (job.result() for job in as_completed(jobs))
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def write(root: Path, path: str, data: bytes) -> SavedFile:
    with _replacing(root / path) as stream:
        stream.write(data)
    return _described(root, path)


def _fetch(root: Path, item: Item, client: Client, stop: threading.Event) -> SavedFile:
    if not is_inside(item.path):
        raise UnfinishedError("network", f"The index gives {item.package} an unusable file name")
    retries = client.retries
    while True:
        try:
            return _transfer(root, item, client, stop)
        except TransferError as error:
            if not (retries and error.passing) or stop.wait(1):
                summary = f"Could not download {item.name}"
                failure = FetchError("network", summary, str(error), fix=error.fix)
                failure.package = item.package
                raise failure from None
            retries -= 1


def _transfer(root: Path, item: Item, client: Client, stop: threading.Event) -> SavedFile:
    digest, size = hashlib.sha256(), 0
    with _replacing(root / item.path) as stream:
        for chunk in client.chunks(item.url):
            if stop.is_set():
                raise TransferError(item.url, IncompleteRead(b""))
            digest.update(chunk)
            size += stream.write(chunk)
        stream.flush()
        if not _is_right(item, digest.hexdigest(), Path(stream.name)):
            expected = f"The index says {item.sha256}." if item.sha256 else "It is no whole wheel."
            raise UnfinishedError(
                "checksum",
                f"{item.name} arrived damaged or altered, and was not kept",
                f"Its SHA-256 is {digest.hexdigest()}. {expected}",
                fix=Fix("Check the mirror or proxy, and run it again."),
            )
    return SavedFile(item.path, size, digest.hexdigest())


def _is_right(item: Item, sha256: str, file: Path) -> bool:
    if item.sha256:
        return sha256 == item.sha256.lower()
    if not item.name.endswith((".whl", ".conda")):
        return True  # a source or an old conda package, which fails when it is unpacked
    # Some vendors publish no checksums, which leaves those inside the archive.
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError):
        return False


@contextmanager
def _replacing(file: Path) -> Iterator[BinaryIO]:
    partial = file.with_name(f"{file.name}.part")
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())  # the folder may be on a stick that is pulled next
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def _described(root: Path, path: str) -> SavedFile:
    return SavedFile(path, (root / path).stat().st_size, sha256_of(root / path))
