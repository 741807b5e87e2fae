"""A library as one process holds it."""

import os
from dataclasses import dataclass, field

from gpuready._binaries.elf_dynamic import Dynamic
from gpuready._loader.library import Library
from gpuready._model.software import Copy


@dataclass(eq=False)
class Loaded:
    library: Library
    dynamic: Dynamic
    copy: Copy
    # Whose RPATH it inherits. What `dlopen` was asked for inherits nothing from the caller.
    parent: "Loaded | None" = field(default=None, repr=False)
    dependencies: "list[Loaded]" = field(default_factory=list, repr=False)
    real_path: str | None = None  # only the executable's links are followed for $ORIGIN

    @property
    def path(self) -> str:
        return self.copy.path

    @property
    def soname(self) -> str | None:
        return self.dynamic.soname

    @property
    def origin(self) -> str:
        return os.path.dirname(self.real_path or self.path)


def with_dependencies(roots: list[Loaded]) -> list[Loaded]:
    """Breadth-first, each once."""
    group = list(dict.fromkeys(roots))
    seen = set(group)
    for member in group:
        for dependency in member.dependencies:
            if dependency not in seen:
                seen.add(dependency)
                group.append(dependency)
    return group
