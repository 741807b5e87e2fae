"""The sections of a Windows library, and the libraries that it imports."""

from struct import Struct
from typing import NamedTuple

from gpuready._binaries.errors import UnreadableBinaryError
from gpuready._binaries.region import Region

MAGIC = b"MZ"
_DOS = Struct("<60xI")
_HEADER = Struct("<4sHH12xH2x")  # signature, CPU, sections, size of the optional header
_SECTION = Struct("<8sIIII16x")
_OPTIONAL_KIND, _WIDE = Struct("<H"), 0x20B
_IMPORTS_AT = {False: Struct("<104xI"), True: Struct("<120xI")}
_IMPORT = Struct("<12xI4x")
_MOST_IMPORTS, _LONGEST_NAME = 1024, 256


class _Section(NamedTuple):
    name: bytes
    loaded_size: int
    address: int
    size: int  # padded to the file's alignment
    offset: int


class PeFile:
    def __init__(self, whole: Region) -> None:
        (start,) = whole.record(_DOS)
        signature, self.machine, count, optional_size = whole.record(_HEADER, start)
        if signature != b"PE\0\0":
            raise UnreadableBinaryError("is not a PE library")
        self._whole = whole
        self._optional = whole.part(start + _HEADER.size, optional_size)
        table = whole.part(start + _HEADER.size + optional_size)
        self._sections = [
            _Section(*table.record(_SECTION, n * _SECTION.size)) for n in range(count)
        ]
        if any(each.size and each.offset + each.size > whole.size for each in self._sections):
            raise UnreadableBinaryError("is cut short")

    def section(self, name: str) -> Region | None:
        wanted = name.encode()[:8].ljust(8, b"\0")  # PE cuts names to eight bytes
        for each in self._sections:
            if each.name == wanted and each.size:
                return self._whole.part(each.offset, min(each.size, each.loaded_size or each.size))
        return None

    def imports(self) -> list[str]:
        wide = self._optional.record(_OPTIONAL_KIND) == (_WIDE,)
        (address,) = self._optional.record(_IMPORTS_AT[wide])
        names: list[str] = []
        while address and len(names) < _MOST_IMPORTS:
            (name,) = self._at(address).record(_IMPORT, len(names) * _IMPORT.size)
            if not name:
                break
            text = self._at(name).read(0, _LONGEST_NAME).partition(b"\0")[0]
            names.append(text.decode(errors="replace"))
        return names

    def _at(self, address: int) -> Region:
        for each in self._sections:
            if 0 <= address - each.address < each.size:
                return self._whole.part(each.offset, each.size).part(address - each.address)
        raise UnreadableBinaryError("is damaged: its imports lie outside its sections")
