"""The fleet of gateways, spend, and the audit log."""

from collections import Counter
from datetime import timedelta

from django.db.models import Q, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from controlplane.accounts import VIEWERS
from controlplane.attention import GONE_AFTER
from controlplane.models import Gateway
from controlplane.pages.access import page
from controlplane.pages.figures import Figure, figure, rule
from controlplane.pages.forms import filled, newest, paged
from controlplane.pages.history import Window
from controlplane.pages.tags import usd
from evaluations.books import Books
from evaluations.models import Rollup
from evaluations.spend import forecast
from routes.models import Event, Route, Served

GATEWAY_STATES = ("behind", "current", "silent")
EVENT_KINDS = ("route", "chain", "provider", "suite", "probing", "user", "token", "alert")
SPEND_RANGES = ("7d", "30d", "90d")


@page(GET=VIEWERS)
def gateways(request: HttpRequest) -> HttpResponse:
    versions = dict(Served.objects.exclude(digest="").values_list("chain__name", "version"))
    query, heard = request.GET.get("q", "").strip(), timezone.now() - GONE_AFTER
    matching = Gateway.objects.filter(Q(name__icontains=query) | Q(chain__icontains=query))
    polling = set(matching.filter(last_poll_at__gt=heard).values_list("pk", flat=True))
    states = {
        pk: "silent"
        if pk not in polling
        else "behind"
        if (held or 0) < versions.get(chain, 0)
        else "current"
        for pk, chain, held in matching.order_by("name", "chain").values_list(
            "pk", "chain", "version"
        )
    }
    wanted = request.GET.get("state")
    order = [
        pk
        for state in GATEWAY_STATES
        if wanted in (None, "", state)
        for pk in states
        if states[pk] == state
    ]
    shown, counts = paged(request, order), Counter(states.values())
    stored = Gateway.objects.in_bulk(list(shown))
    context = {
        "page": shown,
        "counts": {state: counts[state] for state in GATEWAY_STATES},
        "rows": [
            (stored[pk], states[pk], versions.get(stored[pk].chain)) for pk in shown if pk in stored
        ],
        "any_chain": min(versions, default=None),
    }
    return render(request, "gateways.html", context)


def spend_window(request: HttpRequest) -> Window:
    window = Window.asked(request, "30d")
    return window if window.name in SPEND_RANGES else Window("30d", window.now)


def days_in(window: Window) -> QuerySet[Rollup]:
    return Rollup.objects.filter(span=Rollup.DAY, start__gt=window.since)


@page(GET=VIEWERS)
def spend(request: HttpRequest) -> HttpResponse:
    books, window = Books(), spend_window(request)
    paid = days_in(window).filter(cost_usd__gt=0)
    by_route = list(
        paid.values("route_id")
        .annotate(
            usd=Sum("cost_usd"),
            probes=Sum("count"),
            tokens_in=Sum("input_tokens"),
            tokens_out=Sum("output_tokens"),
        )
        .order_by("-usd", "route_id")
    )
    shown = paged(request, by_route, 25)
    routes = Route.objects.in_bulk([row["route_id"] for row in shown])
    total = sum(row["usd"] for row in by_route)
    context = {
        "forecast": forecast(books.ledger, books.catalog.probing),
        "window": window,
        "spans": SPEND_RANGES,
        "total": total,
        "chart": _daily_spend(paid, window, books.catalog.probing.daily_usd),
        "page": shown,
        "rows": [(routes[row["route_id"]], row, row["usd"] / total) for row in shown],
    }
    return render(request, "spend.html", context)


def _daily_spend(paid: QuerySet[Rollup], window: Window, cap: float) -> Figure | None:
    spent = {
        start.date(): cost for start, cost in paid.values_list("start").annotate(Sum("cost_usd"))
    }
    if not spent:
        return None
    days = [window.now.date() - timedelta(n) for n in reversed(range(window.seconds // Rollup.DAY))]
    most = max(spent.values())
    near = cap < 20 * most  # A cap far above would flatten every bar.
    # The cap's days are UTC's, so they are names here, and not times to be shifted.
    bars = {
        "type": "bar",
        "x": [f"{day:%b} {day.day}" for day in days],
        "y": [round(spent.get(day, 0), 5) for day in days],
        "marker": {"color": "accent/0.8"},
        "hovertemplate": "%{x}: %{y:$,.4f}<extra></extra>",
    }
    return figure(
        [bars],
        {"type": "category", "nticks": 7, "tickangle": 0, "fixedrange": True, "showgrid": False},
        {"tickprefix": "$", "range": [0, 1.15 * max(most, cap if near else 0)]},
        shapes=[rule(f"Daily cap {usd(cap)}", y=cap)] if near else [],
        showlegend=False,
    )


def matching_events(request: HttpRequest) -> QuerySet[Event]:
    lookups = {
        "kind": "action__startswith",
        "subject": "subject",
        "actor": "actor__icontains",
    }
    asked = filled(request.GET, lookups)
    events = Event.objects.filter(**{lookups[name]: value for name, value in asked.items()})
    if query := request.GET.get("q", "").strip():
        events = events.filter(
            Q(subject__icontains=query)
            | Q(reason__icontains=query)
            | Q(action__icontains=query.replace(" ", "_"))
        )
    return events


@page(GET=VIEWERS)
def audit(request: HttpRequest) -> HttpResponse:
    context = newest(request, matching_events(request)) | {"kinds": EVENT_KINDS}
    return render(request, "audit.html", context)
