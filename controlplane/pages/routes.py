"""Every route at a glance, and one route in depth."""

from collections import Counter, defaultdict
from typing import Any

from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from controlplane.accounts import VIEWERS
from controlplane.pages import history, route_charts
from controlplane.pages.access import page
from controlplane.pages.forms import paged
from evaluations.books import Books
from evaluations.coverage import PING
from evaluations.history import live_source
from evaluations.inspecting import RouteReport, SuiteReport, route_report
from evaluations.models import LiveRecord
from routeproof_client.chain import decode
from routeproof_client.verdicts import OUTCOME_OF, SCORED
from routes.models import Chain, Event, Route, Served
from routes.specs import BUILT_IN_SUITE

STATES = ("ok", "blocked", "down", "untestable", "unmeasured")
CHAINS_SHOWN = 8
CASE_PROBES = 2_000
CASES_SHOWN, CASES_FOLDED = 10, 100
EVENTS_SHOWN = 10


class Row:
    """A route, with the suite that says most about it."""

    def __init__(self, books: Books, route: Route) -> None:
        self.route, self.report = route, route_report(books, route)
        self.main = _main_suite(self.report)
        self.suite = self.main.suite if self.main else BUILT_IN_SUITE
        self.scored = self.main.score if self.main and self.main.score.samples else None
        self.reasons: list[str] = []

    @property
    def state(self) -> str:
        if self.report.blocked:
            return "blocked"
        if self.main and self.main.service.down:
            return "down"
        if self.main and OUTCOME_OF.get(self.main.trouble) == "inconclusive":
            return "untestable"
        return "ok" if self.scored and self.scored.measured else "unmeasured"


_ORDERS = {
    "best": lambda row: -row.scored.quality if row.scored else 1,
    "worst": lambda row: row.scored.quality if row.scored else 2,
    "slowest": lambda row: -((row.main and row.main.service.p95_ms) or 0),
}


def _main_suite(report: RouteReport) -> SuiteReport | None:
    """The built-in suite is the one that all routes share. Pings say nothing of quality."""
    return max(
        report.suites,
        key=lambda s: (s.suite == BUILT_IN_SUITE, s.suite != PING, s.score.samples),
        default=None,
    )


def _rows(books: Books, routes: list[Route]) -> list[Row]:
    books.load(routes)
    return [Row(books, route) for route in routes]


@page(GET=VIEWERS)
def listing(request: HttpRequest) -> HttpResponse:
    books = Books()
    query, provider = request.GET.get("q", "").strip().lower(), request.GET.get("provider")
    state, order = request.GET.get("state"), _ORDERS.get(request.GET.get("sort", ""))
    routes = [
        route
        for route in books.catalog.routes.values()
        if query in f"{route.name} {route.spec.model}".lower()
        and (not provider or route.spec.provider == provider)
    ]
    if state or order:  # Only then is the evidence needed for more than one page.
        every = [row for row in _rows(books, routes) if not state or row.state == state]
        routes = [row.route for row in (sorted(every, key=order) if order else every)]
    shown = paged(request, routes)
    rows = _rows(books, list(shown))
    reasons = history.recent_reasons([(row.route.pk, row.suite) for row in rows])
    for row in rows:
        row.reasons = reasons[row.route.pk, row.suite]
    context = {"page": shown, "rows": rows, "catalog": books.catalog}
    return render(request, "routes/list.html", context | {"states": STATES, "orders": _ORDERS})


@page(GET=VIEWERS)
def detail(request: HttpRequest, name: str) -> HttpResponse:
    books, window = Books(), history.Window.asked(request)
    route = books.catalog.route(name)
    row, chains = Row(books, route), books.catalog.chains_with(name)
    reporting = LiveRecord.objects.filter(route=route).values_list("chain__name", flat=True)
    sources = [suite.suite for suite in row.report.suites] + sorted(map(live_source, reporting))
    source = asked if (asked := request.GET.get("source", "")) in sources else row.suite
    points = history.quality_lines([route.pk], source, window)[route.pk]
    buckets = history.buckets(route.pk, source, window)
    reasons = sum((bucket.reasons for bucket in buckets), Counter[str]())
    budget = min(filter(None, (chain.spec.latency_budget_ms for chain in chains)), default=None)
    spent = window.rollups([route.pk]).aggregate(usd=Sum("cost_usd", default=0.0))
    events = Event.objects.filter(subject=name, action__startswith="route.").order_by("-at", "-pk")
    context = {
        "row": row,
        "spec": route.spec,
        "provider": books.catalog.provider_of(route).spec,
        "blocks": books.blocks.get(route.pk, []),
        "standing": next((s for s in row.report.suites if s.suite == source), None),
        "window": window,
        "source": source,
        "sources": sources,
        "verdicts": reasons.total(),
        "availability": route_charts.availability(reasons),
        "spent": spent["usd"],
        "charts": route_charts.charts(
            points, buckets, window, raw=window.is_raw(source), budget_ms=budget
        ),
        "capabilities": [
            (capability, state, books.abilities.read(route.pk)[capability].detail)
            for capability, state in row.report.capabilities.items()
        ],
        "chain_count": len(chains),
        "places": _places(name, chains),
        "events": events[:EVENTS_SHOWN],
    }
    return render(request, "routes/detail.html", context | _cases(route, source, window))


def _places(name: str, chains: list[Chain]) -> list[tuple[str, int | None, str]]:
    """Its hop or its skip in each chain, starting with the chains that it leads."""
    served = Served.objects.filter(chain__in=chains).exclude(digest="")
    leaders = sorted(
        served.values_list("first_hop", "pk"), key=lambda row: (row[0] != name, row[1])
    )
    chosen = served.filter(pk__in=[pk for _, pk in leaders[:CHAINS_SHOWN]])
    places = []
    for chain in map(decode, chosen.values_list("document", flat=True)):
        hop = next((place for place, hop in enumerate(chain.hops, 1) if hop.route == name), None)
        skip = next((skip.reason for skip in chain.skipped if skip.route == name), "")
        places.append((chain.chain, hop, skip))
    return sorted(places)


def _cases(route: Route, suite: str, window: history.Window) -> dict[str, Any]:
    probes = window.probes([route.pk], suite).order_by("-at")
    rows = list(probes.values_list("case", "outcome", "reason", "pk")[:CASE_PROBES])
    cases: dict[str, dict[str, Any]] = defaultdict(lambda: {"passes": 0, "scored": 0})
    for case, outcome, reason, pk in rows:
        if outcome in SCORED:
            tally = cases[case]
            tally["scored"] += 1
            tally["passes"] += outcome == "pass"
            if outcome != "pass":
                tally.setdefault("failure", {"outcome": outcome, "reason": reason, "pk": pk})
    for case, tally in cases.items():
        tally |= {"name": case, "share": tally["passes"] / tally["scored"]}
    worst = sorted(cases.values(), key=lambda tally: (tally["share"], tally["name"]))
    return {
        "cases": worst[:CASES_SHOWN],
        "folded": worst[CASES_SHOWN:CASES_FOLDED],
        "case_count": len(worst),
        "case_probes": len(rows) if len(rows) == CASE_PROBES else None,
    }
