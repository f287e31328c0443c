"""Why things stand as they do: explanations, the comparison, spend, and what needs attention."""

from typing import Any

import msgspec
from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from msgspec import Struct
from rest_framework.request import Request

from controlplane import attention
from controlplane.accounts import VIEWERS
from controlplane.api.access import Endpoint
from evaluations import inspecting, spend
from evaluations.books import Books
from routes import comparison
from routes.validation import Amount, Share, Spec


class Comparison(Struct):
    chain: str
    policies: list[comparison.Ranking]


class Attention(Struct):
    problems: list[attention.Problem]


class ComparisonOptions(Spec):
    alpha: Share = comparison.ALPHA
    reference_ms: Amount | None = None


class Insight(Endpoint):
    roles = {"GET": VIEWERS}


class ChainRanking(Insight):
    """Each route's place or skip, with the figures and a sentence that say why."""

    @extend_schema(responses=inspecting.ChainReport)
    def get(self, request: Request, name: str) -> HttpResponse:
        return _json(inspecting.chain_reports(Books(), [name])[0])


class ChainComparison(Insight):
    """What latency-based rules would serve on today's evidence. Those orders are never served."""

    @extend_schema(
        parameters=[OpenApiParameter("alpha", float), OpenApiParameter("reference_ms", float)],
        responses=Comparison,
    )
    def get(self, request: Request, name: str) -> HttpResponse:
        options = ComparisonOptions.parse(request.query_params.dict())
        ranking = inspecting.ranking_of(Books(), name)
        return _json(Comparison(name, inspecting.compare(ranking, **options.model_dump())))


class RouteStatus(Insight):
    """A route's own evidence on each suite, and its declared and verified capabilities."""

    @extend_schema(responses=inspecting.RouteReport)
    def get(self, request: Request, name: str) -> HttpResponse:
        books = Books()
        return _json(inspecting.route_report(books, books.catalog.route(name)))


class Spend(Insight):
    """Today's spend, the projected cost, and the probe rate that the cap allows."""

    @extend_schema(responses=spend.Forecast)
    def get(self, request: Request) -> HttpResponse:
        books = Books()
        return _json(spend.forecast(books.ledger, books.catalog.probing))


class Problems(Insight):
    """What needs attention, worst first."""

    @extend_schema(responses=Attention)
    def get(self, request: Request) -> HttpResponse:
        return _json(Attention(attention.problems(Books())))


def _json(value: Any) -> HttpResponse:
    return HttpResponse(msgspec.json.encode(value), content_type="application/json")
