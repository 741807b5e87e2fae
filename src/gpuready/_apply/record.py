"""What gpuready writes down in an environment that it made."""

import os
from pathlib import Path
from typing import Literal

import msgspec

from gpuready._journal.layout import OWN_FOLDER as OWN_FOLDER
from gpuready._model.errors import UsageError
from gpuready._model.finding import Fix
from gpuready._model.plan import Build
from gpuready._model.verdict import Verification

_SCHEMA = 1


class Contents(msgspec.Struct, frozen=True):
    """A new environment: when it was finished, its packages' versions, and its other files."""

    time: float
    packages: dict[str, str]
    unowned: tuple[str, ...]


class Record(msgspec.Struct, frozen=True):
    """`verification` holds for as long as `fingerprint` is unchanged."""

    state: Literal["building", "ready"]
    schema: int = _SCHEMA
    builds: tuple[Build, ...] = ()
    cpu: bool = False
    fingerprint: str | None = None
    verification: Verification | None = None
    # What `undo` needs to remove the environment: see `creation.contents`.
    made_with: Contents | None = None


class _Header(msgspec.Struct):
    schema: int


def read_record(environment: Path) -> Record | None:
    file = _file(environment)
    if not os.path.isfile(file):
        return None
    data = file.read_bytes()
    try:
        if msgspec.json.decode(data, type=_Header).schema > _SCHEMA:
            summary = f"{environment} was made by a newer gpuready"
            raise UsageError("usage", summary, fix=Fix("Upgrade gpuready."))
        return msgspec.json.decode(data, type=Record)
    except msgspec.DecodeError as error:
        fix = Fix("Delete that file to treat the environment as an ordinary one.")
        raise UsageError("usage", f"{file} is damaged", str(error), fix=fix) from None


def write_record(environment: Path, record: Record) -> None:
    file = _file(environment)
    file.parent.mkdir(exist_ok=True)
    draft = file.with_suffix(".new")
    with draft.open("wb") as stream:
        stream.write(msgspec.json.format(msgspec.json.encode(record)))
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(file)


def _file(environment: Path) -> Path:
    return environment / OWN_FOLDER / "environment.json"
