"""Damages files at random, and reads them. For a long run: python -m support.kernel_fuzz ROUNDS"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from gpuready._binaries.errors import UnreadableBinaryError
from gpuready._binaries.fatbin import read_kernels
from gpuready._binaries.linkage import linkage
from gpuready._binaries.toolkit import built_with
from gpuready._model.errors import UsageError
from gpuready._workflows.inspect import inspect
from support import gpu_code as code
from support.compiler import DATA

_EXTREMES = (b"\0", b"\xff", b"\x7f", b"\x80", b"\xdd", b"\xdf", b"\x91")


def samples(folder):
    """By the name that each is read under."""
    real = [(DATA / f"{name}.fatbin").read_bytes() for name in ("mixed", "lz4", "stub")]
    plain = code.bundle("gfx90a:xnack-", "gfx11-generic")
    packed = [code.compressed(plain, version) for version in (1, 2, 3)]
    cuda = code.fatbin("sm_80", "sm_90a", "compute_90") * 2
    reference = code.kpack_reference("x", "x_@GFXARCH@.kpack")
    code.write(folder / "x_gfx942.kpack", code.kpack("x", "gfx942"))
    members = {
        "torch/lib/libtorch_cuda.so": code.elf(nv_fatbin=cuda),
        "torch/version.py": "cuda = '12.4'",
        "b.dll": code.pe(hip_fatbin=plain),
    }
    libraries = [
        *real,
        plain,
        *packed,
        code.compressed(plain, method="zstd"),
        code.kpack("x", "gfx942", "gfx950"),
        code.elf(nv_fatbin=cuda),
        code.elf(hip_fatbin=plain + b"".join(packed)),
        code.elf(rocm_kpack_ref=reference),
        code.pe(["cudart64_12.dll"], nv_fatbin=cuda),
        code.pe(kpackrf=reference),
    ]
    archive = code.wheel(folder, members, "torch", "2.5.1").read_bytes()
    return [*(("x.so", data) for data in libraries), ("x.whl", archive), ("x.whl", archive)]


def damaged(whole, source):
    data = bytearray(whole)
    for _ in range(source.choice((1, 1, 2, 4, 12))):
        at = source.randrange(min(len(data), source.choice((128, len(data)))))
        size = source.choice((1, 1, 2, 4, 8))
        kinds = source.randbytes(size), source.choice(_EXTREMES) * size, whole[at // 2 :][:size]
        data[at : at + source.choice((size, size, size, 1))] = source.choice(kinds)
    return data[: source.randrange(len(data))] if source.random() < 0.1 else data


def fuzz(folder, rounds, seed):
    """How often each outcome came. Any error but ours escapes."""
    source, known, outcomes = random.Random(seed), samples(folder), Counter()
    for _ in range(rounds):
        name, whole = source.choice(known)
        path = code.write(folder / name, damaged(whole, source))
        try:
            if name.endswith(".whl") or source.random() < 0.1:
                inspect(path, None)
            else:
                linkage(path)
                read_kernels([path], extension=source.random() < 0.5)
                built_with(path)
            outcomes["answer"] += 1
        except (UnreadableBinaryError, UsageError):
            outcomes["refusal"] += 1
    return outcomes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.stdout.write(f"{fuzz(Path(scratch), int(sys.argv[1]), seed=sys.argv[1])}\n")
