"""What every chart shares. A figure is Plotly's JSON, with colours named as in the stylesheet."""

import html
import textwrap
from collections.abc import Iterable
from typing import Any

from controlplane.pages.history import Window

Figure = dict[str, Any]

_QUARTERS = [0, 0.25, 0.5, 0.75, 1]
SHARE_AXIS = {
    "range": [-0.04, 1.04],
    "tickvals": _QUARTERS,
    "ticktext": [f"{share:.0%}" for share in _QUARTERS],
    "hoverformat": ".1%",
}
COLOURS = 8
DASHES = ("solid", "dash", "dot", "dashdot")

_AXIS = {"gridcolor": "line", "linecolor": "line", "zeroline": False, "automargin": True}


def label(text: str) -> str:
    """Plotly reads tags, links included, in any text that it is given."""
    lines = textwrap.wrap(text, 48, max_lines=6, break_on_hyphens=False)
    return "<br>".join(html.escape(line, quote=False) for line in lines)


def figure(data: list[Figure], x: Figure, y: Figure, **layout: Any) -> Figure | None:
    """None where there is nothing to draw."""
    if not (data := [trace for trace in data if trace["x"]]):
        return None
    return {
        "data": data,
        "layout": {
            "xaxis": _AXIS | x,
            "yaxis": _AXIS | {"fixedrange": True, "ticklabelstandoff": 6} | y,
            "margin": {"l": 48, "r": 14, "t": 12, "b": 28},
            "paper_bgcolor": "panel",
            "plot_bgcolor": "panel",
            "font": {"color": "muted", "size": 11},
            "hoverlabel": {
                "bgcolor": "panel",
                "bordercolor": "edge",
                "font": {"color": "text", "size": 12},
                "align": "left",
                "namelength": -1,
            },
            "legend": {
                "orientation": "h",
                "yref": "container",
                "y": 0,
                "yanchor": "bottom",
                "x": 0,
            },
            "showlegend": True,
            "uirevision": "kept",
            **layout,
        },
    }


def time_axis(window: Window, times: Iterable[int]) -> Figure:
    """It starts at the first figure, so that a new route is not a speck at the right edge."""
    now = window.now.timestamp()
    start = min(max(window.since.timestamp(), min(times, default=0)), now - 60)
    margin = (now - start) / 80
    return {"type": "date", "range": [start - margin, now + margin], "showgrid": False}


def rule(text: str, *, x: float | None = None, y: float | None = None) -> Figure:
    """A labelled line across the chart, such as a budget."""
    upright = {"xref": "x", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1}
    level = {"xref": "paper", "x0": 0, "x1": 1, "yref": "y", "y0": y, "y1": y}
    return {
        "type": "line",
        **(level if x is None else upright),
        "line": {"color": "muted", "width": 1, "dash": "dash"},
        "label": {
            "text": label(text),
            "textposition": "start",
            "textangle": 0,
            "xanchor": "left" if x is None else "right",
            "yanchor": "bottom",
            "font": {"size": 11, "color": "muted"},
        },
    }
