"""History for charts and strips, in a fixed number of queries and a bounded number of points."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import BigIntegerField, Count, Func, Max, Min, QuerySet, Sum
from django.http import HttpRequest
from django.utils import timezone

from evaluations.coverage import PING
from evaluations.history import live_source
from evaluations.models import Probe, Rollup
from routes.specs import ChainSpec

RANGES = {"1h": 1, "6h": 6, "24h": 24, "7d": 7 * 24, "30d": 30 * 24, "90d": 90 * 24}
LINE_POINTS, CHART_POINTS, BARS = 180, 1_000, 24
STRIP = 20


class Epoch(Func):
    """Unix time from the database, which is far cheaper than parsing each timestamp."""

    output_field = BigIntegerField()
    template = "floor(extract(epoch from %(expressions)s))::bigint"

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> Any:
        template = "cast(strftime('%%%%s', %(expressions)s) as integer)"
        return self.as_sql(compiler, connection, template=template)


@dataclass(frozen=True)
class Window:
    name: str
    now: datetime

    @classmethod
    def asked(cls, request: HttpRequest, default: str = "24h") -> "Window":
        name = request.GET.get("range", "")
        return cls(name if name in RANGES else default, timezone.now())

    @property
    def seconds(self) -> int:
        return RANGES[self.name] * 3_600

    @property
    def since(self) -> datetime:
        return self.now - timedelta(seconds=self.seconds)

    @property
    def span(self) -> int:
        return Rollup.HOUR if self.seconds <= 7 * Rollup.DAY else Rollup.DAY

    def is_raw(self, source: str) -> bool:
        """Reports are only ever kept as rollups."""
        return self.seconds <= Rollup.DAY and not source.startswith(live_source(""))

    def rollups(self, routes: Collection[int]) -> QuerySet[Rollup]:
        after = self.since - timedelta(seconds=self.span)
        return Rollup.objects.filter(route_id__in=routes, span=self.span, start__gt=after)

    def probes(self, routes: Collection[int], suite: str) -> QuerySet[Probe]:
        return Probe.objects.filter(route_id__in=routes, suite=suite, at__gte=self.since)

    def step(self, routes: Collection[int], parts: int) -> int:
        """Seconds a part. Probes that began lately get finer parts, in halvings."""
        probes = Probe.objects.filter(route_id__in=routes, at__gte=self.since)
        first = probes.aggregate(first=Min("at"))["first"] or self.since
        halvings = int(math.log2(self.seconds / max(60, (self.now - first).total_seconds())))
        return max(1, (self.seconds >> max(0, halvings)) // parts)


class Point(NamedTuple):
    at: int
    quality: float
    low: float
    high: float


@dataclass
class Bucket:
    start: int
    seconds: int
    reasons: Counter[str] = field(default_factory=Counter)
    typical_ms: float | None = None  # The mean of raw probes, or a rollup's p50.
    slow_ms: float | None = None  # The slowest of raw probes, or a rollup's p95.
    cost_usd: float = 0.0


def source_of(chain: ChainSpec) -> str:
    """Where the chain's history is kept."""
    if chain.kind == "liveness":
        return PING
    return live_source(chain.name) if chain.rank_by == "reports" else chain.suite


def quality_lines(routes: Collection[int], source: str, window: Window) -> dict[int, list[Point]]:
    rows: Any
    if window.is_raw(source):
        points = min(LINE_POINTS, CHART_POINTS // max(1, len(routes)))
        scored = window.probes(routes, source).exclude(quality=None)
        slots = scored.values("route_id", slot=Epoch("at") / window.step(routes, points))
        last = slots.annotate(last=Max("pk")).values("last")
        rows = Probe.objects.filter(pk__in=last).annotate(time=Epoch("at"))
    else:
        rows = window.rollups(routes).filter(source=source).exclude(quality=None)
        rows = rows.annotate(time=Epoch("start") + window.span)  # Its figures are from its end.
    lines: dict[int, list[Point]] = defaultdict(list)
    now = int(window.now.timestamp())
    for route, at, *score in sorted(rows.values_list("route_id", "time", "quality", "low", "high")):
        lines[route].append(Point(min(at, now), *score))
    return lines


def buckets(route: int, source: str, window: Window) -> list[Bucket]:
    if not window.is_raw(source):
        return [
            Bucket(
                int(r.start.timestamp()), r.span, Counter(r.reasons), r.p50_ms, r.p95_ms, r.cost_usd
            )
            for r in window.rollups([route]).filter(source=source).order_by("start")
        ]
    step = window.step([route], BARS)
    groups = window.probes([route], source).values("reason", slot=Epoch("at") / step)
    totals = groups.annotate(
        count=Count("pk"),
        timed=Count("latency_ms"),
        total_ms=Sum("latency_ms"),
        slowest=Max("latency_ms"),
        cost=Sum("cost_usd"),
    )
    found: dict[int, Bucket] = {}
    timed: Counter[int] = Counter()
    for row in totals.order_by("slot"):
        bucket = found.setdefault(slot := row["slot"], Bucket(slot * step, step))
        bucket.reasons[row["reason"]] = row["count"]
        bucket.cost_usd += row["cost"]
        if row["timed"]:
            total = (bucket.typical_ms or 0) * timed[slot] + row["total_ms"]
            timed[slot] += row["timed"]
            bucket.typical_ms = total / timed[slot]
            bucket.slow_ms = max(bucket.slow_ms or 0, row["slowest"])
    return list(found.values())


def recent_reasons(subjects: Collection[tuple[int, str]]) -> dict[tuple[int, str], list[str]]:
    """For each route and suite of one page, the reasons of its last verdicts, oldest first."""
    if not subjects:
        return {}
    # The ORM cannot limit each part of a union on SQLite. The inner limit keeps each part short
    # even where a route has never run the suite.
    part = (
        "SELECT * FROM (SELECT * FROM (SELECT route_id, at, id, reason, "
        f"suite FROM {Probe._meta.db_table} WHERE route_id = %s ORDER BY at DESC LIMIT {8 * STRIP})"
        f" AS latest WHERE suite = %s ORDER BY at DESC LIMIT {STRIP}) AS part"
    )
    union = " UNION ALL ".join([part] * len(subjects))
    reasons: dict[tuple[int, str], list[str]] = defaultdict(list)
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT route_id, suite, reason FROM ({union}) AS parts ORDER BY at, id",
            [value for subject in subjects for value in subject],
        )
        for route, suite, reason in cursor.fetchall():
            reasons[route, suite].append(reason)
    return reasons
