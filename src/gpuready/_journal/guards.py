"""Keeps other processes, and signals, out of work that must not be disturbed."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

_ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def flocked(folder: Path, *, shared: bool = False, wait: bool = False) -> Iterator[bool]:
    """Locks the folder itself, or gives False where that cannot be done. No file is made.

    Raises BlockingIOError if it is taken. The kernel lets go when the process dies.
    """
    if sys.platform == "win32":
        yield False
        return
    import fcntl

    descriptor, held = None, False
    try:
        try:
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
            fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            raise
        except OSError:
            pass  # absent, or on a network file system that has no such locks
        yield held
    finally:
        if descriptor is not None:
            os.close(descriptor)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """People press Ctrl-C twice."""
    with _handling([signal.SIGINT, *_ENDING], signal.SIG_IGN):
        yield


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """By default SIGTERM ends a program that calls us without running any clean-up."""

    def leave(number: int, frame: FrameType | None) -> None:
        raise SystemExit(128 + number)

    with _handling([n for n in _ENDING if signal.getsignal(n) == signal.SIG_DFL], leave):
        yield


@contextmanager
def _handling(numbers: list[int], handler: Callable[[int, Any], None] | int) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    # A handler that was set outside Python reads as None, and could not be put back.
    previous = {n: signal.signal(n, handler) for n in numbers if signal.getsignal(n) is not None}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)
