"""A chain's charts: quality over time, and quality against latency."""

import math
from collections.abc import Sequence
from datetime import datetime

from controlplane.pages import history
from controlplane.pages.figures import (
    COLOURS,
    DASHES,
    SHARE_AXIS,
    Figure,
    figure,
    label,
    rule,
    time_axis,
)
from controlplane.pages.tags import ms, percent, words
from evaluations.books import Books
from routes.explaining import Explanation
from routes.models import Block, Event
from routes.specs import ChainSpec

MARKS = 60  # Of each kind, the latest.
LABELLED = 12  # Past this many, names on a scatter only hide each other.
_LEADER_ROW, _BLOCK_ROW = 1.07, 1.13  # Above the lines, and apart: one often causes the other.

Mark = tuple[datetime, str]


def quality_over_time(
    books: Books, chain: ChainSpec, names: Sequence[str], window: history.Window
) -> Figure | None:
    blocks, leaders = _blocks(books, chain, window), _leader_changes(chain, window)
    fallen = [name for name in dict.fromkeys(name for name, _ in blocks) if name not in names][:3]
    names = [*names[: COLOURS - len(fallen)], *fallen, *names[COLOURS - len(fallen) :]]
    ids = {name: books.catalog.routes[name].pk for name in names}
    lines = history.quality_lines(ids.values(), history.source_of(chain), window)
    drawn = [name for name in names if ids[name] in lines]
    if not drawn:
        return None
    # By name, so that a route keeps its colour when the order changes.
    styles = {name: index for index, name in enumerate(sorted(drawn[:COLOURS]))}
    traces = [_line(name, lines[ids[name]], styles.get(name)) for name in drawn]
    traces.sort(key=lambda trace: trace["showlegend"])
    traces += [
        _marks("New first hop", leaders, "diamond", "muted", _LEADER_ROW),
        _marks("Block", [mark for _, mark in blocks], "x", "breach", _BLOCK_ROW),
    ]
    return figure(
        traces,
        time_axis(window, (min(trace["x"]) for trace in traces if trace["x"])),
        SHARE_AXIS | {"range": [-0.04, _BLOCK_ROW + 0.04]},
        shapes=[rule("", x=at.timestamp()) for _, (at, _) in blocks[:10]],
    )


def _line(name: str, points: list[history.Point], style: int | None) -> Figure:
    line = {"color": "unavailable/0.35", "width": 1}
    if style is not None:
        line = {"color": f"series-{style}", "width": 1.8, "dash": DASHES[style % len(DASHES)]}
    return {
        "name": label(_short(name)),
        "meta": label(name),
        "uid": name.encode().hex(),  # What the legend hid stays hidden through a refresh.
        "x": [point.at for point in points],
        "y": [round(point.quality, 3) for point in points],
        "mode": "lines" if len(points) > 3 else "lines+markers",
        "line": line,
        "showlegend": style is not None,
        "hovertemplate": "%{meta}: %{y:.1%}<br>%{x}<extra></extra>",
    }


def _short(name: str) -> str:
    """Long names tend to differ at their ends, so the middle goes."""
    return name if len(name) <= 26 else f"{name[:13]}…{name[-12:]}"


def _blocks(books: Books, chain: ChainSpec, window: history.Window) -> list[tuple[str, Mark]]:
    members = {member.route.pk: member.route.name for member in books.coverage.members[chain.name]}
    blocks = Block.objects.filter(route_id__in=members, at__gte=window.since).defer("evidence")
    return [
        (name := members[block.route_id], (block.at, f"{name} was blocked: {block.reason}"))
        for block in blocks.order_by("-at")[:MARKS]
        if block.covers(chain)
    ]


def _leader_changes(chain: ChainSpec, window: history.Window) -> list[Mark]:
    events = Event.objects.filter(
        subject=chain.name, action="chain.leader_changed", at__gte=window.since
    )
    return [
        (at, f"The first hop became {(after or {}).get('first_hop') or 'none'}. {reason}")
        for at, after, reason in events.order_by("-at").values_list("at", "after", "reason")[:MARKS]
    ]


def _marks(name: str, marks: list[Mark], symbol: str, colour: str, row: float) -> Figure:
    return {
        "name": name,
        "uid": symbol,
        "x": [at.timestamp() for at, _ in marks],
        "y": [row] * len(marks),
        "mode": "markers",
        "marker": {"symbol": symbol, "color": colour, "size": 9},
        "hovertext": [label(text) for _, text in marks],
        "hoverinfo": "x+text",
    }


def quality_against_latency(rows: Sequence[Explanation], budget_ms: int | None) -> Figure | None:
    timed = [row for row in rows if row.p50_ms is not None and row.samples]
    if not timed:
        return None
    latencies = [*map(_latency, timed), *filter(None, [budget_ms])]
    low, high = math.log10(min(latencies)) - 0.3, math.log10(max(latencies)) + 0.3
    sides = _label_sides(timed, high - low) if len(timed) <= LABELLED else {}
    skipped = [row for row in timed if row.skipped not in (None, "blocked")]
    blocked = [row for row in timed if row.skipped == "blocked"]
    shapes = [rule(f"Budget {ms(budget_ms)}", x=budget_ms)] if budget_ms else []
    if best := max((r.quality for r in rows if r.measured and r.skipped != "blocked"), default=0):
        shapes.append(_too_weak(best / 2))
    steps = (1, 3) if high - low > 1.5 else (1, 2, 5)
    ticks = [step * 10**power for power in range(7) for step in steps]
    return figure(
        [
            _dots("Served", [row for row in timed if not row.skipped], "circle", "accent", sides),
            _dots("Skipped", skipped, "diamond-open", "unavailable", sides),
            _dots("Blocked", blocked, "x", "breach", sides),
        ],
        {
            "type": "log",
            "range": [low, high],
            "tickvals": ticks,
            "ticktext": [f"{t} ms" if t < 1000 else f"{t // 1000} s" for t in ticks],
        },
        SHARE_AXIS | {"range": [-0.04, 1.14]},
        shapes=shapes,
    )


def _latency(row: Explanation) -> int:
    return max(1, row.p95_ms or row.p50_ms or 0)


def _label_sides(rows: Sequence[Explanation], decades: float) -> dict[str, str]:
    """Each name takes the first side of its dot that is free. Sizes are shares of the chart."""
    dots = {row.route: (math.log10(_latency(row)) / decades, row.quality) for row in rows}
    taken = [(x, y, 0.015) for x, y in dots.values()]  # Centres, and half of each width.
    sides = {}
    for name, (x, y) in dots.items():
        half = 0.009 * len(_short(name))
        for side, at in {
            "top center": (x, y + 0.07),
            "bottom center": (x, y - 0.07),
            "middle left": (x - half - 0.02, y),
            "middle right": (x + half + 0.02, y),
        }.items():
            if all(abs(at[0] - a) > half + wide or abs(at[1] - b) > 0.055 for a, b, wide in taken):
                sides[name] = side
                taken.append((*at, half))
                break
    return sides


def _dots(
    name: str, rows: Sequence[Explanation], symbol: str, colour: str, sides: dict[str, str]
) -> Figure:
    return {
        "name": name,
        "uid": name,
        "x": [_latency(row) for row in rows],
        "y": [row.quality for row in rows],
        "mode": "markers+text",
        "marker": {
            "symbol": symbol,
            "color": colour if sides else f"{colour}/0.7",
            "size": 10 if sides else 7,
        },
        "text": [label(_short(row.route)) if sides.get(row.route) else "" for row in rows],
        "textposition": [sides.get(row.route) or "top center" for row in rows],
        "textfont": {"color": "text"},
        "cliponaxis": False,
        "hovertext": [
            f"{label(row.route)}<br>{percent(row.quality)} at {ms(_latency(row))}<br>"
            + (words(row.skipped) if row.skipped else f"hop {row.position}")
            for row in rows
        ],
        "hoverinfo": "text",
    }


def _too_weak(under: float) -> Figure:
    return {
        "type": "rect",
        "layer": "below",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "yref": "y",
        "y0": 0,
        "y1": under,
        "fillcolor": "breach/0.07",
        "line": {"width": 0},
        "label": {
            "text": "Not served at any speed",
            "textposition": "top left",
            "font": {"size": 11, "color": "muted"},
        },
    }
