"""AMD's kernels: a run of clang offload bundles, each with one source file's code.

The formats are those of clang's "Clang Offload Bundler" page.
"""

import io
import re
from collections.abc import Iterator
from struct import Struct

from gpuready._binaries.decompress import zlib_start, zstd_start
from gpuready._binaries.errors import OpaqueBinaryError, UnreadableBinaryError
from gpuready._binaries.region import Region

PLAIN, COMPRESSED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
SPIRV = "amdgcnspirv"
_COUNT = Struct("<24sQ")
_ENTRY = Struct("<QQQ")  # offset, size, length of its id
_MOST_ENTRIES, _LONGEST_ID = 256, 256
_KIND = Struct("<4xHH")  # version, method
_HEADERS = {2: Struct("<8xI12x"), 3: Struct("<8xQ16x")}  # with the bundle's compressed size
_UNSIZED_HEADER = 20  # version 1
_ZLIB, _ZSTD = 0, 1
_LONGEST_TABLE = 1 << 15
_FIRST_BLOCK = 132 << 10  # zstd yields nothing before a whole block
_TARGET = re.compile(rf"(?:^|-)(gfx[0-9a-f]{{3,4}}|gfx\d+(?:-\d+)?-generic|{SPIRV})(?:[:+]|$)")


def targets(section: Region) -> Iterator[str]:
    """Each bundle's, once however many variants (`:xnack+`, `:xnack-`) it has of one."""
    position, marks = 0, (PLAIN, COMPRESSED)
    while (start := section.find(position, *marks)) is not None:
        rest = section.part(start)
        if rest.read(0, len(PLAIN)) == PLAIN:
            names, size = _table(rest)
        else:
            names, size = _compressed(rest)
            if not size:  # the search goes on inside the stream, where "CCOB" may be chance
                marks, size = (PLAIN, rest.read(0, _KIND.size)), _UNSIZED_HEADER
        position = start + rest.part(0, size).size
        yield from names
    if section.size and not position:
        raise OpaqueBinaryError("holds ROCm kernels in a form that gpuready does not know")


def target_in(text: str) -> str:
    """`hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-` as `gfx90a`."""
    if match := _TARGET.search(text):
        return match.group(1)
    raise OpaqueBinaryError(f"holds code for {text[:80]!a}, which gpuready does not know")


def _table(bundle: Region) -> tuple[set[str], int]:
    """The bundle's targets, and where it ends."""
    magic, count = bundle.record(_COUNT)
    if magic != PLAIN or count > _MOST_ENTRIES:
        raise UnreadableBinaryError("is damaged: a bundle of ROCm kernels makes no sense")
    names, position, end = set(), _COUNT.size, 0
    for _ in range(count):
        offset, size, length = bundle.record(_ENTRY, position)
        name = bundle.part(position + _ENTRY.size, length).read(0, _LONGEST_ID).decode("latin-1")
        position += _ENTRY.size + length
        end = max(end, offset + size)
        if size and not name.startswith("host-"):
            names.add(target_in(name))
    return names, max(position, end)


def _compressed(bundle: Region) -> tuple[set[str], int]:
    """As `_table`, but a bundle of version 1 does not tell its end, which is then 0."""
    version, method = bundle.record(_KIND)
    if version not in (1, *_HEADERS) or method not in (_ZLIB, _ZSTD):
        raise OpaqueBinaryError("holds ROCm kernels that are compressed in an unknown way")
    if header := _HEADERS.get(version):
        (size,) = bundle.record(header)
        stream = bundle.part(0, size).part(header.size)
    else:
        size, stream = 0, bundle.part(_UNSIZED_HEADER)
    start = zlib_start if method == _ZLIB else zstd_start
    table = start(stream.read(0, _FIRST_BLOCK), _LONGEST_TABLE)
    return _table(Region(io.BytesIO(table), 0, len(table)))[0], size
