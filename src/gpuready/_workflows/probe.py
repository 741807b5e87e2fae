"""`probe`: this machine, or one in a snapshot or a report."""

import os
import sys

from gpuready._model.errors import UsageError, file_errors_explained
from gpuready._model.snapshot import Snapshot
from gpuready._probe.machine import with_inventory
from gpuready._probe.redact import redact
from gpuready._workflows.examine import examine
from gpuready._workflows.options import PathLike


@file_errors_explained()
def probe(python: PathLike | None, snapshot: PathLike | None) -> Snapshot:
    if snapshot is not None:
        return read_snapshot(snapshot)
    return redact(with_inventory(examine(python)))


def read_snapshot(file: PathLike) -> Snapshot:
    """From a stored snapshot or a pasted report. `-` is standard input."""
    # Only --from needs the readers and their decoder, and plan has to start quickly.
    from gpuready._reports.read import SIZE_LIMIT, snapshot_from

    name = "Standard input" if file == "-" else os.fspath(file)
    try:
        if file == "-":
            data = sys.stdin.buffer.read(SIZE_LIMIT + 1) if sys.stdin else b""
        else:
            with open(os.path.expanduser(file), "rb") as stream:
                data = stream.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise UsageError("usage", f"{name} cannot be read: {error.strerror}") from None
    return snapshot_from(data, name)
