"""What a benchmark reports, and how that is printed."""

import math
import os
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Figure:
    """It has at most one target: `under`, `at_least`, or `times` the peer's value."""

    work: str
    case: str
    value: float
    unit: str
    under: float | None = None
    at_least: float | None = None
    times: float | None = None
    peer: tuple[str, float] | None = None

    def judged(self) -> tuple[str, str]:
        if self.under is not None:
            target, met = f"under {self.under:,g} {self.unit}", self.value < self.under
        elif self.at_least is not None:
            target, met = f"{self.at_least:,g} {self.unit}", self.value >= self.at_least
        elif self.times is not None and self.peer:
            target, met = f"{self.times:g}×", self.value >= self.times * self.peer[1]
        else:
            return "", ""
        return target, "met" if met else "**missed**"

    def cells(self) -> list[str]:
        peer = ratio = ""
        if self.peer:
            peer = f"{self.peer[0]}: {number(self.peer[1])}"
            ratio = f"{number(self.value / self.peer[1])}×" if self.peer[1] else ""
        value = f"{number(self.value)} {self.unit}"
        return [self.work, self.case, value, peer, ratio, *self.judged()]


@dataclass(frozen=True)
class Detail:
    """A table or note that goes below the figures."""

    title: str
    text: str


Result = Figure | Detail


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def percentile(values: Iterable[float], share: float) -> float:
    """By nearest rank, so a short run gives its worst case."""
    ordered = sorted(values)
    return ordered[math.ceil(share * len(ordered)) - 1]


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def grid(corner: str, columns: dict[str, dict[str, str]]) -> str:
    """Each column maps a row's name to its cell."""
    names = dict.fromkeys(name for cells in columns.values() for name in cells)
    rows = ([f"`{name}`", *(cells.get(name, "") for cells in columns.values())] for name in names)
    return table([corner, *columns], rows)


def report(results: Sequence[Result]) -> str:
    head = ["Work", "Case", "Routeproof", "Peer or baseline", "Ratio", "Target", "Result"]
    figures = table(head, (r.cells() for r in results if isinstance(r, Figure)))
    details = (f"### {r.title}\n\n{r.text}" for r in results if isinstance(r, Detail))
    return "\n\n".join([figures, *details])


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}, "
        f"Python {platform.python_version()}; load average {os.getloadavg()[0]:.1f} at the start. "
        "Servers, databases and load share those cores, on loopback. "
        "Providers and data are simulated."
    )
