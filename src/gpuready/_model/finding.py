"""What is wrong, how we know, and what to do."""

import shlex
from collections.abc import Iterable
from typing import Literal, TypeVar

import msgspec

Severity = Literal["error", "warning", "info"]


class Fix(msgspec.Struct, frozen=True):
    """A remedy. Its commands are for the user to read and run; gpuready never runs them."""

    summary: str
    commands: tuple[str, ...] = ()


class Finding(msgspec.Struct, frozen=True):
    """One observation, under a stable `cause` id."""

    cause: str
    severity: Severity
    summary: str
    evidence: tuple[str, ...] = ()
    fix: Fix | None = None


AnyFinding = TypeVar("AnyFinding", bound=Finding)


def command(*words: str) -> str:
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    # A shared snapshot has `~` for the home folder, and a shell leaves a quoted one alone.
    return "~/" + shlex.quote(word[2:]) if word.startswith("~/") else shlex.quote(word)


def errors_in(findings: Iterable[AnyFinding]) -> tuple[AnyFinding, ...]:
    return tuple(finding for finding in findings if finding.severity == "error")


def ordered(findings: Iterable[AnyFinding]) -> tuple[AnyFinding, ...]:
    """Most severe first, without repeats. Within a severity the caller's order stands."""
    rank = {"error": 0, "warning": 1, "info": 2}
    return tuple(sorted(dict.fromkeys(findings), key=lambda finding: rank[finding.severity]))
