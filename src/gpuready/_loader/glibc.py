"""What one build of glibc's loader searches. Distributions differ, so its own file is asked."""

import os
import re
from collections.abc import Collection
from functools import cached_property
from itertools import compress, product

from gpuready._binaries.elf_file import Header
from gpuready._binaries.errors import UnreadableBinaryError
from gpuready._loader.cache import Cache
from gpuready._loader.files import Files
from gpuready._loader.library import AARCH64, POWERPC64, X86_64

# The default folders are compiled in as a run of strings, each with a closing slash.
_DEFAULT_FOLDERS = re.compile(rb"(?:/(?:[\w.+-]+/)*lib(?:64|32|x32)?/(?:[\w.+-]+/)?\0)+")
_RELEASE = re.compile(rb"release version (\d{1,3})\.(\d{1,3})")  # stated from 2.33 on
_HWCAPS_FOLDER = "glibc-hwcaps"
_LEGACY_FOLDERS_END = (2, 37)
_EXECUTABLE_STACKS_END = (2, 41)

# The x86-64 psABI's levels, by the names in /proc/cpuinfo. Each includes those before it.
_X86_LEVELS = {
    "x86-64-v2": {"cx16", "lahf_lm", "popcnt", "pni", "sse4_1", "sse4_2", "ssse3"},
    "x86-64-v3": {"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe", "xsave"},
    "x86-64-v4": {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
}
_HASWELL = {"GenuineIntel", "avx2", "fma", "bmi1", "bmi2", "abm", "movbe", "popcnt"}
_AVX512_1 = {"GenuineIntel", *_X86_LEVELS["x86-64-v4"]}
_PLATFORMS = {X86_64: "x86_64", AARCH64: "aarch64"}
# How ldconfig marks an architecture's libraries, and the legacy subfolders that they lie in.
_CACHE_FLAGS = {X86_64: 0x303, AARCH64: 0xA03, POWERPC64: 0x503}
_LEGACY_BITS = {"tls": 63, "haswell": 50, "atomics": 8, "avx512_1": 2, "x86_64": 1}


class Glibc:
    def __init__(self, files: Files, loader: str, host: Header, cwd: str) -> None:
        self.host, self._files, self._cwd = host, files, cwd
        self._image = files.content(loader)
        folders = _DEFAULT_FOLDERS.search(self._image)
        if b"GLIBC_" not in self._image or not folders:
            raise UnreadableBinaryError(f"is started by {loader}, which is not glibc's loader")
        self.default_folders = os.fsdecode(folders[0]).split("/\0")[:-1]
        self.lib = self.default_folders[0][self.default_folders[0].rindex("/lib") + 1 :]
        release = _RELEASE.search(self._image)
        self._release = (int(release[1]), int(release[2])) if release else (2, 0)
        self.dlopen_grants_executable_stack = self._release < _EXECUTABLE_STACKS_END

    def preloads(self) -> list[str]:
        text = os.fsdecode(self._setting(b"ld.so.preload"))
        return re.findall(r"[^: \t\n]+", re.sub("#.*", "", text))

    def cached(self, name: str) -> str | None:
        """The best path that ld.so.cache has for this machine. The loader tries no other."""
        flags = _CACHE_FLAGS.get(self.host.machine)
        entries = [each for each in self._cache.entries(name) if flags in (None, each.flags)]
        allowed = sum(1 << _LEGACY_BITS[part] for part in {*self._legacy} & {*_LEGACY_BITS})
        plain = (each for each in entries if each.subfolder is None)
        paths = [
            *(each.path for level in self._levels for each in entries if each.subfolder == level),
            *(each.path for each in plain if not each.legacy & ~allowed),
        ]
        return paths[0] if paths else None

    @cached_property
    def subfolders(self) -> list[str]:
        """Those that are tried in each folder before the folder itself, best first."""
        choices = product((True, False), repeat=len(self._legacy))
        legacy = ("/".join(compress(self._legacy, chosen)) for chosen in choices if any(chosen))
        return [*(f"{_HWCAPS_FOLDER}/{level}" for level in self._levels), *dict.fromkeys(legacy)]

    @cached_property
    def platform(self) -> str | None:
        if self.host.machine == X86_64 and self._knows("haswell") and self._has(_HASWELL):
            return "haswell"
        return _PLATFORMS.get(self.host.machine)

    @cached_property
    def _levels(self) -> list[str]:
        levels: list[str] = []
        if self.host.machine == X86_64 and _HWCAPS_FOLDER.encode() in self._image:
            for level, features in _X86_LEVELS.items():
                if not self._has(features):
                    break
                levels.insert(0, level)
        return levels

    @cached_property
    def _legacy(self) -> list[str]:
        if self._release >= _LEGACY_FOLDERS_END:
            return []
        parts = ["tls", self.platform]
        if self.host.machine == X86_64 and self._knows("avx512_1"):
            parts += ["avx512_1" if self._has(_AVX512_1) else None, "x86_64"]
        if self.host.machine == AARCH64 and self._has({"atomics"}):
            parts.append("atomics")
        return [part for part in parts if part]

    @cached_property
    def _cache(self) -> Cache:
        return Cache(self._setting(b"ld.so.cache"))

    @cached_property
    def _processor(self) -> Collection[str]:
        return self._files.processor()

    def _has(self, features: set[str]) -> bool:
        return features.issubset(self._processor)

    def _knows(self, word: str) -> bool:
        return word.encode() + b"\0" in self._image

    def _setting(self, name: bytes) -> bytes:
        """The content of one of the loader's files, which are not in /etc on every system."""
        end = self._image.find(b"/" + name + b"\0")
        before = re.search(rb"[\w./+-]*\Z", self._image[max(end - 256, 0) : max(end, 0)])
        folder = before[0] if before and before[0] else b"/etc"
        return self._files.content(os.path.join(self._cwd, os.fsdecode(folder + b"/" + name)))
