"""Is anything wrong? Then each chain, with its first hop."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from controlplane import attention
from controlplane.accounts import VIEWERS
from controlplane.pages.access import page
from controlplane.pages.forms import paged
from controlplane.pages.history import recent_reasons, source_of
from evaluations.books import Books
from evaluations.coverage import PING
from evaluations.models import Probe, Rollup
from routeproof_client.chain import decode
from routes.models import Pin, Served

TREND = timedelta(hours=48)
PROBLEMS_SHOWN, PROBLEMS_FOLDED = 6, 60
CHAINS_SHOWN = 25
_WORST_FIRST = ("empty", "degraded", "ok")


@page(GET=VIEWERS)
def overview(request: HttpRequest) -> HttpResponse:
    books = Books()
    problems = attention.problems(books)
    query = request.GET.get("q", "").strip()
    served = Served.objects.exclude(digest="")
    chains = sorted(
        (_WORST_FIRST.index(status), name, pk)
        for status, name, pk in served.values_list("status", "chain__name", "pk")
        if query.lower() in name.lower() and name in books.catalog.chains
    )
    shown = paged(request, [pk for _, _, pk in chains], CHAINS_SHOWN)
    stored = served.defer("orders").in_bulk(list(shown))
    return render(
        request,
        "overview.html",
        {
            "problems": problems[:PROBLEMS_SHOWN],
            "folded": problems[PROBLEMS_SHOWN:PROBLEMS_FOLDED],
            "more": max(0, len(problems) - PROBLEMS_SHOWN),
            "urgent": sum(problem.severity != "notice" for problem in problems),
            "catalog": books.catalog,
            "first_provider": next(iter(books.catalog.providers), ""),
            "blocked": len(books.blocks.keys() & books.routes_by_id.keys()),
            "ledger": books.ledger,
            "probed_at": Probe.objects.aggregate(last=Max("at"))["last"],
            "page": shown,
            "query": query,
            "rows": _rows(books, [stored[pk] for pk in shown if pk in stored]),
        },
    )


def _rows(books: Books, served: Sequence[Served]) -> list[dict[str, object]]:
    chains = [decode(row.document) for row in served]
    keys, probed = {}, {}
    for chain in chains:
        spec = books.catalog.chains[chain.chain].spec
        if chain.hops and (route := books.catalog.routes.get(chain.hops[0].route)):
            keys[chain.chain] = (route.pk, source_of(spec) if spec.kind == "quality" else "")
            probed[chain.chain] = (route.pk, PING if spec.kind == "liveness" else spec.suite)
    trends = _trends(books, set(keys.values()))
    reasons = recent_reasons(set(probed.values()))
    pinned = set(Pin.active().values_list("chain_id", flat=True))
    return [
        {
            "chain": chain,
            "pinned": row.chain_id in pinned,
            "first": chain.hops[0] if chain.hops else None,
            "quality": row.quality and min(row.quality, 0.99),  # It is stored rounded.
            "reasons": reasons.get(probed.get(chain.chain, (0, "")), []),
            "trend": trends.get(keys.get(chain.chain, (0, ""))),
        }
        for row, chain in zip(served, chains, strict=True)
    ]


def _trends(books: Books, keys: set[tuple[int, str]]) -> dict[tuple[int, str], list[str]]:
    """The points of a line in a box that is 100 by 100, for each route and source."""
    since = books.moment - TREND
    rollups = Rollup.objects.filter(
        route_id__in={route for route, _ in keys},
        source__in={source for _, source in keys},
        span=Rollup.HOUR,
        start__gte=since,
    )
    points: dict[tuple[int, str], list[str]] = defaultdict(list)
    rows = rollups.values_list("route_id", "source", "start", "quality")
    for route, source, start, quality in sorted(row for row in rows if row[3] is not None):
        x, y = 100 * ((start - since) / TREND), 100 * (1 - (quality or 0))
        points[route, source].append(f"{x:.1f},{y:.1f}")
    return points
