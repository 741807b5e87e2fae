"""AMD's split packages, whose libraries name archives that hold each GPU's kernels.

The formats are those of ROCm's rocm-kpack.
"""

import os
from collections.abc import Callable, Iterator
from struct import Struct
from typing import TypeVar

import msgspec

from gpuready._binaries.errors import OpaqueBinaryError, UnreadableBinaryError
from gpuready._binaries.hip_bundle import target_in
from gpuready._binaries.region import Region, open_region

MAGIC = b"KPAK"
_HEADER = Struct("<4sIQ")  # magic, version, where the contents are listed
_PLACEHOLDER = "@GFXARCH@"
_LONGEST_DOCUMENT = 4 << 20
_MOST_PATHS = 32

Document = TypeVar("Document")


class _Reference(msgspec.Struct):
    kernel_name: str
    kpack_search_paths: list[str]


class _Contents(msgspec.Struct):
    toc: dict[str, dict[str, msgspec.Raw]]  # by "LIBRARY#N", then by target


def archived_targets(archive: Region, library: str | None = None) -> Iterator[str]:
    magic, version, offset = archive.record(_HEADER)
    if magic != MAGIC:
        raise UnreadableBinaryError("is not a kpack archive")
    if version != 1:
        raise OpaqueBinaryError("is a kpack archive of an unknown version")
    for key, codes in _decoded(archive.part(offset), _Contents).toc.items():
        if library in (None, key.partition("#")[0]):
            yield from set(map(target_in, codes))


def referenced_targets(path: str, section: Region, note: Callable[[str], object]) -> list[str]:
    reference, targets = _decoded(section, _Reference), list[str]()
    home = os.path.dirname(os.path.realpath(path))
    patterns = (os.path.join(home, each) for each in reference.kpack_search_paths[:_MOST_PATHS])
    for file in sorted({file for pattern in patterns for file in _matching(pattern, note)}):
        note(file)
        try:
            with open_region(file) as archive:
                targets += archived_targets(archive, reference.kernel_name)
        except UnreadableBinaryError as error:
            raise type(error)(f"needs {os.path.basename(file)}, which {error}") from error
    if not targets:
        raise OpaqueBinaryError("leaves its kernels to a package for each GPU, and none is with it")
    return targets


def _matching(pattern: str, note: Callable[[str], object]) -> list[str]:
    folder, name = os.path.split(os.path.normpath(pattern))
    first, placeholder, last = name.partition(_PLACEHOLDER)
    note(folder)
    try:
        names = os.listdir(folder)
    except (OSError, ValueError):
        return []
    return [
        os.path.join(folder, each)
        for each in names
        if (each.startswith(f"{first}gfx") and each.endswith(last) if placeholder else each == name)
    ]


def _decoded(region: Region, kind: type[Document]) -> Document:
    if region.size > _LONGEST_DOCUMENT:
        raise OpaqueBinaryError("lists more kernels than gpuready reads")
    data = region.read(0, region.size)
    try:
        # The first pass builds nothing, so a length that lies cannot claim memory.
        msgspec.msgpack.decode(data, type=msgspec.Raw)
        return msgspec.msgpack.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UnreadableBinaryError(
            "is damaged: its list of ROCm kernels makes no sense"
        ) from error
