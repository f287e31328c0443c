"""Hourly and daily rollups, which keep the charts and the spend after raw probes have expired."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from evaluations.models import Rollup
from routes.standing import Score

_KEY = ["route", "span", "source", "start"]
_FIGURES = [f.name for f in Rollup._meta.concrete_fields if f.name not in ("id", *_KEY)]


class Entry(Struct, frozen=True, kw_only=True):
    route_id: int
    source: str
    at: float
    reasons: Mapping[str, int]
    score: Score | None = None
    latency: tuple[int | None, int | None] = (None, None)
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0


def live_source(chain: str) -> str:
    return f"live:{chain}"


def add(entries: Sequence[Entry]) -> None:
    """Call inside `decision`, with entries in the order of their verdicts."""
    for span in (Rollup.HOUR, Rollup.DAY) if entries else ():
        keys = [
            (e.route_id, e.source, datetime.fromtimestamp(e.at // span * span, UTC))
            for e in entries
        ]
        routes, sources, starts = map(set, zip(*keys, strict=True))
        stored = Rollup.objects.filter(
            span=span, route_id__in=routes, source__in=sources, start__in=starts
        )
        rows = {(row.route_id, row.source, row.start): row for row in stored}
        for key, entry in zip(keys, entries, strict=True):
            if key not in rows:
                rows[key] = Rollup(route_id=key[0], span=span, source=key[1], start=key[2])
            _fold(rows[key], entry)
        Rollup.objects.bulk_create(
            [_unnumbered(rows[key]) for key in set(keys)],
            update_conflicts=True,
            unique_fields=_KEY,
            update_fields=_FIGURES,
        )


def _unnumbered(row: Rollup) -> Rollup:
    """Old and new rows then go in one statement."""
    row.pk = None
    return row


def _fold(row: Rollup, entry: Entry) -> None:
    row.reasons = dict(Counter(row.reasons) + Counter(entry.reasons))
    row.count += sum(entry.reasons.values())
    if entry.score:
        row.quality, row.low, row.high = entry.score.quality, entry.score.low, entry.score.high
    if entry.latency[0] is not None:
        row.p50_ms, row.p95_ms = entry.latency
    row.input_tokens += entry.input_tokens
    row.output_tokens += entry.output_tokens
    row.cost_usd += entry.cost_usd
