"""The doctor's answer."""

from typing import Literal

import msgspec

from gpuready._model.finding import Finding, errors_in
from gpuready._model.software import Lookup

Layer = Literal["gpu", "driver", "libraries", "framework", "python", "toolkit"]
Status = Literal["ok", "error", "warning", "unchecked", "absent", "blocked"]


class Diagnosed(Finding, frozen=True, kw_only=True):
    """A finding with the rule that made it, and the summaries of those that follow from it."""

    rule: str
    layer: Layer
    framework: str | None = None
    consequences: tuple[str, ...] = ()


class Row(msgspec.Struct, frozen=True):
    """One line of the stack."""

    layer: Layer
    status: Status
    text: str
    framework: str | None = None


class RuleList(msgspec.Struct, frozen=True):
    """What each rule checks, by its id, in the order of their findings."""

    rules: dict[str, str]

    @property
    def ok(self) -> bool:
        return True


class Diagnosis(msgspec.Struct, frozen=True):
    """The stack from GPU to framework, and the findings, root cause first."""

    findings: tuple[Diagnosed, ...]
    stack: tuple[Row, ...] = ()
    libraries: dict[str, tuple[Lookup, ...]] = {}  # NVIDIA's, by framework
    details: dict[str, str] = {}  # what a bug report needs besides

    @property
    def ok(self) -> bool:
        return not errors_in(self.findings)
