"""Running an AMD GPU as a close relative that a build does have kernels for."""

from collections.abc import Collection, Sequence

from gpuready._catalog.load import rocm_facts
from gpuready._catalog.schema import GfxOverride
from gpuready._model.snapshot import Gpu, OperatingSystem
from gpuready._model.versions import numbers

VARIABLE = "HSA_OVERRIDE_GFX_VERSION"


def gfx_named(override: str) -> str | None:
    """`10.3.0` as `gfx1030`."""
    parts = numbers(override)
    return "gfx{}{:x}{:x}".format(*parts) if len(parts) == 3 else None


def gfx_override(
    kernels: Collection[str], rocm: str | None, gpus: Sequence[Gpu], os: OperatingSystem
) -> GfxOverride | None:
    """The variable holds for every GPU of the process, so all of them must bear the same one."""
    if os != "linux" or not rocm or all(gpu.gfx in kernels for gpu in gpus):
        return None
    usable = [
        override
        for override in rocm_facts().overrides
        if override.runs_as in kernels
        if numbers(rocm) < numbers(override.rocm_below)
    ]
    for override in usable:
        family = {gfx for each in usable if each.runs_as == override.runs_as for gfx in each.gfx}
        targets = {gpu.gfx for gpu in gpus} - {override.runs_as}
        if targets & set(override.gfx) and targets <= family:
            return override
    return None
