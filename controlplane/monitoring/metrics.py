"""Prometheus metrics. They come from the database, so every web process gives the same answer."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, get_args

from django.db.models import Count
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from controlplane import attention
from controlplane.api.backlog import uncounted
from controlplane.models import Delivery, Gateway
from evaluations import health
from evaluations.books import Books
from evaluations.estimate import own_score
from evaluations.models import Job, Rollup
from routeproof_client.chain import Status, decode
from routeproof_client.verdicts import OUTCOME_OF
from routes.models import Served

Samples = Iterable[tuple[Any, ...]]  # Each has the labels' values, then the value or None.


def render() -> bytes:
    return generate_latest(_Metrics())


class _Metrics(Collector):
    def collect(self) -> Iterator[Metric]:
        books = Books()
        for part in (_chains, _routes, _verdicts, _upkeep):
            yield from part(books)


def _chains(books: Books) -> Iterator[Metric]:
    rows = Served.objects.exclude(digest="").values_list("document", "quality")
    served = [(decode(document), quality) for document, quality in rows]
    chains = [chain for chain, _ in served]
    yield _gauge(
        "chain_status{chain,status}",
        "1 for the chain's present status.",
        ((c.chain, status, c.status == status) for c in chains for status in get_args(Status)),
    )
    yield _gauge(
        "chain_version{chain}", "The version served.", ((c.chain, c.version) for c in chains)
    )
    yield _gauge("chain_hops{chain}", "Routes served.", ((c.chain, len(c.hops)) for c in chains))
    yield _gauge(
        "chain_quality{chain}",
        "The first hop's quality from 0 to 1, once it is measured.",
        ((chain.chain, quality) for chain, quality in served),
    )


def _routes(books: Books) -> Iterator[Metric]:
    tracks = [(r.name, suite, books.tracks.read(r.pk, suite)) for r, suite in books.subjects()]
    scores = [(name, suite, own_score(track.evidence, books.now)) for name, suite, track in tracks]
    p95s = [(name, suite, health.latency(track.health, None)[1]) for name, suite, track in tracks]
    yield _gauge(
        "route_blocked{route}",
        "1 while any block holds.",
        ((name, route.pk in books.blocks) for name, route in books.catalog.routes.items()),
    )
    yield _gauge(
        "route_down{route,suite}",
        "1 while its probes do not get through.",
        ((name, suite, track.health.down) for name, suite, track in tracks),
    )
    yield _gauge(
        "route_quality{route,suite}",
        "Its own score from 0 to 1, once it is measured.",
        ((name, suite, score.quality) for name, suite, score in scores if score.measured),
    )
    yield _gauge(
        "route_latency_p95_seconds{route,suite}",
        "For one model turn of a probe.",
        ((name, suite, ms / 1000) for name, suite, ms in p95s if ms is not None),
    )


def _verdicts(books: Books) -> Iterator[Metric]:
    midnight = books.moment.replace(hour=0, minute=0, second=0, microsecond=0)
    today = Rollup.objects.filter(span=Rollup.DAY, start=midnight)
    probes: Counter[tuple[str, str]] = Counter()
    attempts: Counter[tuple[str, str]] = Counter()
    for route, source, reasons in today.values_list("route__name", "source", "reasons"):
        kind, _, chain = source.partition(":")
        counts, name = (attempts, chain) if kind == "live" and chain else (probes, route)
        for reason, count in reasons.items():
            counts[name, OUTCOME_OF[reason]] += count
    for name, what, counts in (
        ("probes_total{route,outcome}", "Probes", probes),
        ("reported_attempts_total{chain,outcome}", "Gateways' attempts", attempts),
    ):
        samples = ((*labels, count) for labels, count in counts.items())
        yield _family(CounterMetricFamily, name, f"{what} since midnight UTC.", samples)


def _upkeep(books: Books) -> Iterator[Metric]:
    problems = Counter((p.kind, p.subject, p.severity) for p in attention.problems(books))
    yield _gauge(
        "problem{kind,subject,severity}",
        "1 for each entry under Needs attention.",
        ((*labels, 1) for labels in problems),
    )
    yield _gauge(
        "probe_jobs{state}",
        "Probes that have not been counted yet.",
        Job.objects.values_list("state").annotate(count=Count("pk")),
    )
    polling = Gateway.objects.filter(last_poll_at__gt=books.moment - attention.BEHIND_AFTER)
    schedule, failing = books.schedule, Delivery.objects.exclude(due_at=None).exclude(attempts=0)
    for name, text, value in (
        ("last_probe_timestamp_seconds", "When a probe came back.", _unix(schedule.probed_at)),
        ("last_tick_timestamp_seconds", "When the scheduler ran.", _unix(schedule.ticked_at)),
        ("spent_today_usd", "On probes, since midnight UTC.", books.ledger.spent_usd),
        ("daily_cap_usd", "The cap on that.", books.catalog.probing.daily_usd),
        ("uncounted_report_batches", "Stored, and not yet counted.", uncounted()[0]),
        ("failing_alert_channels", "With an alert to retry.", failing.count()),
        ("gateways", "Seen in the last 3 minutes.", polling.values("name").distinct().count()),
    ):
        yield _gauge(name, text, [(value,)])


def _gauge(name: str, text: str, samples: Samples) -> Metric:
    return _family(GaugeMetricFamily, name, text, samples)


def _family(
    kind: type[GaugeMetricFamily | CounterMetricFamily], signature: str, text: str, samples: Samples
) -> Metric:
    name, _, labels = signature.rstrip("}").partition("{")
    family = kind(f"routeproof_{name}", text, labels=labels.split(",") if labels else [])
    for *values, value in samples:
        if value is not None:
            family.add_metric(values, float(value))
    return family


def _unix(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None
