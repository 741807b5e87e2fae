"""What `inspect` answers."""

from typing import Literal

import msgspec

from gpuready._model.catalog import Drivers
from gpuready._model.finding import Finding, errors_in

Reach = Literal["native", "ptx", "partly", "none"]


class LibraryRow(msgspec.Struct, frozen=True, kw_only=True):
    """A library with GPU code. The answer comes from those that are `counted`."""

    path: str
    entries: dict[str, int]
    cuda: str | None
    counted: bool


class Coverage(msgspec.Struct, frozen=True, kw_only=True):
    """How the GPUs of one compute capability or gfx `target` get their code."""

    vendor: Literal["nvidia", "amd"]
    generation: str
    target: str
    examples: tuple[str, ...]
    reach: Reach
    note: str | None = None


class Inspection(msgspec.Struct, frozen=True, kw_only=True):
    """The GPU code in a wheel, library, folder or package.

    `accelerators` is empty for a CPU-only target, and None where its kernels could not be read.
    """

    target: str
    kind: Literal["wheel", "library", "folder", "package"]
    title: str
    framework: str | None = None
    version: str | None = None
    platform: str | None = None
    accelerators: tuple[str, ...] | None
    architectures: tuple[str, ...] = ()
    ptx: tuple[str, ...] = ()
    stray: tuple[str, ...] = ()
    cuda: str | None = None
    cuda_source: Literal["stated", "kernels", "linked"] | None = None
    rocm: str | None = None
    driver: Drivers | None = None
    ptx_driver: Drivers | None = None
    generations: tuple[Coverage, ...] = ()
    libraries_read: int
    libraries: tuple[LibraryRow, ...] = ()
    findings: tuple[Finding, ...] = ()

    @property
    def ok(self) -> bool:
        return not errors_in(self.findings)
