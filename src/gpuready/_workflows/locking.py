"""From a plan to a lock, planning again around builds that cannot be had or turn out unfit."""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from gpuready._catalog.load import frameworks
from gpuready._catalog.schema import CatalogBuild
from gpuready._compat.constraints import Obstacle
from gpuready._model.errors import GpureadyError
from gpuready._model.finding import Finding, Fix, ordered
from gpuready._model.reporter import Reporter
from gpuready._plan.supply import CATALOG, Supply
from gpuready._resolve.compiler import Compiler
from gpuready._resolve.lock import Lock, require_default_index, resolve
from gpuready._resolve.vendor import VendorError, mirrored, vendor_of
from gpuready._system.installer_errors import without_secrets
from gpuready._system.package_settings import PackageSettings
from gpuready._workflows.plan import Choice, Situation, choose
from gpuready._workflows.scouting import Scout


def compiler_for(
    situation: Situation, choice: Choice, scratch: Path, settings: PackageSettings
) -> Compiler:
    python = choice.python_version, choice.interpreter
    return Compiler(scratch, settings, *python, situation.uv_platform)


class Replanner:
    """Holds the current choice, and what has been learnt that the catalog did not know."""

    def __init__(
        self,
        situation: Situation,
        choice: Choice,
        chooser: Callable[[Situation, Supply], Choice] = choose,
        supply: Supply = CATALOG,
    ) -> None:
        self.situation = situation
        self.choice = choice
        self._chooser = chooser
        self._supply = supply
        self._scout: Scout | None = None
        self._warnings: dict[str, Finding] = {}

    def look_for_newer(self, scratch: Path, settings: PackageSettings) -> None:
        if settings.offline:
            return
        self._scout = Scout(self.situation, self.choice, scratch, settings)
        self._supply = self._scout.widen(self._supply)
        if any(self._supply.newer.values()):
            self._choose_again()

    def lock(self, scratch: Path, settings: PackageSettings, reporter: Reporter) -> Lock | None:
        """None when no build is left that fits."""
        reporter.step("Resolving packages")
        while self.choice.plan.builds:
            choice = self.choice
            compiler = compiler_for(self.situation, choice, scratch, settings)
            try:
                request = self.situation.request
                return resolve(compiler, choice.plan.builds, choice.decision.entries, request)
            except VendorError as error:
                if error.unreachable:
                    require_default_index(compiler)
                self.give_up_on(error)
            except GpureadyError as error:
                everyone = list(choice.decision.entries)
                if error.exit_status != 1 or not self.fall_back(everyone, error.finding):
                    raise
        return None

    def give_up_on(self, error: VendorError) -> None:
        failed = self.choice.decision.entries[error.framework]
        for build in self._supply.builds(error.framework) if error.unreachable else (failed,):
            if build.vendor_url:
                self._supply = self._supply.without(build, _not_fetched(build))
        self._warnings.setdefault(error.framework, _vendor_warning(error, failed))
        self._choose_again()

    def fall_back(self, suspects: list[str], why: Finding) -> bool:
        """Gives up the last of these frameworks' builds that is newer than the catalog, if any."""
        entries, newer = self.choice.decision.entries, self._supply.newer
        untried = [name for name in suspects if entries[name] in newer.get(name, ())]
        if not untried or self._scout is None:
            return False
        build = entries[untried[-1]]
        subject = f"{frameworks()[untried[-1]].title} {build.version}"
        obstacle = Obstacle(why.cause, "was tried, and does not fit", f"{why.summary}.")
        self._supply = self._scout.widen(self._supply.without(build, obstacle))
        self._warnings[build.requirement] = Finding(
            why.cause,
            "warning",
            f"{subject} is newer than the catalog and does not fit, so the plan was made again",
            (f"{why.summary}.", *why.evidence),
        )
        self._choose_again()
        return True

    def _choose_again(self) -> None:
        choice = self._chooser(self.situation, self._supply)
        findings = ordered((*self._warnings.values(), *choice.plan.findings))
        decision = replace(choice.decision, plan=replace(choice.plan, findings=findings))
        self.choice = replace(choice, decision=decision)


def _vendor_warning(error: VendorError, entry: CatalogBuild) -> Finding:
    framework = frameworks()[error.framework]
    vendor = vendor_of(framework)
    variable = vendor.mirror_variable
    place = without_secrets(mirrored(framework, entry.vendor_url or ""))
    state = "is unreachable" if error.unreachable else f"does not offer {entry.requirement}"
    index = f"{framework.title}'s own index"
    if os.environ.get(variable):
        index = f"The mirror of {index}"
        fix = Fix(f"Check {variable}: it stands in for {vendor.root}.")
    else:
        fix = Fix(f"Set {variable} to a mirror of {vendor.root}, if you have one.")
    return Finding(
        "index-unreachable",
        "warning",
        f"{index} {state}, so the plan was made again without it",
        (f"The first choice was {entry.requirement} from {place}.", error.detail),
        fix,
    )


def _not_fetched(build: CatalogBuild) -> Obstacle:
    return Obstacle(
        "index-unreachable",
        "could not be fetched from the vendor's index",
        f"It is published only at {build.vendor_url}.",
        "Try again with that index, or a mirror of it, in reach.",
    )
