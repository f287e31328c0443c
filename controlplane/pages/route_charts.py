"""One route's charts. They share a time axis, and each has a scale of its own."""

from collections import Counter
from collections.abc import Mapping, Sequence

from controlplane.pages.figures import SHARE_AXIS, Figure, figure, rule, time_axis
from controlplane.pages.history import Bucket, Point, Window
from controlplane.pages.tags import ms, words
from routeproof_client.verdicts import OUTCOME_OF

_PATTERNS = ("", "/", ".", "x", "\\", "-", "+", "|")


def charts(
    points: Sequence[Point],
    buckets: Sequence[Bucket],
    window: Window,
    *,
    raw: bool,
    budget_ms: int | None,
) -> dict[str, Figure | None]:
    axis = time_axis(window, [*(p.at for p in points[:1]), *(b.start for b in buckets[:1])])
    now = window.now.timestamp()
    times = [(b.start + min(now, b.start + b.seconds)) / 2 for b in buckets]
    return {
        "quality": _quality(points, axis),
        "latency": _latency(buckets, times, axis, raw, budget_ms),
        "availability": _availability(buckets, times, axis),
        "failures": _failures(buckets, times, axis),
    }


def availability(reasons: Mapping[str, int]) -> float | None:
    """An inconclusive verdict, such as a bad key, says nothing either way."""
    outcomes: Counter[str] = Counter()
    for reason, count in reasons.items():
        outcomes[OUTCOME_OF.get(reason, "inconclusive")] += count
    attempts = outcomes.total() - outcomes["inconclusive"]
    return 1 - outcomes["unavailable"] / attempts if attempts else None


def _series(name: str, x: Sequence[float], y: Sequence[float | None], **line: object) -> Figure:
    known = [(at, round(value, 3)) for at, value in zip(x, y, strict=True) if value is not None]
    return {
        "name": name,
        "x": [at for at, _ in known],
        "y": [value for _, value in known],
        "mode": "lines" if len(known) > 3 else "lines+markers",
        "line": {"color": "accent", "width": 1.8, **line},
    }


def _quality(points: Sequence[Point], axis: Figure) -> Figure | None:
    x = [point.at for point in points]
    high = _series("At most", x, [point.high for point in points], width=0)
    low = _series("At least", x, [point.low for point in points], width=0)
    return figure(
        [
            high | {"mode": "lines"},
            low | {"mode": "lines", "fill": "tonexty", "fillcolor": "accent/0.16"},
            _series("Quality", x, [point.quality for point in points]),
        ],
        axis,
        SHARE_AXIS,
        hovermode="x unified",
        showlegend=False,
    )


def _latency(
    buckets: Sequence[Bucket], x: Sequence[float], axis: Figure, raw: bool, budget_ms: int | None
) -> Figure | None:
    typical, slow = ("Mean", "Slowest") if raw else ("p50", "p95")
    top = max([budget_ms or 1, *(bucket.slow_ms or bucket.typical_ms or 0 for bucket in buckets)])
    return figure(
        [
            _series(typical, x, [bucket.typical_ms for bucket in buckets]),
            _series(slow, x, [b.slow_ms for b in buckets], color="series-1", dash="dot"),
        ],
        axis,
        {"range": [0, top * 1.15], "ticksuffix": " ms", "tickformat": ",.0f"},
        hovermode="x unified",
        shapes=[rule(f"Tightest budget {ms(budget_ms)}", y=budget_ms)] if budget_ms else [],
    )


def _availability(buckets: Sequence[Bucket], x: Sequence[float], axis: Figure) -> Figure | None:
    shares = [availability(bucket.reasons) for bucket in buckets]
    trace = _series("Answered", x, shares, shape="hvh")
    return figure([trace], axis, SHARE_AXIS, hovermode="x unified", showlegend=False)


def _failures(buckets: Sequence[Bucket], x: Sequence[float], axis: Figure) -> Figure | None:
    seen = {reason for bucket in buckets for reason in bucket.reasons}
    failures = [
        r for r, kind in OUTCOME_OF.items() if r in seen and kind not in ("pass", "unjudged")
    ]
    traces = []
    for index, reason in enumerate(failures):
        bars = [(at, b) for at, b in zip(x, buckets, strict=True) if b.reasons[reason]]
        traces.append(
            {
                "type": "bar",
                "name": words(reason),
                "uid": reason,
                "x": [at for at, _ in bars],
                "y": [bucket.reasons[reason] for _, bucket in bars],
                "width": [1_600 * (at - bucket.start) for at, bucket in bars],  # In ms.
                "marker": {
                    "color": OUTCOME_OF[reason],
                    "pattern": {
                        "shape": _PATTERNS[index % len(_PATTERNS)],
                        "fillmode": "overlay",
                        "fgcolor": "panel",
                        "size": 5,
                    },
                },
            }
        )
    most = max((sum(bucket.reasons[r] for r in failures) for bucket in buckets), default=0)
    whole = {"dtick": 1} if most < 6 else {}
    return figure(traces, axis, whole, barmode="stack", hovermode="x unified")
