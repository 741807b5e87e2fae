"""Measures what the journal adds to a real upgrade of CUDA PyTorch, against plain uv.

Usage: python3 bootstrap.py python tools/benchmark_in_place.py [RUNS]

It downloads about 6 GB into uv's cache before it times anything, and needs Linux.
"""

import compileall
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gpuready

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.breakages import add, make_env, remove
from support.command import environment

OLD = ("torch==2.5.1", "numpy")
NEW = ("torch==2.16.0", "--gpu", "A10", "--driver", "580.95.05")
MOST_SHARE, MOST_SECONDS = 0.1, 1
# The real command, with a stopwatch around everything that the journal does.
TIMED = """
import atexit, sys, time
from gpuready._cli.main import main
from gpuready._journal import change

spent = []

def timed(function):
    def wrapper(*arguments):
        started = time.perf_counter()
        try:
            return function(*arguments)
        finally:
            spent.append(time.perf_counter() - started)
    return wrapper

change._begin = timed(change._begin)
for name in ("staging", "step", "tree", "commit"):
    setattr(change.Change, name, timed(getattr(change.Change, name)))
atexit.register(lambda: print(sum(spent), file=sys.stderr))
main()
"""


def timed_command(*arguments: str | Path) -> tuple[dict, float, float]:
    """Its JSON, its seconds, and the journal's seconds."""
    started = time.perf_counter()
    command = [sys.executable, "-c", TIMED, *arguments, "--yes", "--json"]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return json.loads(done.stdout), seconds, float(done.stderr.splitlines()[-1])


def sizes(folder: Path) -> list[int]:
    return [os.lstat(Path(above, n)).st_size for above, _, names in os.walk(folder) for n in names]


def one_round(original: Path, folder: Path) -> dict[str, float]:
    def fresh() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        subprocess.run(["cp", "-al", original, folder], check=True)
        os.sync()

    fresh()
    result, total, journal = timed_command("install", *NEW, "--python", folder)
    kept = sizes(folder / ".gpuready")
    _, undo, _ = timed_command("undo", "--python", folder)
    fresh()
    changes = result["changes"]
    started = time.perf_counter()
    pins = [f"{each['name']}=={each['after']}" for each in changes if each["after"]]
    add(folder, "--compile-bytecode", *pins)
    if removed := [each["name"] for each in changes if not each["after"]]:
        remove(folder, *removed)
    figures = {
        "uv alone": time.perf_counter() - started,
        "gpuready install, less verification": total - result["seconds"]["verification"],
        "of which the backup and journal": journal,
        "gpuready undo": undo,
    }
    seconds = ", ".join(f"{each:.1f} s" for each in figures.values())
    print(f"{len(changes)} packages, {len(kept)} files and {sum(kept) / 1e9:.1f} GB out: {seconds}")
    return figures


def main(scratch: Path, runs: int) -> bool:
    original = make_env(scratch / "original", "--compile-bytecode", *OLD)
    # The first fills the caches.
    rounds = [one_round(original, scratch / "env") for _ in range(runs + 1)][1:]
    seconds = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    print(f"Medians of the last {runs}")
    for name, taken in seconds.items():
        print(f"{name:38}{taken:6.1f} s")
    allowed = seconds["uv alone"] * MOST_SHARE + MOST_SECONDS
    added = seconds["gpuready install, less verification"] - seconds["uv alone"]
    print(f"gpuready adds {added:.1f} s in all; the journal may add {allowed:.1f} s")
    return seconds["of which the backup and journal"] < allowed


if __name__ == "__main__":
    compileall.compile_dir(Path(gpuready.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as name:
        sys.exit(0 if main(Path(name), int(sys.argv[1]) if sys.argv[1:] else 3) else 1)
