"""Every file that an install would fetch on another machine."""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import msgspec
from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuready._catalog.load import frameworks, system_libraries
from gpuready._catalog.rules import system_libraries_of
from gpuready._compat.markers import PYTHONS
from gpuready._model.errors import GpureadyError
from gpuready._model.finding import Finding, Fix, errors_in
from gpuready._model.versions import minor, numbers
from gpuready._offline.channel import Record, conda_item, solve
from gpuready._offline.client import Client
from gpuready._offline.fetch import Item
from gpuready._offline.itself import own_requirements
from gpuready._offline.manifest import TOOL
from gpuready._offline.wheels import built_item, is_pure, no_wheel, wheel_item
from gpuready._plan.target import python_findings
from gpuready._resolve.compiler import Compiler, Packages
from gpuready._resolve.lock import Lock
from gpuready._system.installer_errors import is_unreachable
from gpuready._workflows.plan import Choice, Situation

_OLDEST_OWN_PYTHON = (3, 10)


class Gathered(msgspec.Struct, frozen=True):
    """`sources` have yet to be built. `tool` is what gpuready itself needs."""

    packages: Packages
    wheels: list[Item]
    sources: Packages
    records: list[Record]
    tool: list[Item]
    findings: tuple[Finding, ...]

    @property
    def items(self) -> list[Item]:
        items = chain(self.wheels, map(conda_item, self.records), self.tool)
        return list({item.path: item for item in items}.values())


def gather(situation: Situation, choice: Choice, lock: Lock, compiler: Compiler) -> Gathered:
    packages: Packages = msgspec.toml.decode(lock.pylock.read_bytes())["packages"]
    found = [wheel_item(package, compiler.folder) for package in packages]
    sources = [package for package, item in zip(packages, found, strict=True) if item is None]
    target, env, findings = choice.decision.target, compiler.settings.env, []
    specs = [] if _has_the_python(situation, choice) else [f"python={choice.plan.python_version}"]
    specs += [spec for build in choice.plan.builds for spec in build.conda_requirements]
    records = solve(specs, target, env) if specs else []
    for providers in _system_packages(choice):
        try:
            records += solve(providers, target, env)
        except GpureadyError as error:
            summary = f"The folder will lack {', '.join(providers)}, which slim systems need"
            findings.append(replace(error.finding, severity="warning", summary=summary))
    tool = _tool(compiler)
    if not tool:
        summary = "The folder will lack gpuready itself: the index lacks wheels that it needs"
        fix = Fix("Install gpuready on that machine in another way.")
        findings.append(Finding("harmless", "warning", summary, fix=fix))
    return Gathered(packages, [*filter(None, found)], sources, records, tool, tuple(findings))


def build_sources(
    sources: Packages, situation: Situation, choice: Choice, compiler: Compiler, client: Client
) -> Iterator[Item]:
    """Compiled code is kept only where it was built on that very system, by that Python."""
    alike = choice.interpreter is not None and situation.uv_platform is None
    python = choice.interpreter if alike else sys.executable
    options = ("--python", str(python), *compiler.settings.index_options)
    for package in sources:
        item = built_item(package, compiler.folder, client, options, compiler.settings.env)
        if not (alike or is_pure(item.name)):
            why = f"Its source builds {item.name} here, which is for another system or Python."
            raise no_wheel(package["name"], why)
        yield item


def specs_of(situation: Situation, choice: Choice, packages: Packages) -> Iterator[str]:
    """The request, held to the chosen releases, and with names in place of addresses."""
    request = situation.request
    for wanted in request.wanted:
        yield f"{wanted.framework}=={choice.decision.entries[wanted.framework].version}"
        yield from wanted.companions
    yield from map(without_address, request.others)
    named = {Requirement(each).name for each in request.others}
    for package in (each for each in packages if each["name"] not in named):
        if directory := package.get("directory"):
            ending = f"/{Path(directory['path']).name}["
            extras = (each.partition(ending)[2] for each in request.addresses if ending in each)
            yield package["name"] + next((f"[{each}" for each in extras), "")
        elif "archive" in package and package["name"] not in _planned(choice):
            yield package["name"]


def without_address(line: str) -> str:
    requirement = Requirement(line)
    requirement.url = None
    return str(requirement)


def _planned(choice: Choice) -> set[str]:
    chosen = (frameworks()[name] for name in choice.decision.entries)
    return {name for each in chosen for name in (*each.distributions, *each.companions)}


def _has_the_python(situation: Situation, choice: Choice) -> bool:
    python, entries = situation.their_python, choice.decision.entries.values()
    return (
        python is not None
        and minor(python.version) == choice.plan.python_version
        and not errors_in(python_findings(python))
        and not any(runtime.with_python for entry in entries for runtime in entry.runtimes)
    )


def _system_packages(choice: Choice) -> Iterator[list[str]]:
    """Nothing tells which of them that machine lacks, so all that a build may want go along."""
    needs = (need for each in frameworks().values() for need in each.system_needs)
    unruled = system_libraries().keys() - {name for need in needs for name in need.libraries}
    for name, entry in choice.decision.entries.items():
        framework = frameworks()[name]
        if known := system_libraries_of(framework, entry, choice.plan.python_version or ""):
            yield sorted({system_libraries()[library] for library in (*known, *unruled)})


def _tool(compiler: Compiler) -> list[Item]:
    """For each Python that gpuready runs on, since any of them may be the one that is there."""
    items: list[Item] = []
    options = (*compiler.settings.index_options, "--no-build")
    for python in (each for each in PYTHONS if numbers(each) >= _OLDEST_OWN_PYTHON):
        # The oldest Python's pip runs on the others.
        requirements = [*own_requirements(), *([] if items else ["pip"])]
        resolver = replace(compiler, python_version=f"{python}.99", interpreter=None)
        packages, complaint = resolver.compile("pylock.tool.toml", requirements, *options)
        if "was not found in" in complaint or is_unreachable(complaint):
            return []  # no other Python would fare better
        items += filter(None, (wheel_item(each, compiler.folder, TOOL) for each in packages))
    return items
