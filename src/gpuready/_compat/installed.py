"""The constraints, held against an installed build instead of the catalog's word about it."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from gpuready._compat.constraints import (
    Obstacle,
    Target,
    code_obstacles,
    driver_obstacle,
    library_obstacle,
)
from gpuready._compat.gfx_override import VARIABLE, gfx_named
from gpuready._compat.gpus import target_name
from gpuready._model.software import InstalledBuild

CPU_ONLY = Obstacle(
    "cpu-only-build",
    "is a CPU-only build, and the machine has a GPU",
    "It holds no GPU kernels.",
)
_MAKERS = {"cuda": "nvidia", "rocm": "amd"}


def vendor_obstacle(build: InstalledBuild, target: Target) -> Obstacle | None:
    """Whether it is the right kind of build at all."""
    if not target.gpus or build.accelerator in (None, "metal"):
        return None
    if build.accelerator == "cpu":
        return CPU_ONLY
    if _MAKERS[str(build.accelerator)] == target.gpus[0].vendor:
        return None
    kind, maker = ("CUDA", "AMD") if build.accelerator == "cuda" else ("ROCm", "NVIDIA")
    lack = f"is a {kind} build, and this machine's GPU is {maker}'s"
    return Obstacle("no-gpu", lack, f"{kind} does not run on the {target.gpus[0].name}.")


def gpu_obstacles(
    build: InstalledBuild, target: Target, variables: Mapping[str, str]
) -> Iterator[Obstacle]:
    if vendor_obstacle(build, target):
        return
    if build.kernels is None:
        yield from driver_obstacle(build.cuda, target, through_ptx=False)
        return
    target = as_seen_by(build, target, variables)
    yield from code_obstacles(build.kernels, build.cuda, target)
    if build.cuda and "." in build.cuda:
        yield from library_obstacle(build.kernels, build.cuda, build.fails_on, None, target)


def as_seen_by(build: InstalledBuild, target: Target, variables: Mapping[str, str]) -> Target:
    """With the GPUs whose architecture is known, as ROCm's override presents them."""
    posing = gfx_named({**build.variables, **variables}.get(VARIABLE, ""))
    gpus = (replace(g, gfx=posing) if posing and g.vendor == "amd" else g for g in target.gpus)
    return replace(target, gpus=tuple(gpu for gpu in gpus if target_name(gpu)))
