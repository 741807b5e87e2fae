"""A wheel's libraries, unpacked one at a time under a name of our own."""

import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath, PurePosixPath

from gpuready._binaries.errors import OpaqueBinaryError, UnreadableBinaryError
from gpuready._model.errors import UsageError
from gpuready._model.finding import Fix
from gpuready._workflows.inspect_contents import (
    LIBRARY,
    LONGEST_TEXT,
    Contents,
    may_hold_code,
    versions_in,
)

# Real libraries pack to between a half and a twentieth. A stream of zeros packs to a thousandth.
_HIGHEST_RATIO, _SMALL_ENOUGH = 100, 32 << 20
_MOST_BYTES, _MOST_LIBRARIES = 32 << 30, 20_000
_MOST_TEXTS = 8
_PIECE = 1 << 20
# zipfile puts no bound on what one read of the other methods makes.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)
_DATA_FOLDER = re.compile(r"^[^/]+\.data/(pure|plat)lib/")


class Wheel(Contents):
    kind = "wheel"

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members: dict[PurePath, zipfile.ZipInfo] = {
            PurePosixPath(_DATA_FOLDER.sub("", member.filename)): member
            for member in archive.infolist()
            if not member.filename.endswith("/")
        }
        self.title = path.name
        self.files = {file: str(file) for file in self._members if may_hold_code(file.name)}
        libraries = [self._members[file] for file in self.files if LIBRARY.search(file.name)]
        _refuse_bombs(path, libraries)

    @contextmanager
    def on_disk(self, file: PurePath) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="gpuready-") as folder:
            path = Path(folder, "member")
            with path.open("wb") as target:
                target.writelines(self._pieces(file))
            yield path

    def texts(self, root: PurePath, pattern: str) -> Iterator[str]:
        depth = len((root / pattern).parts)
        files = [file for file in self._members if len(file.parts) == depth and file.match(pattern)]
        for file in files[:_MOST_TEXTS]:
            with suppress(UnreadableBinaryError):
                yield next(self._pieces(file), b"")[:LONGEST_TEXT].decode(errors="replace")

    def versions(self, root: PurePath) -> dict[str, str]:
        return versions_in(file.parent.name for file in self._members if file.parent.parent == root)

    def look_beside(self, path: str) -> None:
        raise OpaqueBinaryError("leaves its kernels to an archive for each GPU")

    def _pieces(self, file: PurePath) -> Iterator[bytes]:
        """zipfile stops at the size that the member declares, and checks its CRC."""
        member = self._members[file]
        if member.compress_type not in _METHODS:
            raise UnreadableBinaryError("is packed in a way that wheels do not use")
        try:
            with self._archive.open(member) as source:
                while piece := source.read(_PIECE):
                    yield piece
        except (*_ZIP_ERRORS, OSError) as error:
            raise UnreadableBinaryError("is damaged: it cannot be unpacked") from error


@contextmanager
def open_wheel(path: Path) -> Iterator[Wheel]:
    try:
        archive = zipfile.ZipFile(path)
    except (*_ZIP_ERRORS, OSError) as error:
        raise UsageError(
            "unreadable",
            f"{path.name} is cut short or damaged",
            "Its list of members, which a zip archive has at its end, cannot be read.",
            fix=Fix("Download it again."),
        ) from error
    with archive:
        wheel = Wheel(path, archive)
        if not wheel.files and not wheel.versions(PurePosixPath()):
            raise UsageError("unreadable", f"{path.name} is a zip archive, but not a wheel")
        yield wheel


def _refuse_bombs(path: Path, libraries: list[zipfile.ZipInfo]) -> None:
    total = sum(member.file_size for member in libraries)
    # The whole file's size counts too: members can lie about theirs, and can overlap.
    packed = min(sum(member.compress_size for member in libraries), path.stat().st_size)
    if total > min(_MOST_BYTES, _SMALL_ENOUGH + _HIGHEST_RATIO * packed):
        why = f"Its libraries would unpack from {packed:,} bytes to {total:,}."
    elif len(libraries) > _MOST_LIBRARIES:
        why = f"It holds {len(libraries):,} libraries."
    else:
        return
    raise UsageError("unreadable", f"{path.name} looks like a zip bomb, and was not unpacked", why)
