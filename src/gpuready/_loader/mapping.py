"""The first half of loading: finding a file for each name, breadth-first."""

from collections.abc import Callable
from dataclasses import dataclass, field

from gpuready._loader.library import Library
from gpuready._loader.loaded import Loaded
from gpuready._loader.search import Search
from gpuready._model.software import Copy, Lookup


@dataclass
class Namespace:
    objects: list[Loaded] = field(default_factory=list)
    names: dict[str, Loaded] = field(default_factory=dict)  # the first to have a name keeps it

    def add(self, loaded: Loaded, name: str) -> None:
        self.objects.append(loaded)
        for each in filter(None, (name, loaded.soname)):
            self.names.setdefault(each, loaded)

    def holding(self, library: Library) -> Loaded | None:
        return next((each for each in self.objects if each.library is library), None)

    def copy(self) -> "Namespace":
        return Namespace(list(self.objects), dict(self.names))


@dataclass(eq=False)
class Request:
    """A `Lookup` in the making."""

    name: str
    by: Loaded
    optional: bool = False
    loaded: Loaded | None = None
    found: Copy | None = None
    defect: str | None = None
    shadowed: dict[Library, Copy] = field(default_factory=dict)
    searched: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    lacks_versions: list[str] = field(default_factory=list)
    lacks_symbols: list[str] = field(default_factory=list)

    @property
    def unmet(self) -> bool:
        return not self.loaded and not self.optional

    def lookup(self) -> Lookup:
        return Lookup(
            name=self.name,
            by=self.by.path,
            found=self.found,
            shadowed=tuple(self.shadowed.values()),
            searched=() if self.found else tuple(dict.fromkeys(self.searched)),
            skipped=tuple(dict.fromkeys(self.skipped)),
            defect=self.defect,
            lacks_versions=tuple(dict.fromkeys(self.lacks_versions)),
            lacks_symbols=tuple(sorted(set(self.lacks_symbols))),
            need="optional" if self.optional and not self.loaded else "import",
        )


class Mapper:
    """One attempt to load, which adds to `namespace` and goes on where glibc would stop."""

    def __init__(
        self, search: Search, namespace: Namespace, refusal: Callable[[Library], str | None]
    ) -> None:
        self._search, self._refusal = search, refusal
        self.namespace = namespace
        self.requests: list[Request] = []
        self.fresh: list[Loaded] = []
        # Further names for files that were loaded before. glibc keeps these after a failure.
        self.aliases: dict[str, Loaded] = {}

    def ask(self, request: Request, *, name: str | None = None, inherits: bool = True) -> Request:
        name = name or request.name
        results = self._search.run(name, request.by)
        request.loaded = self.namespace.names.get(name)
        library = request.loaded.library if request.loaded else next(iter(results.copies), None)
        if not request.loaded:
            request.searched, request.skipped = results.searched, results.skipped
            if library:
                request.found = results.copies[library]
                self._map(request, name, library, request.found, inherits)
            else:
                self._search.watch_for_links(results)
        if request.loaded:
            request.found = request.loaded.copy
        request.shadowed = {key: copy for key, copy in results.copies.items() if key is not library}
        self.requests.append(request)
        return request

    def ask_for_dependencies(self) -> None:
        for member in self.fresh:  # which grows meanwhile
            needs = {**member.dynamic.filters, **dict.fromkeys(member.dynamic.needed, True)}
            for name, required in needs.items():
                request = Request(name, member, optional=not required)
                if loaded := self.ask(request, name=self._search.expand(name, member)).loaded:
                    member.dependencies.append(loaded)

    def _map(self, request: Request, name: str, library: Library, at: Copy, inherits: bool) -> None:
        if loaded := self.namespace.holding(library):
            request.loaded = self.namespace.names[name] = loaded
            if loaded not in self.fresh and not any(each.unmet for each in self.requests):
                self.aliases[name] = loaded
            return
        request.defect = self._refusal(library)
        if library.dynamic and not request.defect:
            request.loaded = Loaded(library, library.dynamic, at, request.by if inherits else None)
            self.namespace.add(request.loaded, name)
            self.fresh.append(request.loaded)
