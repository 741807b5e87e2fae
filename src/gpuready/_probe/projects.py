"""Projects whose own tool keeps their environment in step with a lock file."""

from collections.abc import Sequence

from gpuready._model.finding import Finding
from gpuready._model.history import PackageChange
from gpuready._model.plan import Build
from gpuready._model.snapshot import Python


def project_warning(
    python: Python, builds: Sequence[Build], changes: Sequence[PackageChange]
) -> Finding | None:
    return None
