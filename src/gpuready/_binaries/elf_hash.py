"""The two kinds of hash table in which an ELF file lists the symbols that it defines."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpuready._binaries.elf_file import ElfFile
from gpuready._binaries.errors import UnreadableBinaryError

_WORD = 0xFFFFFFFF
_DIGITS = 512  # Python can be set to refuse numbers of over 640
# Real chains have a handful of links. A damaged table could make each look-up walk the file.
_MOST_STEPS = 1 << 19
_LONGEST_CHAIN = 1 << 12
_ENDLESS = "is damaged: its hash table has no end"


class Reference(NamedTuple):
    """A symbol that has to be found. The linker saw its `version` in `library`."""

    name: bytes
    hash: int
    version: str | None = None
    library: str | None = None

    @classmethod
    def to(cls, name: bytes, version: str | None = None, library: str | None = None) -> "Reference":
        return cls(name, gnu_hash(name), version, library)


def gnu_hash(name: bytes) -> int:
    """The hash is the name read as a number in base 33, which `int` does far faster than a loop."""
    value = 5381
    for start in range(0, len(name), _DIGITS):
        nibbles = name[start : start + _DIGITS].hex()
        part = 16 * int(nibbles[::2], 33) + int(nibbles[1::2], 33)
        value = (value * 33 ** (len(nibbles) // 2) + part) & _WORD
    return value


def sysv_hash(name: bytes) -> int:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value


class GnuHashTable:
    def __init__(self, file: ElfFile, offset: int) -> None:
        self._file = file
        self._count, self.unhashed, self._words, self._shift = file.record(
            file.layout("4I"), offset
        )
        self._filter = offset + 16
        self._buckets = self._filter + self._words * (8 if file.wide else 4)
        self._chains = self._buckets + 4 * self._count

    def candidates(self, references: Iterable[Reference]) -> Iterator[tuple[Reference, int]]:
        """Each with the indexes of the symbols that have its hash."""
        if not self._count or not (likely := self._sift(references)):
            return
        buckets, count = self._file.numbers("I", self._buckets, self._count), self._count
        starts = [(each, start) for each in likely if (start := buckets[each.hash % count])]
        if not starts:
            return
        # No header tells where the chains end, so read on from the last one that is wanted.
        wanted_count = max(start for _, start in starts) - self.unhashed + _LONGEST_CHAIN
        room = (self._file.size - self._chains) // 4
        chains = self._file.numbers("I", self._chains, min(wanted_count, room))
        steps = _MOST_STEPS
        for reference, start in starts:
            place, wanted, link = start - self.unhashed, reference.hash | 1, 0
            while not link & 1:
                if not 0 <= place < len(chains) or not (steps := steps - 1):
                    raise UnreadableBinaryError(_ENDLESS)
                if (link := chains[place]) | 1 == wanted:
                    yield reference, place + self.unhashed
                place += 1

    def _sift(self, references: Iterable[Reference]) -> list[Reference]:
        """Drops most of those that are not here, by the table's Bloom filter."""
        if not self._words:
            raise UnreadableBinaryError("is damaged: its hash table has no filter")
        words = self._file.numbers("Q" if self._file.wide else "I", self._filter, self._words)
        bits, last, shift = 8 * words.itemsize, len(words) - 1, self._shift
        return [
            each
            for each in references
            if (word := words[(hash := each.hash) // bits & last]) >> hash % bits & 1
            and word >> (hash >> shift) % bits & 1
        ]


class SysvHashTable:
    def __init__(self, file: ElfFile, offset: int) -> None:
        self._file, self._buckets = file, offset + 8
        # Undefined symbols may be anywhere among the others.
        self._count, self.unhashed = file.record(file.layout("II"), offset)

    def candidates(self, references: Iterable[Reference]) -> Iterator[tuple[Reference, int]]:
        """Each with the indexes of the symbols in its bucket."""
        buckets = self._file.numbers("I", self._buckets, self._count)
        chains = self._file.numbers("I", self._buckets + 4 * self._count, self.unhashed)
        steps = _MOST_STEPS
        for reference in references if buckets else ():
            index = buckets[sysv_hash(reference.name) % len(buckets)]
            while index:
                if index >= len(chains) or not (steps := steps - 1):
                    raise UnreadableBinaryError(_ENDLESS)
                yield reference, index
                index = chains[index]
