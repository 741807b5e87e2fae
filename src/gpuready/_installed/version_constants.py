"""The release numbers that are compiled into NVIDIA's libraries.

Instructions are matched for x86-64 alone.
"""

import re
from collections.abc import Callable, Iterator

from gpuready._binaries.elf import function_bytes
from gpuready._binaries.elf_file import open_elf

Release = tuple[int, ...]
SMALL_FILE = 2 << 20  # cheap to read whole
_SHORT_FUNCTION, _LONG_FUNCTION = 64, 1200  # bytes
_X86_64 = 62

# Each of cuDNN's larger parts logs its own release in the function that checks the others'.
_CUDNN_PARTS = ("Graph", "Ops", "Cnn", "Adv", "OpsInfer", "OpsTrain", "CnnInfer", "CnnTrain")
_CUDNN_CHECKS = tuple(
    f"cudnn{part}VersionCheck" for part in (*_CUDNN_PARTS, "AdvInfer", "AdvTrain")
)
# The functions that hold a release as one number, and the values that it can have: its major
# version counts in thousands, or in ten thousands once the minor one may have two digits.
# libcublas has none: it asks whichever libcublasLt is loaded.
_NONE = range(0)
_FUNCTIONS = {
    "cublas": (("cublasLtGetVersion",), range(10_000, 12_000), range(110_000, 200_000)),
    "cudnn": (("cudnnGetVersion", *_CUDNN_CHECKS), range(5000, 9000), range(90_000, 120_000)),
    "cufft": (("cufftGetVersion",), range(8000, 20_000), _NONE),
    "curand": (("curandGetVersion",), range(8000, 20_000), _NONE),
    "cusolver": (("cusolverGetVersion",), range(10_000, 20_000), _NONE),
    "cusparse": (("cusparseGetVersion",), range(10_000, 20_000), _NONE),
    "cutensor": (("cutensorGetVersion",), _NONE, range(10_000, 50_000)),
    "nccl": (("ncclGetVersion",), range(2000, 2900), range(20_900, 40_000)),
}
_HIGHEST_PATCH = 50  # which rules out the sizes of buffers, such as 8190
# These store the major and the minor version through their two arguments.
_PAIR_FUNCTIONS = {"nvjitlink": "nvJitLinkVersion", "nvrtc": "nvrtcVersion"}

# `mov $N,%eax`, and `movl $N,ADDRESS` in each of its encodings. Matches may overlap.
_STORED = re.compile(
    rb"(?=(?:\xb8|\xc7(?:[\x00-\x03\x06\x07]|\x04\x24|[\x45\x85]\0|\x85...\xff|\x84\x24..\0\0))"
    rb"(..[\0-\2])\0)",
    re.DOTALL,
)
_PAIR = re.compile(rb"\xc7\x07(.)\0\0\0.{0,4}\xc7\x06(.)\0\0\0", re.DOTALL)
# What `cudaRuntimeGetVersion` calls: `if (!version) return 1; *version = N; return 0`.
_RUNTIME = re.compile(rb"\x48\x85\xff(?:\xb8.\0\0\0)?\x74.\xc7\x07(..)\0\0", re.DOTALL)
# cuDNN 9's front library formats its parts' names: `mov $MINOR,%r9d; mov $9,%r8d`, `push $PATCH`.
_FRONT_MINOR = re.compile(
    rb"(?:\x41\xb9(.)\0\0\0|\x45\x31\xc9).{0,24}?\x41\xb8\x09\0\0\0", re.DOTALL
)
_FRONT_MARK = b"libcudnn_graph.so\0"
_PUSH_BEFORE = re.compile(rb"\x6a(.)$", re.DOTALL)
_PUSH_AFTER = re.compile(rb".{0,40}?\x6a(.)\xe8", re.DOTALL)


def release_in_code(path: str, key: str) -> Release | None:
    if key == "nvjitlink" and (release := _early_linker_release(path)):
        return release
    with open_elf(path) as file:
        if file.header.machine != _X86_64:
            return None
        whole = file.read(0, file.size) if key in _SCANS and file.size <= SMALL_FILE else b""
    if whole and len(releases := set(_SCANS[key](whole))) == 1:
        return releases.pop()
    if key in _PAIR_FUNCTIONS:
        pair = _PAIR.search(function_bytes(path, _PAIR_FUNCTIONS[key], _SHORT_FUNCTION) or b"")
        return (pair[1][0], pair[2][0]) if pair else None
    names, short, long = _FUNCTIONS.get(key, ((), _NONE, _NONE))
    for name in names:
        for found in _STORED.finditer(function_bytes(path, name, _LONG_FUNCTION) or b""):
            if release := _unpacked(int.from_bytes(found[1], "little"), short, long):
                return release
    return None


def _unpacked(number: int, short: range, long: range) -> Release | None:
    if (number not in short and number not in long) or number % 100 > _HIGHEST_PATCH:
        return None
    major, rest = divmod(number, 1000 if number in short else 10_000)
    return major, *divmod(rest, 100)


def _early_linker_release(path: str) -> Release | None:
    """Before 12.3, nvJitLink has no version function, but one entry point for each release."""
    for minor in (3, 2, 1, 0):
        if function_bytes(path, f"__nvJitLinkCreate_12_{minor}", 1):
            return (12, minor) if minor < 3 else None
    return None


def _runtime_releases(code: bytes) -> Iterator[Release]:
    for found in _RUNTIME.finditer(code):
        major, rest = divmod(int.from_bytes(found[1], "little"), 1000)
        if 8 <= major < 20 and rest % 10 == 0:
            yield major, rest // 10


def _cudnn_front_releases(code: bytes) -> Iterator[Release]:
    if _FRONT_MARK not in code:
        return
    for found in _FRONT_MINOR.finditer(code):
        before = code[found.start() - 2 : found.start()]
        if patch := _PUSH_BEFORE.match(before) or _PUSH_AFTER.match(code, found.end()):
            yield 9, (found[1] or b"\0")[0], patch[1][0]


_SCANS: dict[str, Callable[[bytes], Iterator[Release]]] = {
    "cudart": _runtime_releases,
    "cudnn": _cudnn_front_releases,
}
