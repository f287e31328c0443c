"""A chain: its order and why, what a request would get, its versions, and how to follow it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import msgspec
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from controlplane.accounts import VIEWERS
from controlplane.api.insight import ComparisonOptions
from controlplane.pages import chain_charts, history
from controlplane.pages.access import page
from controlplane.pages.forms import filled, paged, show_form
from evaluations import inspecting
from evaluations.books import Books
from routeproof_client.chain import decode
from routeproof_client.choice import choose
from routes.catalog import catalog
from routes.explaining import Explanation, explain, explain_status
from routes.models import Chain, Pin, Served, Snapshot
from routes.publishing import describe_changes
from routes.ranking import Ranking
from routes.specs import CAPABILITIES, Capability
from routes.validation import Count, Invalid, Line, Spec

ROUTES_SHOWN = 15
VERSIONS_SHOWN = 12
LEADERS_SHOWN = 5


class Trial(Spec):
    budget_ms: Count | None = None
    context_tokens: Count | None = None
    segment: Line | None = None
    require: list[Capability] = []


def heading(chain: Chain) -> dict[str, Any]:
    """What the top of each of a chain's pages shows."""
    return {
        "spec": chain.spec,
        "served": Served.objects.defer("document", "orders").get(chain=chain),
        "pin": Pin.active().filter(chain=chain).first(),
    }


@page(GET=VIEWERS)
def order(request: HttpRequest, name: str) -> HttpResponse:
    books, window = Books(), history.Window.asked(request)
    ranking = inspecting.ranking_of(books, name)
    explained = explain(ranking, now=books.now)
    table = _table(request, books, ranking, explained)
    context = heading(books.catalog.chain(name)) | table
    if ranking.spec.kind == "quality":
        names = [row.route for row in table["page"]]
        context |= {
            "over_time": chain_charts.quality_over_time(books, ranking.spec, names, window),
            "scatter": chain_charts.quality_against_latency(explained, ranking.chain.budget_ms),
            "segments": _segments(ranking),
        }
    context |= {"chain": ranking.chain, "summary": explain_status(ranking.chain), "window": window}
    return render(request, "chains/order.html", context)


def _table(
    request: HttpRequest, books: Books, ranking: Ranking, explained: Sequence[Explanation]
) -> dict[str, Any]:
    query, show = request.GET.get("q", "").strip().lower(), request.GET.get("show", "")
    matching = [
        row
        for row in explained
        if query in row.route.lower() and (not show or show == (row.skipped or "served"))
    ]
    shown = paged(request, matching, ROUTES_SHOWN)
    members = {member.route.name: member for member in books.coverage.members[ranking.spec.name]}
    on_page = [members[row.route] for row in shown]
    reasons = history.recent_reasons([(member.route.pk, member.suite) for member in on_page])
    states = [row.skipped or "served" for row in explained]
    return {
        "page": shown,
        "states": {state: states.count(state) for state in dict.fromkeys(states)},
        "filterable": len(explained) > 10 or query or show,
        "rows": [
            {
                "standing": row,
                "reasons": reasons[member.route.pk, member.suite],
                "block": books.block_in(ranking.spec, member.route),
            }
            for row, member in zip(shown, on_page, strict=True)
        ],
    }


def _segments(ranking: Ranking) -> dict[str, list[tuple[str, float | None]]]:
    return {
        segment: [
            (name, ranking.candidates[name].standing.score.segments.get(segment))
            for name in names[:LEADERS_SHOWN]
        ]
        for segment, names in ranking.chain.segments.items()
    }


@page(GET=VIEWERS)
def playground(request: HttpRequest, name: str) -> HttpResponse:
    books, error = Books(), None
    ranking = inspecting.ranking_of(books, name)
    typed: dict[str, Any] = filled(request.GET, ["budget_ms", "context_tokens", "segment"])
    typed["require"] = request.GET.getlist("require")
    context = heading(books.catalog.chain(name)) | {
        "typed": typed,
        "capabilities": CAPABILITIES,
        "segments": list(ranking.chain.segments),
    }
    try:
        trial = Trial.parse(typed)
    except Invalid as refusal:
        error = refusal
    else:
        chosen = choose(ranking.chain, **trial.model_dump())
        explained = explain(ranking, now=books.now, chosen=chosen, segment=trial.segment)
        context |= _table(request, books, ranking, explained)
        context |= {"chain": chosen, "summary": explain_status(chosen)}
    return show_form(
        request, "chains/playground.html", context, error, Trial.model_fields.keys() - {"require"}
    )


@page(GET=VIEWERS)
def comparison(request: HttpRequest, name: str) -> HttpResponse:
    books, error = Books(), None
    ranking = inspecting.ranking_of(books, name)
    typed = filled(request.GET, ComparisonOptions.model_fields)
    context = heading(books.catalog.chain(name)) | {"typed": typed, "shown": LEADERS_SHOWN}
    try:
        policies = inspecting.compare(ranking, **ComparisonOptions.parse(typed).model_dump())
    except Invalid as refusal:
        error = refusal
    else:
        skips = {skip.route: skip.reason for skip in ranking.chain.skipped}
        context["policies"] = [
            (policy, [(p, skips.get(p.route)) for p in policy.order[:LEADERS_SHOWN]])
            for policy in policies
        ]
    return show_form(
        request, "chains/comparison.html", context, error, ComparisonOptions.model_fields
    )


@page(GET=VIEWERS)
def versions(request: HttpRequest, name: str) -> HttpResponse:
    chain = catalog().chain(name)
    snapshots = Snapshot.objects.filter(chain=chain).order_by("-version")
    shown = paged(request, snapshots.values_list("version", flat=True), VERSIONS_SHOWN)
    newest = max(shown, default=0)
    rows = _with_changes(list(snapshots.filter(version__lte=newest)[: VERSIONS_SHOWN + 1]))
    context = heading(chain) | {"page": shown, "rows": rows[:VERSIONS_SHOWN]}
    return render(request, "chains/versions.html", context)


@page(GET=VIEWERS)
def version(request: HttpRequest, name: str, number: int) -> HttpResponse:
    chain = catalog().chain(name)
    snapshots = Snapshot.objects.filter(chain=chain).order_by("-version")
    snapshot = get_object_or_404(snapshots, version=number)
    _, changes = _with_changes([snapshot, *snapshots.filter(version__lt=number)[:1]])[0]
    context = {
        "snapshot": snapshot,
        "changes": changes,
        "document": msgspec.json.format(snapshot.document),
    }
    return render(request, "chains/version.html", heading(chain) | context)


def _with_changes(snapshots: list[Snapshot]) -> list[tuple[Snapshot, list[str] | None]]:
    """Newest first. The oldest has nothing to be compared with."""
    documents = [decode(snapshot.document) for snapshot in snapshots]
    # One block moves every later route up a hop, and must not be lost among those.
    changes = [
        sorted(describe_changes(old, new), key=lambda line: line.count(" hop ") == 2)
        for new, old in pairwise(documents)
    ]
    return list(zip(snapshots, [*changes, None], strict=False))


@page(GET=VIEWERS)
def connect(request: HttpRequest, name: str) -> HttpResponse:
    config = catalog()
    chain = config.chain(name)
    providers = (config.provider_of(route) for route in config.members(chain.spec))
    keys = {
        provider.spec.base_url: provider.spec.api_key_env or _variable_for(provider.name)
        for provider in providers
        if provider.spec.api_key_env or provider.sealed_key
    }
    context = {
        "url": settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/"),
        "keys": [(msgspec.json.encode(url).decode(), env) for url, env in keys.items()],
    }
    return render(request, "chains/connect.html", heading(chain) | context)


def _variable_for(provider: str) -> str:
    return "".join(c if c.isalnum() else "_" for c in provider.upper()) + "_API_KEY"
