"""One file, as the loader sees it when it opens it."""

from dataclasses import dataclass
from mmap import PAGESIZE

from gpuready._binaries.elf_dynamic import Dynamic, read_dynamic
from gpuready._binaries.elf_file import ET_DYN, ET_EXEC, PT_GNU_STACK, ElfFile, Header
from gpuready._binaries.errors import UnreadableBinaryError

X86_64, AARCH64, POWERPC64 = 62, 183, 21
_MACHINES = {3: "x86", 40: "ARM", X86_64: "x86-64", AARCH64: "ARM64", POWERPC64: "POWER"}
_SYSV, _GNU = 0, 3
_EXECUTABLE = 1


@dataclass(frozen=True, eq=False)
class Library:
    """There is one for each file, whatever its names. It has `dynamic` or a `defect`."""

    path: str
    header: Header | None = None
    dynamic: Dynamic | None = None
    defect: str | None = None
    executable_stack: bool = False

    def foreign_to(self, host: Header) -> str | None:
        """Why a search passes over it, if it does."""
        header = self.header
        if not header:
            return None
        if header.bits != host.bits:
            return f"is a {header.bits}-bit library" if header.bits in (32, 64) else "is damaged"
        if header.machine != host.machine and not _bad_identity(header, host):
            return f"is for {_MACHINES.get(header.machine, 'another kind of')} processors"
        return None

    def refusal(self, host: Header) -> str | None:
        """Why it cannot be loaded as a library. This ends a search."""
        if self.header and (fault := _bad_identity(self.header, host)):
            return fault
        if self.header and self.header.kind not in (ET_DYN, ET_EXEC):
            return "is not a shared library"
        if self.header and self.header.kind == ET_EXEC:
            return "is a program, not a library"
        return self.defect


@dataclass(frozen=True)
class Obstacle:
    """Why a name that is there cannot be opened."""

    reason: str
    ends_list: bool = False  # the loader gives up the other folders of the same list


def read_library(path: str, file: ElfFile) -> Library:
    try:
        dynamic = read_dynamic(file)
    except UnreadableBinaryError as error:
        return Library(path, file.header, defect=str(error))
    # Stripping a file that patchelf has changed does this, and so do kernels with larger pages.
    if any((each.address - each.offset) % PAGESIZE for each in file.loads):
        return Library(path, file.header, defect="is not aligned to this machine's memory pages")
    stack = [each.flags & _EXECUTABLE for each in file.segments if each.kind == PT_GNU_STACK]
    # On x86-64, a file that does not say is taken to want one.
    wanted = bool(stack[-1]) if stack else file.header.machine == X86_64
    return Library(path, file.header, dynamic, executable_stack=wanted)


def _bad_identity(header: Header, host: Header) -> str | None:
    order, version, system, system_version = header.ident[5:9]
    if order != host.ident[5]:
        return "is for processors of the other byte order"
    if system not in (_SYSV, _GNU) or (system_version and system != _GNU):
        return "is for another operating system"
    if version != 1 or header.version != 1 or any(header.ident[9:]):
        return "is damaged: its header makes no sense"
    return None
