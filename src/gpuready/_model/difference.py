"""What is about to be done to an existing environment."""

import msgspec

from gpuready._model.finding import Finding
from gpuready._model.history import PackageChange
from gpuready._model.plan import Plan


class Difference(msgspec.Struct, frozen=True):
    faults: tuple[Finding, ...]  # that it is meant to mend
    plan: Plan | None
    packages: tuple[PackageChange, ...]
    download_size: int
    settings: tuple[str, ...]
    findings: tuple[Finding, ...]
