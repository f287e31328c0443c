"""What gateways call: the chain, its exports, and reports."""

from typing import Any

import msgspec
from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from msgspec import Struct
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane import fleet
from controlplane.accounts import EVERYONE, REPORTERS
from controlplane.api.access import Endpoint
from controlplane.api.bodies import decoded
from controlplane.polls.rendering import MAX_WAIT_S, Answer, Edition, read_query
from evaluations import reporting
from routeproof_client.chain import Chain
from routeproof_client.exports import FORMATS
from routeproof_client.reports import Batch
from routes.catalog import catalog, named
from routes.models import Served

NEEDS = [
    OpenApiParameter("budget_ms", int, description="Skips routes whose p95 is over this."),
    OpenApiParameter("require", str, description="Further capabilities, separated by commas."),
    OpenApiParameter("context_tokens", int, description="Skips routes that cannot hold this."),
    OpenApiParameter("segment", str, description="Ranks on the evidence with this tag."),
]
WAIT = OpenApiParameter(
    "wait", float, description=f"Seconds, up to {MAX_WAIT_S}, to hold a poll whose ETag matches."
)


class Receipt(Struct):
    requests: int
    duplicate: bool


class Current(Endpoint):
    """The ranked chain. Send its ETag back in `If-None-Match`."""

    roles = {"GET": EVERYONE}

    @extend_schema(parameters=[*NEEDS, WAIT], responses={200: Chain, 304: None})
    def get(self, request: Request, name: str) -> HttpResponse:
        # The poll layer answers nearly all of these. It passes on refusals, and any token or
        # chain that is so new that it has not loaded it yet.
        query, _ = read_query(request.META["QUERY_STRING"])
        return _respond(request, _edition(name).answer(query))


class Export(Endpoint):
    """The chain in a gateway's own format, with what that format loses."""

    roles = {"GET": EVERYONE}

    @extend_schema(
        parameters=[*NEEDS, OpenApiParameter("gateway", str, "path", enum=list(FORMATS))],
        responses={200: dict[str, Any], 304: None},
    )
    def get(self, request: Request, name: str, gateway: str) -> HttpResponse:
        query, _ = read_query(request.META["QUERY_STRING"])
        document = named("format", gateway, FORMATS)(_edition(name).chosen(query))
        return _respond(request, Answer(msgspec.json.encode(document)))


class Reports(Endpoint):
    """A batch of live attempts. It is on disk once this answers, and a repeat counts once."""

    roles = {"POST": REPORTERS}

    @extend_schema(request=Batch, responses={202: Receipt})
    def post(self, request: Request) -> Response:
        batch = decoded(reporting.decode_batch, request.body)
        if new := reporting.accept(batch):
            fleet.note_unapplied(batch)
        return Response(msgspec.to_builtins(Receipt(len(batch.requests), not new)), 202)


def _edition(name: str) -> Edition:
    served = Served.objects.get(chain=catalog().chain(name))
    return Edition(served.version, served.digest, served.document)


def _respond(request: Request, answer: Answer) -> HttpResponse:
    headers = {name.decode(): value.decode() for name, value in answer.headers}
    if answer.is_held(request.headers.get("If-None-Match", "").encode()):
        return HttpResponse(status=304, headers=headers)
    return HttpResponse(answer.body, headers=headers)
