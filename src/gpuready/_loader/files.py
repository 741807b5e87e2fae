"""All that the loader's model asks of a machine."""

from collections.abc import Collection
from typing import Protocol

from gpuready._binaries.elf_hash import Reference
from gpuready._loader.library import Library, Obstacle


class Files(Protocol):
    """Paths are absolute. Questions about symbols may raise `UnreadableBinaryError`."""

    def open(self, path: str) -> Library | Obstacle | None:
        """None where nothing has that name."""

    def is_folder(self, path: str) -> bool: ...

    def watch_names(self, folder: str) -> None:
        """The answer would change with any new name in it, even that of a dangling link."""

    def identity(self, path: str) -> tuple[int, int] | None: ...

    def real_path(self, path: str) -> str: ...

    def content(self, path: str) -> bytes:
        """Empty where it cannot be read."""

    def processor(self) -> Collection[str]:
        """Its vendor and features, as Linux names them."""

    def undefined(self, library: Library) -> list[Reference]: ...

    def used(self, library: Library, *, lazily: bool) -> Collection[Reference]:
        """Those of `undefined` that loading it looks for. This is the slower question."""

    def supplied(self, library: Library, references: Collection[Reference]) -> set[Reference]: ...

    def known_supply(self, library: Library) -> set[Reference]:
        """What `supplied` has found in it so far."""
