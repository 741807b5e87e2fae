"""What a rule is given, and what it yields."""

from collections.abc import Callable, Iterable

import msgspec

from gpuready._compat.constraints import Target
from gpuready._model.diagnosis import Layer
from gpuready._model.finding import Finding
from gpuready._model.snapshot import Snapshot
from gpuready._model.software import Software


class Case(msgspec.Struct, frozen=True):
    """`target` has the GPUs that a build must serve: none where the CPU is accepted."""

    machine: Snapshot
    software: Software
    target: Target


class Observation(msgspec.Struct, frozen=True):
    """One is folded under an earlier error with which it shares a topic."""

    finding: Finding
    layer: Layer
    framework: str | None = None
    topics: tuple[str, ...] = ()


# A rule's name and its docstring's first line are what `doctor --rules` shows.
Rule = Callable[[Case], Iterable[Observation]]
