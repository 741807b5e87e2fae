"""Which library a symbol belongs with, going by names alone."""

import os
import re
from bisect import bisect
from collections.abc import Callable, Iterable
from itertools import takewhile
from operator import eq

# What C++ puts before the outermost name: marks for a vtable, a guard, nesting, const and so on.
_MANGLING = re.compile(rb"_Z(?:T[VISTHW]|GV)?Z?N?K?")
_NAMESPACE = re.compile(rb"\d{1,3}")
_FIRST_WORD = re.compile(rb"_*(?:[A-Z]{2,}|[A-Z]?[a-z]+)")


def likeness(names: Iterable[bytes]) -> Callable[[bytes], int]:
    """Scores a symbol by the longest start that it shares with one of `names` in its family."""
    families: dict[bytes, list[bytes]] = {}
    for stem in sorted(map(_stem, names)):
        families.setdefault(_family(stem), []).append(stem)

    def score(symbol: bytes) -> int:
        stem = _stem(symbol)
        kin = families.get(_family(stem), [])
        place = bisect(kin, stem)
        neighbours = kin[max(place - 1, 0) : place + 1]
        return max((_shared_length(stem, each) for each in neighbours), default=0)

    return score


def named_after(library: str, symbol: bytes) -> bool:
    """As libnccl.so.2 is after `ncclCommRegister`."""
    family = os.fsdecode(_family(_stem(symbol))).lstrip("_0123456789")
    return os.path.basename(library).lower().startswith(f"lib{family.lower()}.")


def _shared_length(one: bytes, other: bytes) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


def _stem(symbol: bytes) -> bytes:
    return symbol[mangling.end() :] if (mangling := _MANGLING.match(symbol)) else symbol


def _family(stem: bytes) -> bytes:
    """The outermost namespace of a C++ name, or the first word of a C name."""
    if length := _NAMESPACE.match(stem):
        return stem[: length.end() + int(length[0])]
    return word[0] if (word := _FIRST_WORD.match(stem)) else stem
