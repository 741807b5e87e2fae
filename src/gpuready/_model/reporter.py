"""How a workflow talks to whoever started it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from gpuready._model.difference import Difference
from gpuready._model.finding import Finding
from gpuready._model.history import PastChange
from gpuready._model.plan import Plan


class Reporter(Protocol):
    @property
    def draws_progress(self) -> bool:
        """Whether standard error is a terminal on which installers may draw their bars."""

    def plan(self, plan: Plan) -> None: ...

    def difference(self, difference: Difference) -> None: ...

    def step(self, text: str) -> None: ...

    def changes(
        self, heading: str, changes: Sequence[PastChange], findings: Sequence[Finding] = ()
    ) -> None:
        """What the next question is about."""

    def confirm(self, folder: Path) -> bool | None:
        """Whether to install the plan last shown; None when there is nobody to ask."""

    def ask(self, question: str, *, default: bool = True) -> bool | None:
        """A yes or a no, with `default` for Enter alone; None when there is nobody to ask."""
