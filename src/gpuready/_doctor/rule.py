"""What a rule is given, and what it yields."""

from collections.abc import Callable, Iterable
from typing import Literal

import msgspec

from gpuready._compat.constraints import Target
from gpuready._model.diagnosis import Layer
from gpuready._model.finding import Finding, Fix, errors_in
from gpuready._model.snapshot import Snapshot
from gpuready._model.software import InstalledBuild, Package, Software


def _ask_the_planner(build: InstalledBuild) -> Fix:
    return Fix("See which build fits this machine.", (f"gpuready plan {build.framework}",))


class Case(msgspec.Struct, frozen=True):
    """`target` has the GPUs that a build must serve: none where the CPU is accepted.

    `replan` gives the planner's answer, for what only another build can mend.
    """

    machine: Snapshot
    software: Software
    target: Target
    compiling: bool = False
    replan: Callable[[InstalledBuild], Fix] = _ask_the_planner

    @property
    def gpu_expected(self) -> bool:
        broken = (
            each for each in errors_in(self.machine.findings) if each.cause != "python-broken"
        )
        return not self.software.cpu_accepted and (bool(self.machine.gpus) or any(broken))

    def package(self, name: str | None) -> Package | None:
        return next((each for each in self.software.packages if each.name == name), None)

    def parts(self, build: InstalledBuild) -> list[Package]:
        return [each for each in map(self.package, build.distributions) if each]


class Observation(msgspec.Struct, frozen=True):
    """One is folded under an earlier error with which it shares a topic.

    It `explains` too the later ones of these causes about its framework.
    """

    finding: Finding
    layer: Layer
    framework: str | None = None
    topics: tuple[str, ...] = ()
    explains: tuple[str, ...] = ()
    folded_as: Literal["consequence", "evidence", "nothing"] = "consequence"


# A rule's name and its docstring's first line are what `doctor --rules` shows.
Rule = Callable[[Case], Iterable[Observation]]
