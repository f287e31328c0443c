"""What is wrong right now. The overview shows this list, and alerts follow its changes."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Literal

from django.db.models import Count
from msgspec import Struct

from controlplane.models import Gateway
from evaluations import spend
from evaluations.books import Books
from routeproof_client.chain import decode
from routes.explaining import explain_status
from routes.models import Served, Snapshot

STALLED_AFTER = timedelta(minutes=2)
BEHIND_AFTER = timedelta(minutes=3)
GONE_AFTER = timedelta(hours=1)  # A gateway that has been silent this long was retired.
QUALITY_DROP = 0.05  # Below the lower bound that a first hop had within the last day.

Severity = Literal["critical", "warning", "notice"]
_SEVERITIES = ("critical", "warning", "notice")
_FIXES = {
    "bad_request": "The provider refuses our request. Check the route's settings.",
    "unknown_model": "The provider does not know this model. Check the route's `model`.",
    "unsupported": "The route does not support what its probes ask for.",
    "truncated": "Replies run into the token limit. Raise the route's `max_tokens`.",
    "content_filter": "A content filter stops the probes.",
    "grader_failed": "The route that grades this suite is failing.",
}


class Problem(Struct, frozen=True):
    kind: str
    subject: str  # With `kind`, this identifies the problem for as long as it lasts.
    severity: Severity
    title: str
    detail: str
    path: str  # The page with the evidence.
    since: datetime | None = None


def problems(books: Books) -> list[Problem]:
    """Worst first."""
    served = list(
        Served.objects.exclude(digest="").select_related("chain").defer("document", "orders")
    )
    found = [
        *_prober(books),
        *_chains(served),
        *_blocks(books),
        *_troubles(books),
        *_gateways(books, served),
    ]
    return sorted(found, key=lambda problem: _SEVERITIES.index(problem.severity))


def _prober(books: Books) -> Iterator[Problem]:
    schedule, probing = books.schedule, books.catalog.probing
    silent = books.moment - (schedule.ticked_at or schedule.wake_at) > STALLED_AFTER
    patience = STALLED_AFTER + timedelta(milliseconds=probing.timeout_ms)
    stuck = schedule.waiting_since and books.moment - schedule.waiting_since > patience
    if probing.per_route_per_hour and books.catalog.chains and (silent or stuck):
        detail = "Chains are served on old evidence. Check the worker, beat and Redis."
        yield Problem(
            "stalled", "", "critical", "Probes have stopped", detail, "/", schedule.probed_at
        )
    if schedule.blind_since:
        detail = "The fault may be Routeproof's own network, so no route is blamed and orders hold."
        title = "Most providers are failing together"
        yield Problem("blind", "", "critical", title, detail, "/routes", schedule.blind_since)
    if (forecast := spend.forecast(books.ledger, probing)).reached:
        detail = (
            f"${forecast.spent_today_usd:,.2f} of ${forecast.daily_usd:,.2f} is spent. Scheduled "
            "probes resume at midnight UTC, or when `probing.daily_usd` is raised."
        )
        yield Problem(
            "spend_cap", "", "warning", "The daily spend cap is reached", detail, "/spend"
        )


def _chains(served: list[Served]) -> Iterator[Problem]:
    unwell = Served.objects.filter(pk__in=[row.pk for row in served if row.status != "ok"])
    documents = dict(unwell.exclude(digest="").values_list("pk", "document"))
    for row in served:
        name, path = row.chain.name, f"/chains/{row.chain.name}"
        if row.pk in documents:
            severity: Severity = "critical" if row.status == "empty" else "warning"
            detail = explain_status(decode(documents[row.pk]))
            yield Problem(row.status, name, severity, f"{name} is {row.status}", detail, path)
        if row.quality is not None and row.quality < row.proven - QUALITY_DROP:
            detail = (
                f"Its first hop, {row.first_hop}, scores {row.quality:.0%}. Within the last day "
                f"the chain's first hop scored over {row.proven:.0%}."
            )
            yield Problem(
                "quality_drop", name, "warning", f"Quality dropped in {name}", detail, path
            )


def _blocks(books: Books) -> Iterator[Problem]:
    for route_id, blocks in books.blocks.items():
        if route := books.routes_by_id.get(route_id):
            block = blocks[-1]
            new = block.automatic and books.moment - block.at < timedelta(days=1)
            yield Problem(
                "block",
                route.name,
                "warning" if new else "notice",
                f"{route.name} is blocked",
                block.reason if block.automatic else f"{block.actor}: {block.reason}",
                f"/blocklist#block-{block.pk}",
                block.at,
            )


def _troubles(books: Books) -> Iterator[Problem]:
    found = {}
    for route, suite in books.subjects():
        health, provider = books.tracks.read(route.pk, suite).health, route.spec.provider
        path = f"/routes/{route.name}"
        if health.reason == "auth":
            title = f"The key for {provider} does not work"
            problem = Problem("bad_key", provider, "critical", title, health.detail, path)
        elif health.reason == "quota":
            title = f"{provider} is out of credit or quota"
            problem = Problem("quota", provider, "critical", title, health.detail, path)
        elif health.reason in _FIXES and health.troubles > 1:
            title, detail = (
                f"{route.name} cannot be tested",
                f"{_FIXES[health.reason]} {health.detail}",
            )
            problem = Problem("untestable", route.name, "warning", title, detail, path)
        elif health.down:
            problem = Problem(
                "down", route.name, "notice", f"{route.name} is down", health.detail, path
            )
        else:
            continue
        found[problem.kind, problem.subject] = problem
    yield from found.values()


def _gateways(books: Books, served: list[Served]) -> Iterator[Problem]:
    current = {row.chain.name: row.version for row in served}
    # A gateway is behind if it lacks a version that has been out for a while.
    recent = Snapshot.objects.filter(at__gt=books.moment - BEHIND_AFTER)
    for name, count in recent.values_list("chain__name").annotate(count=Count("pk")):
        current[name] = current.get(name, 0) - count
    polling = Gateway.objects.filter(last_poll_at__gt=books.moment - GONE_AFTER)
    behind = sorted(
        {
            name
            for name, chain, version in polling.values_list("name", "chain", "version")
            if (version or 0) < current.get(chain, 0)
        }
    )
    if behind:
        title = (
            f"{behind[0]} is behind" if len(behind) == 1 else f"{len(behind)} gateways are behind"
        )
        detail = f"Still on an old version of a chain: {', '.join(behind[:5])}."
        yield Problem("gateway_behind", "", "warning", title, detail, "/gateways")
