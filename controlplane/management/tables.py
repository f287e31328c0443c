"""Tables for the terminal. Every cell is plain text, whoever wrote it."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

NARROWEST_PROSE = 30


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The last column is prose, which wraps in a terminal. Rich takes seconds on 3,000 rows."""
    cells = [list(columns), *([printable(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)][:-1]
    indent, terminal = " " * sum(widths), sys.stdout.isatty()
    room = max(NARROWEST_PROSE, shutil.get_terminal_size().columns - len(indent))
    lines = [
        "".join(map(str.ljust, row, widths))
        + (f"\n{indent}".join(textwrap.wrap(row[-1], room)) if terminal else row[-1])
        for row in cells
    ]
    heading = f"\x1b[1m{printable(title)}\x1b[0m" if terminal else printable(title)
    print(heading, "\n".join(lines), sep="\n", end="\n\n")


def printable(value: object) -> str:
    """A model's reply must not move the cursor or retitle the window."""
    text = "-" if value is None else str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def milliseconds(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f} ms"


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"
