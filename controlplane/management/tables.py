"""Tables for the terminal. Every cell is plain text, whoever wrote it."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

PIPE_WIDTH = 1_000  # Output that a program reads is not wrapped.


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The last column is prose, and the only one that wraps."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in columns:
        table.add_column(name, no_wrap=name != columns[-1], overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else PIPE_WIDTH)
    with console.capture() as captured:
        console.print(Text(printable(title), style="bold"), table, sep="\n")
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), end="\n\n")


def printable(value: object) -> str:
    """A model's reply must not move the cursor or retitle the window."""
    text = "-" if value is None else str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def milliseconds(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f} ms"


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"
