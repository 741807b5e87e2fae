"""Links tiny real libraries and programs in milliseconds, from parts that are compiled once."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import ziglang
from elftools.elf.elffile import ELFFile

PARTS = Path(__file__).with_name("loader_parts.c")
_ZIG = Path(ziglang.__file__).with_name("zig")
_LIBC = "printf scanf exit dl_iterate_phdr clock_gettime"


def system_loader():
    with open(sys.executable, "rb") as file:
        return next(ELFFile(file).iter_segments("PT_INTERP")).get_interp_name()


class Linker:
    """A symbol whose name ends in `_data` is a datum, and any other is a function."""

    def __init__(self, folder):
        self.folder = folder
        if shutil.which("gcc"):
            self._cc, self._ld = ["gcc"], ["ld"]
        else:
            self._cc = [_ZIG, "cc", "-target", f"{platform.machine()}-linux-gnu"]
            self._ld = [_ZIG, "ld.lld", "--undefined-version"]

    def library(self, path, *, defines=(), uses=(), needs=(), flags=(), **settings):
        """`needs` are names, or stubs to take versions from. A weak use ends in `?`."""
        parts = [self.compiled(f'#define LIBRARY\n#include "{PARTS}"')]
        parts += [*map(self._definition, defines), *map(self._use, uses)]
        return self._link(path, ["-shared", *parts, *flags], [*needs, self._libc], **settings)

    def program(self, path, *, loader=None, needs=(), flags=(), **settings):
        part = self.compiled(f'#define PROGRAM\n#include "{PARTS}"')
        words = [part, "-pie", "-E", "--dynamic-linker", loader or system_loader(), *flags]
        libdl = self.stub("libdl.so.2", ["dlopen", "dlerror", "dladdr"])
        return self._link(path, words, [*needs, libdl, self._libc], **settings)

    def static_program(self, path):
        return self._link(path, ["-static", self._definition("_start")], [])

    def stub(self, soname, defines=(), versions=None):
        path = self._made(f"{soname}{defines}{versions}", ".so")
        if not path.exists():
            part = self.compiled("".join(map(_source_of, defines)))
            self._link(path, ["-shared", part], [], soname=soname, versions=versions)
        return path

    def compiled(self, source):
        path = self._made(source, ".o")
        if not path.exists():
            path.with_suffix(".c").write_text(source + "\n")
            flags = ["-c", "-w", "-O1", "-g0", "-fPIC", "-fno-builtin", "-fno-stack-protector"]
            subprocess.run([*self._cc, *flags, path.with_suffix(".c"), "-o", path], check=True)
        return path

    @property
    def _libc(self):
        return self.stub("libc.so.6", _LIBC.split(), {"GLIBC_2.17": ["clock_gettime"]})

    def _link(self, path, words, needs, *, soname=None, rpath=None, runpath=None, versions=None):
        path.parent.mkdir(parents=True, exist_ok=True)
        words += [self.stub(need) if isinstance(need, str) else need for need in needs]
        if soname:
            words += ["-soname", soname]
        if rpath is not None:
            words += ["--disable-new-dtags", "-rpath", rpath]
        if runpath is not None:
            words += ["--enable-new-dtags", "-rpath", runpath]
        if versions:
            script = self._made(str(versions), ".map")
            nodes = (f"{key} {{ {'; '.join(names)}; }};" for key, names in versions.items())
            script.write_text("\n".join(nodes))
            words += ["--version-script", script]
        command = [*self._ld, "--no-as-needed", "-z", "noexecstack", *words, "-o", path]
        subprocess.run(command, check=True, env={"PATH": os.environ["PATH"]})
        return path

    def _definition(self, symbol):
        return self.compiled(_source_of(symbol))

    def _use(self, symbol):
        name, weak = symbol.rstrip("?"), "__attribute__((weak))" * symbol.endswith("?")
        use = name if name.endswith("_data") else f"{name}()"
        user = f"__attribute__((used)) static int user(void) {{ return {use} + 1; }}"
        return self.compiled(f"extern int {use} {weak};\n{user}")

    def _made(self, recipe, suffix):
        return self.folder / (hashlib.sha256(recipe.encode()).hexdigest()[:16] + suffix)


def _source_of(symbol):
    return f"int {symbol} = 1;" if symbol.endswith("_data") else f"int {symbol}() {{ return 1; }}"
