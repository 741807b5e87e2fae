"""Which CUDA a library was built with, from its cubins or else its PTX."""

from functools import cache
from pathlib import Path

import msgspec

from gpuready._binaries import cuda_fatbin
from gpuready._binaries.cubin import toolkit_of
from gpuready._binaries.gpu_sections import gpu_sections
from gpuready._binaries.region import open_region
from gpuready._model.versions import numbers

_MOST_SAMPLES = 8


def built_with(library: Path) -> str | None:
    """The newest toolkit among a sample of its entries: a library can link in older code."""
    smallest: dict[str, cuda_fatbin.Entry] = {}
    ptx = (0, 0)
    with open_region(str(library)) as whole:
        section = gpu_sections(str(library), whole).cuda
        for entry in cuda_fatbin.entries(section) if section else ():
            if entry.name.startswith("compute_"):
                ptx = max(ptx, entry.version)
            elif entry.payload.size < smallest.setdefault(entry.name, entry).payload.size:
                smallest[entry.name] = entry
        sample = sorted(smallest.values(), key=lambda entry: entry.payload.size)[:_MOST_SAMPLES]
        found = max(filter(None, map(toolkit_of, sample)), key=numbers, default=None)
    return found or _ptx_releases().get(".".join(map(str, ptx)))


@cache
def _ptx_releases() -> dict[str, str]:
    data = Path(__file__).with_name("ptx_releases.toml").read_bytes()
    return msgspec.toml.decode(data, type=dict[str, str])
