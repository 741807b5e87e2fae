"""Which generations of GPU some code serves, and from which driver on."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from gpuready._catalog.example_gpus import example_gpus
from gpuready._catalog.load import cuda_facts
from gpuready._catalog.schema import CatalogBuild
from gpuready._compat.constraints import Target, machine_obstacles
from gpuready._compat.driver import oldest_driver
from gpuready._compat.kernels import route
from gpuready._model.catalog import Drivers
from gpuready._model.inspection import Coverage, Reach
from gpuready._model.kernels import Kernels, capability_of
from gpuready._model.snapshot import Gpu
from gpuready._model.versions import numbers
from gpuready._tables.generations import support_of


class Part(msgspec.Struct, frozen=True):
    """A framework's kernel libraries together, or any other library by itself."""

    name: str
    bulk: Kernels
    everything: Kernels
    is_framework: bool = False
    build: CatalogBuild | None = None


def coverage(parts: Sequence[Part], platform: str | None) -> Iterator[Coverage]:
    if cuda := [part for part in parts if "cuda" in accelerators_of(part.everything)]:
        for capability in _capabilities(cuda, platform):
            reach, note = _together(cuda, Gpu("GPU", capability))
            yield Coverage(
                vendor="nvidia",
                generation=support_of(capability).generation,
                target=capability,
                examples=example_gpus().nvidia.get(capability, ()),
                reach=reach,
                note=note,
            )
    if rocm := [part for part in parts if "rocm" in accelerators_of(part.everything)]:
        for family, targets in example_gpus().amd.items():
            for gfx, names in targets.items():
                reach, note = _together(rocm, Gpu("GPU", vendor="amd", gfx=gfx))
                yield Coverage(
                    vendor="amd",
                    generation=family,
                    target=gfx,
                    examples=names,
                    reach=reach,
                    note=note,
                )


def accelerators_of(kernels: Kernels) -> set[str]:
    return {"rocm" if name.startswith("gfx") else "cuda" for name in kernels.native + kernels.ptx}


def drivers_for(cuda: str, *, fully: bool) -> Drivers | None:
    """`cuda` may be a bare major version, or newer than the catalog."""
    facts = cuda_facts()
    if cuda not in facts.toolkits:
        major = cuda.partition(".")[0]
        if fully or major not in facts.minor_version_floors:
            return None
        floor = facts.minor_version_floors[major]
        return Drivers(floor.linux, floor.windows)
    linux = oldest_driver(cuda, "linux", fully=fully)
    return Drivers(linux, oldest_driver(cuda, "windows", fully=fully))


def _capabilities(parts: Sequence[Part], platform: str | None) -> Iterator[str]:
    """The well-known ones that fit the CPU, and any other that it was built for."""
    facts = cuda_facts()
    names = (name for part in parts for name in part.bulk.native + part.bulk.ptx)
    built = {capability_of(name) for name in names if not name.startswith("gfx")}
    for capability in facts.capabilities:
        is_built, is_known = numbers(capability) in built, capability in example_gpus().nvidia
        if capability not in facts.jetson + facts.arm_only.capabilities:
            shown = is_known or is_built
        elif platform:
            shown = platform.endswith("aarch64") and (is_known or is_built)
        else:
            shown = is_built
        if shown:
            yield capability


def _together(parts: Sequence[Part], gpu: Gpu) -> tuple[Reach, str | None]:
    answers = [_reach(part, gpu) for part in parts]
    reaches = {reach for reach, _ in answers}
    note = next((note for _, note in answers if note), None)
    if reaches <= {"native", "ptx"}:
        return ("ptx" if "ptx" in reaches else "native"), None
    if reaches == {"none"}:
        return "none", note
    lacking = [part.name for part, each in zip(parts, answers, strict=True) if each[0] == "none"]
    if len(lacking) > 1:
        return "partly", f"{len(lacking)} of {len(parts)} libraries lack it"
    return "partly", f"not {lacking[0]}" if lacking else note


def _reach(part: Part, gpu: Gpu) -> tuple[Reach, str | None]:
    if way := route(part.bulk, gpu):
        failure = _known_failure(part, gpu)
        return ("none", failure) if failure else (way, None)
    if not route(part.everything, gpu):
        return "none", None
    # A framework needs all of its kernels. Another library may pick among them by GPU.
    if part.is_framework:
        return "none", "stray kernels only"
    return "partly", f"few kernels in {part.name}"


def _known_failure(part: Part, gpu: Gpu) -> str | None:
    """What the planner would hold against a GPU that the kernels do reach."""
    if part.build is None or gpu.vendor == "amd":
        return None
    build = replace(part.build, kernels=part.bulk.native, ptx=part.bulk.ptx)
    obstacles = machine_obstacles(build, Target("linux", "x86_64", (gpu,)))
    return next((each.evidence for each in obstacles if each.cause == "arch-unsupported"), None)
