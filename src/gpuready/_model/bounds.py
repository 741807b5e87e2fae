"""Version specifiers, as text. The planner asks the same few questions many times."""

import re
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet


@cache
def admits(specifier: str, version: str) -> bool:
    return not specifier or _parsed(specifier).contains(version, prereleases=True)


@cache
def overlap(first: str, second: str) -> bool:
    """Whether some version meets both."""
    return not (first and second and (_parsed(first) & second).is_unsatisfiable())


def _parsed(specifier: str) -> "SpecifierSet":
    # Slow to import, and the doctor seldom needs it.
    from packaging.specifiers import SpecifierSet

    return SpecifierSet(specifier)


def both(first: str, second: str) -> str:
    return ",".join(dict.fromkeys(filter(None, f"{first},{second}".split(","))))


def exact(specifier: str) -> str | None:
    """The one version that it allows, if it names one."""
    match = re.search(r"==([\d.]*\d)(,|$)", specifier)
    return match.group(1) if match else None


def strictly(pin: str) -> str:
    """`==2.13.0` also admits 2.13.0+cpu, from an extra index or installed already."""
    return pin.replace("==", "===")


def bounds_by_name(requirements: Iterable[str]) -> dict[str, str]:
    """Leaves out those with a marker, which may not apply."""
    bounds: dict[str, str] = {}
    for name, specifier in (name_and_bounds(each) for each in requirements if ";" not in each):
        bounds[name] = both(bounds[name], specifier) if name in bounds else specifier
    return bounds


@cache
def name_and_bounds(requirement: str) -> tuple[str, str]:
    """`nvidia-cudnn-cu12[x]>=9; marker` as its name and `>=9`, for names in canonical form."""
    name, bounds = re.split(r"\[.*\]|(?=[<>=!~ ])|$", requirement.partition(";")[0], maxsplit=1)
    return name, bounds.strip()
