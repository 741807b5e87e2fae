"""Which GPU architectures a library holds code for, from its headers alone."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from gpuready._binaries import cuda_fatbin, hip_bundle, kpack
from gpuready._binaries.cubin import is_stub
from gpuready._binaries.errors import OpaqueBinaryError, UnreadableBinaryError
from gpuready._binaries.gpu_sections import gpu_sections
from gpuready._binaries.region import open_region
from gpuready._model.kernels import Kernels, capability_of

Note = Callable[[str], object]

# Frameworks carry a few optional kernels for GPUs that the bulk of their code does not serve.
_SHARE_OF_FULL_SUPPORT = 0.5
_MOST_STUBS = 16


def read_kernels(
    libraries: Iterable[Path], *, extension: bool = False, note: Note = str
) -> Kernels:
    """The architectures that these libraries, taken together, really support.

    An `extension` picks among its kernels by GPU, so for it every architecture counts. `note` is
    told of each other file and folder that the answer depends on.
    """
    counts = Counter[str]()
    for library in libraries:
        own = count_entries(library, note=note)
        if not (extension and only_stubs(library, own)):
            counts += own
        if names := open_ended(own):
            why = f"holds code for {names[0]}, whose GPUs gpuready cannot list"
            raise OpaqueBinaryError(f"{library.name} {why}")
    return present(counts) if extension else supported(counts)


def count_entries(library: Path, *, note: Note = str) -> Counter[str]:
    """Cubins, PTX files and AMD's code objects, by the architecture that they were built for."""
    try:
        return Counter(_names(str(library), note))
    except UnreadableBinaryError as error:
        raise type(error)(f"{library.name} {error}") from error


def only_stubs(library: Path, counts: Counter[str]) -> bool:
    """Whether its entries hold no code. It then has no kernels, or keeps them out of sight."""
    if not 0 < counts.total() <= _MOST_STUBS or not all(name.startswith("sm_") for name in counts):
        return False
    with suppress(UnreadableBinaryError), open_region(str(library)) as whole:
        section = gpu_sections(str(library), whole).cuda
        return section is not None and all(map(is_stub, cuda_fatbin.entries(section)))
    return False


def supported(counts: Mapping[str, int], *, enough: float = math.inf) -> Kernels:
    """The architectures that have their share of the entries, or `enough` of them."""
    names = []
    for group in _nvidia(counts), _amd(counts):
        # Kernels written for one architecture alone come on top of its share, and set no scale.
        general = [n for name, n in group.items() if name.startswith("gfx") or name[-1] != "a"]
        least = max(general or group.values(), default=0) * _SHARE_OF_FULL_SUPPORT
        names += [name for name in group if group[name] >= min(least, enough)]
    return kernels_named(names)


def present(counts: Mapping[str, int]) -> Kernels:
    return kernels_named([*_nvidia(counts), *_amd(counts)])


def open_ended(counts: Mapping[str, int]) -> list[str]:
    """SPIR-V, which ROCm compiles as it runs, and generic targets newer than our table."""
    generic = (name for name in counts if name.endswith("generic") or name == hip_bundle.SPIRV)
    return sorted(name for name in generic if name not in _generic_targets())


def kernels_named(names: Iterable[str]) -> Kernels:
    ordered = sorted(set(names), key=by_generation)
    return Kernels(
        native=tuple(name for name in ordered if not name.startswith("compute_")),
        ptx=tuple(name for name in ordered if name.startswith("compute_")),
    )


def by_generation(name: str) -> tuple[int, tuple[int, int], str]:
    if name.startswith(("sm_", "compute_")):
        return 0, capability_of(name), name
    return 1, (len(name), 0), name


def _names(path: str, note: Note) -> Iterator[str]:
    with open_region(path) as whole:
        sections = gpu_sections(path, whole)
        if sections.cuda:
            yield from (entry.name for entry in cuda_fatbin.entries(sections.cuda))
        if sections.kpack:
            yield from kpack.archived_targets(sections.kpack)
        elif sections.kpack_reference:  # its own section has been emptied
            yield from kpack.referenced_targets(path, sections.kpack_reference, note)
        elif sections.hip:
            yield from hip_bundle.targets(sections.hip)


def _nvidia(counts: Mapping[str, int]) -> dict[str, int]:
    return {name: n for name, n in counts.items() if name.startswith(("sm_", "compute_"))}


def _amd(counts: Mapping[str, int]) -> dict[str, int]:
    """By GPU. A bundle can hold a GPU's own code beside the generic, so the two are not added."""
    by_gpu: dict[str, int] = {}
    for name, count in counts.items():
        if name.startswith("gfx"):
            for gpu in _generic_targets().get(name, ()) if name.endswith("generic") else (name,):
                by_gpu[gpu] = max(count, by_gpu.get(gpu, 0))
    return by_gpu


@cache
def _generic_targets() -> dict[str, list[str]]:
    data = Path(__file__).with_name("generic_targets.toml").read_bytes()
    return msgspec.toml.decode(data, type=dict[str, list[str]])
