"""Refuses an install that cannot fit, before anything is downloaded."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpuready._model.errors import UnfinishedError
from gpuready._model.finding import Fix
from gpuready._model.sizes import size_text
from gpuready._system.paths import existing_ancestor
from gpuready._system.uv import run_uv

# Bytecode, and room for the environment's own files.
_OVERHEAD = 100 << 20
# The least that compressed libraries grow by, for packages whose unpacked size is not known.
EXPANSION = 1.5


def require_space(
    folder: Path, unpacked: int, lock_file: Path, uv_options: Sequence[str], env: Mapping[str, str]
) -> None:
    """Wheels are unpacked into uv's cache and hardlinked from there, or copied to another disk."""
    home = existing_ancestor(folder)
    cache = existing_ancestor(Path(run_uv("cache", "dir").stdout.strip()))
    short = shutil.disk_usage(cache).free < unpacked + _OVERHEAD
    to_cache = 0 if short and _is_cached(lock_file, uv_options, env) else unpacked
    if home.stat().st_dev == cache.stat().st_dev:
        needs = {home: to_cache + _OVERHEAD}
    else:
        needs = {home: unpacked + _OVERHEAD, cache: to_cache}
    for place, needed in needs.items():
        if (free := shutil.disk_usage(place).free) < needed:
            raise UnfinishedError(
                "disk-full",
                f"There is too little disk space in {place}",
                f"The install needs about {size_text(needed)}, and {size_text(free)} is free.",
                fix=Fix("Free some space, or choose another disk with --env and UV_CACHE_DIR."),
            )


def _is_cached(lock_file: Path, uv_options: Sequence[str], env: Mapping[str, str]) -> bool:
    outcome = run_uv(
        *("pip", "install", "--dry-run", "--offline", "--requirements", lock_file.as_uri()),
        *("--python", sys.executable, "--target", str(lock_file.with_name("dry-run")), *uv_options),
        env=env,
    )
    return "Would install" in outcome.stderr and "Would download" not in outcome.stderr
