"""The two kinds of hash table in which an ELF file lists the symbols that it defines."""

from collections.abc import Iterator

from gpuready._binaries.elf_file import ElfFile
from gpuready._binaries.errors import UnreadableBinaryError

_WORD = 0xFFFFFFFF
_DIGITS = 512  # Python can be set to refuse numbers of over 640
# Real chains have a handful of links. A damaged table could make each look-up walk the file.
_MOST_STEPS = 1 << 22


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
        self._count, first, self._words, self._shift = file.record(file.layout("IIII"), offset)
        if not self._words or self._shift > 63:
            raise UnreadableBinaryError("is damaged: its hash table has no filter")
        self._mask = file.layout("I", "Q")
        self._bits = 8 * self._mask.size
        self._filter = file.read(offset + 16, self._words * self._mask.size)
        self._buckets = offset + 16 + len(self._filter)
        self._chains = self._buckets + 4 * (self._count - first)

    def candidates(self, name: bytes, hash: int) -> Iterator[int]:
        bits = self._bits
        (word,) = self._mask.unpack_from(self._filter, (hash // bits & self._words - 1) * bits // 8)
        if not (self._count and word >> hash % bits & word >> (hash >> self._shift) % bits & 1):
            return
        index = self._follow(self._buckets, hash % self._count)
        while index:
            link = self._follow(self._chains, index)
            if link | 1 == hash | 1:
                yield index
            index = 0 if link & 1 else index + 1


class SysvHashTable(_HashTable):
    def __init__(self, file: ElfFile, offset: int) -> None:
        super().__init__(file)
        (self._count,) = file.record(self._word, offset)
        self._buckets = offset + 8
        self._chains = self._buckets + 4 * self._count

    def candidates(self, name: bytes, hash: int) -> Iterator[int]:
        index = self._follow(self._buckets, sysv_hash(name) % self._count) if self._count else 0
        while index:
            yield index
            index = self._follow(self._chains, index)
