"""The first bytes of a compressed stream. Nothing here makes more than it is asked for."""

import sys
import zlib
from functools import cache
from typing import TYPE_CHECKING

from gpuready._binaries.errors import OpaqueBinaryError, UnreadableBinaryError

if TYPE_CHECKING:
    import ctypes

_DAMAGED = "is damaged: its kernels cannot be decompressed"
# Compilers give a frame a window as large as its content. What is not decoded is never touched.
_WINDOW_LOG_MAX, _WIDEST_WINDOW = 100, 31


def zlib_start(data: bytes, most: int) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, most)
    except zlib.error as error:
        raise UnreadableBinaryError(_DAMAGED) from error


def lz4_start(block: bytes, most: int) -> bytes:
    """Of a bare block, which may be cut off anywhere."""
    made, at = bytearray(), 0

    def length(nibble: int) -> int:
        nonlocal at
        total, more = nibble, nibble == 15
        while more and at < len(block):
            total, more, at = total + block[at], block[at] == 255, at + 1
        return total

    while len(made) < most and at < len(block):
        token, at = block[at], at + 1
        literals = length(token >> 4)
        made += block[at : at + literals]
        at += literals + 2
        if at > len(block) or len(made) >= most:
            break
        distance = int.from_bytes(block[at - 2 : at], "little")
        if not 0 < distance <= len(made):
            raise UnreadableBinaryError(_DAMAGED)
        size, start = min(length(token & 15) + 4, most - len(made)), len(made) - distance
        made += (made[start : start + size] * (size // distance + 1))[:size]
    return bytes(made[:most])


if sys.version_info >= (3, 14):

    def zstd_start(data: bytes, most: int) -> bytes:
        try:
            from compression import zstd
        except ImportError:  # an optional part of Python's build
            return _libzstd_start(data, most)
        try:
            decoder = zstd.ZstdDecompressor(options={_WINDOW_LOG_MAX: _WIDEST_WINDOW})
            return decoder.decompress(data, most)
        except zstd.ZstdError as error:
            raise UnreadableBinaryError(_DAMAGED) from error

else:

    def zstd_start(data: bytes, most: int) -> bytes:
        return _libzstd_start(data, most)


def _libzstd_start(data: bytes, most: int) -> bytes:
    import ctypes

    library = _libzstd()
    if library is None:
        raise OpaqueBinaryError(
            "is compressed with zstd, which takes Python 3.14 or libzstd to read"
        )
    source, target = ctypes.create_string_buffer(data), ctypes.create_string_buffer(most)
    # zstd's buffers are three words: address, size and position.
    buffer = ctypes.c_size_t * 3
    given = buffer(ctypes.addressof(source), len(data), 0)
    made = buffer(ctypes.addressof(target), most, 0)
    context = ctypes.c_void_p(library.ZSTD_createDCtx())
    if not context:
        raise MemoryError
    try:
        library.ZSTD_DCtx_setParameter(context, _WINDOW_LOG_MAX, _WIDEST_WINDOW)
        status = library.ZSTD_decompressStream(context, made, given)
    finally:
        library.ZSTD_freeDCtx(context)
    if library.ZSTD_isError(ctypes.c_size_t(status)):
        raise UnreadableBinaryError(_DAMAGED)
    return target.raw[: made[2]]


@cache
def _libzstd() -> "ctypes.CDLL | None":
    import ctypes

    names = {"win32": "zstd.dll", "darwin": "libzstd.1.dylib"}
    try:
        library = ctypes.CDLL(names.get(sys.platform, "libzstd.so.1"))
        library.ZSTD_DCtx_setParameter.restype = ctypes.c_size_t  # from zstd 1.4 on
    except (OSError, AttributeError):
        return None
    library.ZSTD_createDCtx.restype = ctypes.c_void_p
    library.ZSTD_decompressStream.restype = ctypes.c_size_t
    return library
