"""The builds to choose from: the catalog's, and what an install has learnt since."""

import msgspec
from msgspec.structs import replace

from gpuready._catalog.load import builds
from gpuready._catalog.schema import CatalogBuild
from gpuready._compat.constraints import Obstacle


class Supply(msgspec.Struct, frozen=True):
    """`newer` holds releases that the index has and the catalog does not, by framework.

    `only` stands in for the catalog, where a framework is held to some of its builds.
    """

    newer: dict[str, tuple[CatalogBuild, ...]] = {}
    lost: dict[tuple[str | None, str], Obstacle] = {}
    only: dict[str, tuple[CatalogBuild, ...]] = {}

    def builds(self, framework: str) -> tuple[CatalogBuild, ...]:
        return self.only.get(framework) or builds(framework) + self.newer.get(framework, ())

    def why_lost(self, build: CatalogBuild) -> Obstacle | None:
        return self.lost.get((build.vendor_url, build.requirement))

    def without(self, build: CatalogBuild, why: Obstacle) -> "Supply":
        return replace(self, lost={**self.lost, (build.vendor_url, build.requirement): why})


CATALOG = Supply()
