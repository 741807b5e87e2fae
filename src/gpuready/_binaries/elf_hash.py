"""The two kinds of hash table in which an ELF file lists the symbols that it defines."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpuready._binaries.elf_file import ElfFile
from gpuready._binaries.errors import UnreadableBinaryError

_WORD = 0xFFFFFFFF
_DIGITS = 512  # Python can be set to refuse numbers of over 640
# Real chains have a handful of links. A damaged table could make each look-up walk the file.
_MOST_STEPS = 1 << 20
_MOST_FILTER_WORDS = 1 << 19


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


class _HashTable:
    def __init__(self, file: ElfFile) -> None:
        self._file, self._word, self._steps = file, file.layout("I"), 0

    def _follow(self, start: int, index: int) -> int:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise UnreadableBinaryError("is damaged: its hash table has no end")
        return self._file.record(self._word, start + 4 * index)[0]


class GnuHashTable(_HashTable):
    def __init__(self, file: ElfFile, offset: int) -> None:
        super().__init__(file)
        self._count, self.unhashed, words, self._shift = file.record(file.layout("IIII"), offset)
        if not 0 < words <= _MOST_FILTER_WORDS:
            raise UnreadableBinaryError("is damaged: its hash table has no filter")
        self._filter = file.layout(f"{words}I", f"{words}Q")
        self._filter_at = offset + 16
        self._buckets = self._filter_at + self._filter.size
        self._chains = self._buckets + 4 * (self._count - self.unhashed)

    def sift(self, references: Iterable[Reference]) -> Iterable[Reference]:
        """Drops most of those that are not here, by the table's Bloom filter."""
        words = self._file.record(self._filter, self._filter_at)
        bits, last, shift = 64 if self._file.wide else 32, len(words) - 1, self._shift
        return [
            each
            for each in references
            if (word := words[(hash := each.hash) // bits & last]) >> hash % bits & 1
            and word >> (hash >> shift) % bits & 1
        ]

    def candidates(self, reference: Reference) -> Iterator[int]:
        index = self._follow(self._buckets, reference.hash % self._count) if self._count else 0
        while index:
            link = self._follow(self._chains, index)
            if link | 1 == reference.hash | 1:
                yield index
            index = 0 if link & 1 else index + 1


class SysvHashTable(_HashTable):
    def __init__(self, file: ElfFile, offset: int) -> None:
        super().__init__(file)
        # Undefined symbols may be anywhere among the others.
        self._count, self.unhashed = file.record(file.layout("II"), offset)
        self._buckets = offset + 8
        self._chains = self._buckets + 4 * self._count

    def sift(self, references: Iterable[Reference]) -> Iterable[Reference]:
        return references

    def candidates(self, reference: Reference) -> Iterator[int]:
        if not self._count:
            return
        index = self._follow(self._buckets, sysv_hash(reference.name) % self._count)
        while index:
            yield index
            index = self._follow(self._chains, index)
