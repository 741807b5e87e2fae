"""Phrases that several rules use."""

import os
from collections.abc import Iterable, Sequence

from gpuready._catalog.loading import nvidia_libraries
from gpuready._model.software import Copy, Lookup

_LONGEST_SYMBOL = 60
_SOURCES = {
    "LD_PRELOAD": "through LD_PRELOAD",
    "LD_LIBRARY_PATH": "through LD_LIBRARY_PATH",
    "RPATH": "through an RPATH",
    "RUNPATH": "through a RUNPATH",
    "ld.so.cache": "through the system's ld.so.cache",
    "default": "in a system folder",
}


def listed(names: Iterable[str], most: int = 3) -> str:
    """`a, b and c`, or `a, b, c and 4 more`."""
    words = list(dict.fromkeys(names))
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def file_name(path: str) -> str:
    return os.path.basename(path)


def library_title(lookup: Lookup) -> str:
    known = nvidia_libraries().get(lookup.library or "")
    return known.title if known else file_name(lookup.name)


def origin(copy: Copy) -> str:
    """Such as `/opt/lib/libnccl.so.2 (2.16.5), through LD_PRELOAD`."""
    notes = ", ".join(filter(None, (copy.version, copy.package and f"from {copy.package}")))
    how = (
        None if copy.package and not copy.through.startswith("LD_") else _SOURCES.get(copy.through)
    )
    return copy.path + (f" ({notes})" if notes else "") + (f", {how}" if how else "")


def outcome(lookups: Sequence[Lookup]) -> str:
    needs = {each.need for each in lookups}
    if "import" in needs:
        return "The import fails."
    if "gpu" in needs:
        return "The import does not show it, and the GPU cannot be used."
    purposes = listed(each.purpose or "some operations" for each in lookups)
    return f"The import does not show it; {purposes} fail later."


def symbol_name(symbol: str) -> str:
    return symbol if len(symbol) <= _LONGEST_SYMBOL else f"{symbol[:_LONGEST_SYMBOL]}..."


def who_wins(lookup: Lookup) -> tuple[str, ...]:
    if lookup.found is None:
        return ()
    hidden = [f"It hides {origin(copy)}." for copy in lookup.shadowed if copy.package]
    return (f"The loader takes {origin(lookup.found)}.", *hidden[:1])
