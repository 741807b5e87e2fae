"""Which of a machine's GPUs a build has to serve."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from gpuready._catalog.load import cuda_facts
from gpuready._model.snapshot import Gpu


def gpus_in_use(gpus: Iterable[Gpu]) -> tuple[Gpu, ...]:
    """Unmasked GPUs of one vendor: cards before integrated ones, then NVIDIA's before AMD's."""
    gpus = list(gpus)
    # Masking the only card does not make the integrated GPU the one to plan for.
    cards = [gpu for gpu in gpus if not gpu.integrated] or gpus
    visible = [gpu for gpu in cards if gpu.visible]
    return tuple([gpu for gpu in visible if gpu.vendor == "nvidia"] or visible)


def unmasked(gpus: tuple[Gpu, ...]) -> tuple[Gpu, ...]:
    """Where a mask hides them all, a build has to serve them once it is lifted."""
    if any(gpu.visible for gpu in gpus):
        return gpus
    return tuple(replace(gpu, visible=True) for gpu in gpus)


def is_arm_only(gpu: Gpu) -> bool:
    facts = cuda_facts()
    by_capability = gpu.compute_capability in (*facts.jetson, *facts.arm_only.capabilities)
    return by_capability or bool(re.search(facts.arm_only.names, gpu.name))


def target_name(gpu: Gpu) -> str | None:
    """`sm_61` or `gfx1100`."""
    if gpu.compute_capability:
        return "sm_" + gpu.compute_capability.replace(".", "")
    return gpu.gfx


def labels(gpus: Iterable[Gpu], conjunction: str) -> str:
    """To follow "the", with each model named once."""
    return f" {conjunction} the ".join(dict.fromkeys(map(label, gpus)))


def label(gpu: Gpu) -> str:
    target = target_name(gpu)
    return f"{gpu.name} ({target})" if target and target not in gpu.name else gpu.name
