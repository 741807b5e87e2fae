"""Well-known GPUs of each architecture."""

from functools import cache
from pathlib import Path

import msgspec

from gpuready._catalog.schema import Entry


class ExampleGpus(Entry, frozen=True):
    nvidia: dict[str, tuple[str, ...]]  # by capability
    amd: dict[str, dict[str, tuple[str, ...]]]  # by family, then by target


@cache
def example_gpus() -> ExampleGpus:
    data = Path(__file__).with_name("example_gpus.toml").read_bytes()
    return msgspec.toml.decode(data, type=ExampleGpus)
