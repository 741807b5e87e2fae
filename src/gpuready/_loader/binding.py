"""The second half of loading: the versions and symbols that each new object needs."""

import os
from collections.abc import Collection, Iterable

from gpuready._binaries.elf_hash import Reference
from gpuready._binaries.errors import UnreadableBinaryError
from gpuready._loader.files import Files
from gpuready._loader.library import Library
from gpuready._loader.likeness import likeness, named_after
from gpuready._loader.loaded import Loaded, with_dependencies
from gpuready._loader.mapping import Mapper, Request


class Binder:
    """Writes what is lacking into the mapper's requests."""

    def __init__(self, files: Files, mapper: Mapper, scope: list[Loaded], *, lazily: bool) -> None:
        self._files, self._mapper, self._scope, self._lazily = files, mapper, scope, lazily
        self._damage: dict[Library, str] = {}

    def bind(self) -> None:
        for member in self._mapper.fresh:
            self._check_versions(member)
        missing = {member: self._missing(member) for member in self._mapper.fresh}
        for member, references in missing.items():
            if references:
                self._blame(member, references)
        for request in self._mapper.requests:
            if request.loaded and request.loaded.library in self._damage:
                request.defect = self._damage[request.loaded.library]

    def _check_versions(self, member: Loaded) -> None:
        for need in member.dynamic.version_needs.values():
            request = self._request(member, need.file)
            # A library with no versions at all is taken to have every one.
            versions = request.loaded.dynamic.versions if request and request.loaded else None
            if request and versions and need.name not in versions and not need.weak:
                request.lacks_versions.append(need.name)

    def _missing(self, member: Loaded) -> set[Reference]:
        try:
            wanted = set(self._files.undefined(member.library))
            # Any supplier will do, so the likeliest are asked first.
            for each in self._scope:
                wanted -= self._files.known_supply(each.library)
            for name in filter(None, {reference.library for reference in wanted}):
                if (request := self._request(member, name)) and request.loaded:
                    theirs = [reference for reference in wanted if reference.library == name]
                    wanted -= self._supplied(request.loaded.library, theirs)
            for each in dict.fromkeys([*with_dependencies([member]), *self._scope]):
                wanted -= self._supplied(each.library, wanted)
            if wanted:
                wanted.intersection_update(self._files.used(member.library, lazily=self._lazily))
        except UnreadableBinaryError as error:
            self._damage[member.library] = str(error)
            return set()
        return wanted

    def _supplied(self, library: Library, references: Collection[Reference]) -> set[Reference]:
        if library not in self._damage:
            try:
                return self._files.supplied(library, references)
            except UnreadableBinaryError as error:
                self._damage[library] = str(error)
        return set()

    def _blame(self, member: Loaded, missing: set[Reference]) -> None:
        needs = [each for each in self._mapper.requests if each.by is member and each.loaded]
        for reference in list(missing):
            if reference.library and (request := self._request(member, reference.library)):
                missing.remove(reference)
                whole = request.loaded and request.loaded.library not in self._damage
                if whole and reference.version not in request.lacks_versions:
                    _charge(request, [reference])
        for request in needs:
            for library in request.shadowed:
                _charge(request, elsewhere := self._supplied(library, missing))
                missing -= elsewhere
        # With a library absent, nobody can tell that the others should have had the symbol.
        damaged = any(each.library in self._damage for each in self._scope)
        if missing and not damaged and not any(each.unmet for each in self._mapper.requests):
            self._blame_by_likeness(member, missing, needs)

    def _blame_by_likeness(
        self, member: Loaded, missing: set[Reference], needs: list[Request]
    ) -> None:
        undefined = self._files.undefined(member.library)
        # The executable is a suspect as well, lest a library be blamed for Python's own symbols.
        suspects = [*((each, each.loaded) for each in needs), (None, self._scope[0])]
        supplies = [
            (request, likeness(each.name for each in self._supplied(loaded.library, undefined)))
            for request, loaded in suspects
            if loaded
        ]
        itself = Request(member.path, member, loaded=member, found=member.copy)
        for reference in missing:
            scores = [(score(reference.name), request) for request, score in supplies]
            best, request = max(scores, key=lambda pair: pair[0])
            if not best:
                named = (each for each in needs if named_after(each.name, reference.name))
                request = next(named, None)
            _charge(request or itself, [reference])
        if itself.lacks_symbols:
            self._mapper.requests.append(itself)

    def _request(self, member: Loaded, name: str) -> Request | None:
        requests = self._mapper.requests
        return next((each for each in requests if each.by is member and each.name == name), None)


def _charge(request: Request, references: Iterable[Reference]) -> None:
    request.lacks_symbols += (os.fsdecode(reference.name) for reference in references)
