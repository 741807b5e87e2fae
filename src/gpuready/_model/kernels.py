"""The GPU code inside a build."""

import msgspec


class Kernels(msgspec.Struct, frozen=True):
    """Machine code (`sm_86`, `sm_90a`, `gfx1100`) and PTX (`compute_90`)."""

    native: tuple[str, ...] = ()
    ptx: tuple[str, ...] = ()
    ptx_cuda: str | None = None  # where the PTX is of an older toolkit than the build


class Limit(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Capabilities, from `first` and below `below`, that the kernels suggest but that fail."""

    reason: str
    first: str = "0"
    below: str = "999"


def capability_of(name: str) -> tuple[int, int]:
    """`sm_90a` or `compute_90` as (9, 0)."""
    return divmod(int(name.partition("_")[2].rstrip("af")), 10)
