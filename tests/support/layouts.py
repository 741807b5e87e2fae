"""Random arrangements of real libraries, and of what a program does with them."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

LDCONFIG = shutil.which("ldconfig", path=f"{os.environ['PATH']}:/sbin:/usr/sbin")
# A copy of the loader looks for its files here, under the working directory, and not in /etc.
SETTINGS = "conf"

_FAMILIES = ("ant", "bee", "cod", "doe")
_FOLDERS = ("one", "two", "deep/three", "cwd", "cwd/sub")
_SUBFOLDERS = (
    *(f"glibc-hwcaps/x86-64-v{level}" for level in (2, 3, 4)),
    *("tls", "x86_64", "haswell", "avx512_1", "tls/x86_64", "aarch64"),
    *("lib64", "lib/x86_64-linux-gnu"),
)


@dataclass
class Layout:
    program: Path
    cwd: Path
    environ: dict
    calls: list  # of a caller's number, a scope and a name


def private_loader(loader, folder):
    image = Path(loader).read_bytes()
    for name in (b"ld.so.cache\0", b"ld.so.preload\0"):
        image = image.replace(b"/etc/" + name, f"{SETTINGS}/".encode() + name)
    copy = folder / Path(loader).name
    copy.write_bytes(image)
    copy.chmod(0o755)
    return copy


def write_cache(cache, folders, scratch, form=None, ldconfig=LDCONFIG):
    """ldconfig is confined to a mirror of the folders, so that it touches nothing of the system."""
    for folder in sorted(folders):
        if not (mirror := scratch / folder.relative_to("/")).exists():
            shutil.copytree(folder, mirror, symlinks=True)
    (scratch / "etc").mkdir(parents=True, exist_ok=True)
    (scratch / "etc/ld.so.conf").write_text("".join(f"{folder}\n" for folder in folders))
    options = ["-X", "-r", scratch, "-f", "/etc/ld.so.conf", "-C", "/etc/ld.so.cache"]
    options += ["-c", form] if form else []
    subprocess.run([ldconfig, *options], check=True, capture_output=True)
    cache.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(scratch / "etc/ld.so.cache", cache))


class Builder:
    def __init__(self, random, linker, root):
        self.random, self.linker, self.root = random, linker, root
        self.files = []
        # Some layouts are nearly sound, so that deep chains load, and some are full of faults.
        self.trouble = random.choice((0.2, 0.7, 1.5))

    def build(self, loader):
        random, root = self.random, self.root
        for folder in _FOLDERS:
            (root / folder).mkdir(parents=True)
        (root / "short").symlink_to("deep/three")
        for family in _FAMILIES:
            for folder in random.sample(_FOLDERS, random.randint(2, 3)):
                subfolder = random.choice(_SUBFOLDERS) if self.chance(0.2) else ""
                self.place(root / folder / subfolder / f"lib{family}.so.1", family)
            if self.chance(0.4):
                self.link(root / random.choice(_FOLDERS) / f"lib{family}.so", family)
        needs = [f"lib{family}.so.1" for family in _FAMILIES if self.chance(0.05)]
        program = self.linker.program(root / "one/run", loader=loader, needs=needs, **self.paths())
        if self.chance(0.3):
            (program := root / "deep/three/run").symlink_to(root / "one/run")
        calls = [
            (random.randrange(100), random.choice(("local", "global")), self.name())
            for _ in range(8)
        ]
        return Layout(program, root / "cwd", self.settings(), calls)

    def settings(self):
        random, environ, folder = self.random, {}, self.root / "cwd" / SETTINGS
        folder.mkdir()
        if self.chance(0.7):
            environ["LD_LIBRARY_PATH"] = self.entries(random.choice("::;"))
        if self.chance(0.25):
            environ["LD_PRELOAD"] = random.choice(": ").join(self.name() for _ in range(2))
        if self.chance(0.1):
            environ["LD_BIND_NOW"] = random.choice(("1", ""))
        if self.chance(0.05):
            (folder / "ld.so.preload").write_text(f"# libant.so.1\n{self.name()}\n")
        if LDCONFIG and self.chance(0.4):
            folders = [self.root / each for each in random.sample(_FOLDERS, 3)]
            write_cache(folder / "ld.so.cache", folders, self.root / "mirror")
            if self.chance(0.2):
                random.choice(self.files).unlink()
        return environ

    def place(self, path, family):
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.chance(0.15) and self.link(path, family):
            return
        if self.fault(0.06):
            self.random.choice(_NOT_LIBRARIES)(path)
            return
        self.library(path, family)
        self.files.append(path)
        if self.fault(0.06):
            image = bytearray(path.read_bytes())
            offset, value = self.random.choice(_HEADER_FAULTS)
            image[offset] = value
            path.write_bytes(image)

    def link(self, path, family):
        if targets := [each for each in self.files if family in each.name]:
            self.random.choice((os.symlink, os.link))(self.random.choice(targets), path)
        return bool(targets)

    def library(self, path, family):
        random, needs, uses = self.random, [], []
        for other in random.sample(_FAMILIES, len(_FAMILIES)):
            if other != family and self.chance(0.45 if other > family else 0.07):
                name = self.name(other) if self.chance(0.15) else f"lib{other}.so.1"
                versions = _versions(other) if self.chance(0.65) and "$" not in name else None
                needs.append(self.linker.stub(name, _symbols(other), versions))
                uses += random.sample(_symbols(other), random.randint(0, 2))
            elif other != family and self.fault(0.1):  # left to whoever loads it
                uses.append(random.choice(_symbols(other)) + random.choice(("", "?")))
        defines = [symbol for symbol in _symbols(family) if not self.fault(0.12)]
        versions = _versions(family)
        if self.fault(0.4):
            del versions["V2"]
        elif self.fault(0.1):
            versions = dict(zip(versions, reversed(versions.values()), strict=True))
        flags = [f"--hash-style={random.choice(('gnu', 'gnu', 'sysv', 'both'))}"]
        flags += [f"-z{word}" for word in ("now", "nodefaultlib") if self.chance(0.1)]
        flags += [f"-z{word}" for word in ("nodlopen", "execstack") if self.fault(0.02)]
        odd_soname = random.choice((None, f"lib{family}.so", f"lib{random.choice(_FAMILIES)}.so.1"))
        self.linker.library(
            path,
            soname=odd_soname if self.chance(0.15) else f"lib{family}.so.1",
            needs=needs,
            uses=uses,
            defines=defines,
            versions=versions if self.chance(0.7) else None,
            flags=flags,
            **self.paths(),
        )

    def name(self, family=None):
        random = self.random
        name = f"lib{family or random.choice(_FAMILIES)}.so" + ".1" * self.chance(0.85)
        files = [each for each in self.files if each.name == name]
        if files and self.chance(0.3):
            return str(random.choice(files))
        return random.choice(("$ORIGIN/", "./", "../two/")) + name if self.chance(0.1) else name

    def paths(self):
        kind = self.random.choice(("rpath", "rpath", "runpath", None))
        return {kind: self.entries(":")} if kind else {}

    def entries(self, separator):
        usual = [f"{self.root}/{folder}" for folder in _FOLDERS]
        usual += ["$ORIGIN", "$ORIGIN/../two", "${ORIGIN}/../one/", f"{self.root}/short"]
        odd = ["", ".", "sub", "../one", "$ORIGIN/..", "$ORIGINAL", f"{self.root}/absent"]
        odd += [f"{self.root}/{tail}" for tail in ("one/$LIB", "two/${PLATFORM}", "one/run")]
        odd += [f"{self.root}/{tail}" for tail in ("short/../one", "short/../../two", "no/../two")]
        count = self.random.randint(1, 6)
        chosen = (self.random.choice(odd if self.chance(0.3) else usual) for _ in range(count))
        return separator.join(chosen)

    def chance(self, probability):
        return self.random.random() < probability

    def fault(self, probability):
        return self.chance(probability * self.trouble)


def _symbols(family):
    return [f"{family}_old", f"{family}_data", f"{family}_new"]


def _versions(family):
    return {"V1": _symbols(family)[:2], "V2": _symbols(family)[2:]}


_NOT_LIBRARIES = (
    Path.touch,
    Path.mkdir,
    lambda path: path.write_text("INPUT(libother.so)\n" * 9),
    lambda path: path.symlink_to("gone"),
    lambda path: path.symlink_to(path.name),
)
# 32-bit, another processor, big-endian, FreeBSD, padding, an object file, an executable.
_HEADER_FAULTS = ((4, 1), (4, 1), (18, 21), (18, 21), (5, 2), (7, 9), (12, 1), (16, 1), (16, 2))
