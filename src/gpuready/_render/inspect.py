"""What `inspect` found, for people."""

from collections.abc import Sequence
from itertools import groupby

from gpuready._model.catalog import Drivers
from gpuready._model.inspection import Coverage, Inspection, LibraryRow
from gpuready._render.catalog_page import Page

_VENDORS = {"nvidia": "NVIDIA", "amd": "AMD"}
_ACCELERATORS = {"cuda": "CUDA", "rocm": "ROCm"}
# A bar, the same for a legacy code page, its colour, and its meaning.
_REACHES = {
    "native": ("████", "####", "green", "native"),
    "ptx": ("▒▒▒▒", "++++", "cyan", "through PTX"),
    "partly": ("██··", "##..", "yellow", "partly"),
    "none": ("····", "....", "dim", "no"),
}
_SOURCES = {
    "stated": "as it states",
    "kernels": "as its kernels tell",
    "linked": "by the runtime that it links",
}
_LONGEST_INLINE_NOTE = 40
_MOST_LIBRARIES = 8


class Chart(Page):
    def generations(self, rows: Sequence[Coverage]) -> None:
        """Long notes go below, each once."""
        cells = [(row.generation, _target(row), ", ".join(row.examples)) for row in rows]
        widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
        footnotes: dict[str, int] = {}
        for row, line in zip(rows, cells, strict=True):
            bar, plain, colour, meaning = _REACHES[row.reach]
            if row.note and len(row.note) > _LONGEST_INLINE_NOTE and row.reach == "none":
                meaning += f" [{footnotes.setdefault(row.note, len(footnotes) + 1)}]"
            elif row.note:
                meaning += f": {row.note}"
            lead = "".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True))
            bar = bar if self._encoding.startswith("utf") else plain
            self._write(f"  {bar}  {lead}", colour, meaning, "dim" if row.reach == "none" else "")
        for note, number in footnotes.items():
            self._write(f"  [{number}] ", "dim", note, "")


def show_inspection(result: Inspection) -> None:
    page = Chart()
    _summary(page, result)
    for vendor, rows in groupby(result.generations, lambda row: row.vendor):
        page.blank()
        page.heading(f"{_VENDORS[vendor]} GPUs")
        page.generations(list(rows))
    if any(row.reach == "ptx" for row in result.generations):
        page.paragraph("  The driver compiles PTX at first use, which can take minutes.")
    if result.libraries:
        page.blank()
        _libraries(page, result.libraries)
    if result.findings:
        page.blank()
        page.findings(result.findings)


def _summary(page: Page, result: Inspection) -> None:
    names = " and ".join(_ACCELERATORS[name] for name in result.accelerators or ())
    if result.accelerators is None:
        page.marked("warning", f"{result.title}: its GPUs could not be told")
    elif result.generations:
        page.marked("ok", f"{result.title} has {names} kernels")
    elif names:
        page.marked("info", f"{result.title} uses {names}, but holds no kernels of its own")
    elif result.framework:
        page.marked("info", f"{result.title} is CPU-only: it holds no CUDA or ROCm kernels")
    else:
        page.marked("info", f"{result.title} holds no CUDA or ROCm kernels")
        page.detail("It is CPU-only, unless it compiles them as it runs or uses another package's.")
    for name, values in ("Native", result.architectures), ("PTX", result.ptx):
        if values or (result.generations and "cuda" in (result.accelerators or ())):
            page.field(name, " ".join(values) or "none")
    if result.stray:
        page.field("Stray", f"{' '.join(result.stray)} (too few kernels to count as support)")
    several = len({row.cuda for row in result.libraries if row.counted and row.cuda}) > 1
    newest = several and result.cuda_source == "kernels"
    if result.cuda and result.cuda_source:
        source = "the newest among its libraries" if newest else _SOURCES[result.cuda_source]
        page.field("CUDA", f"{result.cuda}, {source}")
    if result.rocm:
        page.field("ROCm", f"{result.rocm}, {_SOURCES['stated']}")
    if result.driver:
        text = f"{_driver(result.driver, result.platform)} or newer"
        if result.ptx_driver and result.ptx_driver != result.driver:
            text += f"; through PTX, {_driver(result.ptx_driver, result.platform)} or newer"
        page.field("Driver", f"{text}, for the libraries of that CUDA" if newest else text)


def _driver(drivers: Drivers, platform: str | None) -> str:
    if platform is None:
        return f"{drivers.linux} ({drivers.windows} on Windows)"
    return drivers.windows if platform.startswith("windows") else drivers.linux


def _target(row: Coverage) -> str:
    return f"sm_{row.target.replace('.', '')}" if row.vendor == "nvidia" else row.target


def _libraries(page: Page, rows: Sequence[LibraryRow]) -> None:
    page.heading("Entries by library")
    for row in rows[:_MOST_LIBRARIES]:
        remarks = [f"CUDA {row.cuda}"] * bool(row.cuda) + ["not counted"] * (not row.counted)
        page.paragraph(f"  {row.path} ({', '.join(remarks)})".removesuffix(" ()"))
        by_count: dict[int, list[str]] = {}
        for name, count in row.entries.items():
            by_count.setdefault(count, []).append(name)
        groups = (f"{n} for {' '.join(by_count[n])}" for n in sorted(by_count, reverse=True))
        page.detail("; ".join(groups), "dim")
    if len(rows) > _MOST_LIBRARIES:
        page.paragraph(f"  and {len(rows) - _MOST_LIBRARIES} more, which --json lists")
