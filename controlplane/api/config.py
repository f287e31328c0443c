"""Providers, routes, suites and chains as resources, and the config as a whole."""

from types import GenericAlias
from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from pydantic import BaseModel, create_model
from rest_framework import serializers
from rest_framework.pagination import LimitOffsetPagination
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.accounts import ADMINS, EVERYONE, OPERATORS, VIEWERS
from controlplane.api.access import Endpoint
from controlplane.config import applying
from controlplane.config.document import MODELS, Document
from routes.models import Configured
from routes.pulse import decision
from routes.validation import Flag, Invalid, Spec

READERS = {"chain": EVERYONE}
EDITORS = {"provider": ADMINS}


class Pages(LimitOffsetPagination):
    default_limit = max_limit = 1_000

    def get_offset(self, request: Request) -> int:
        return min(super().get_offset(request), 2**31)


class Paged(BaseModel):
    count: int
    next: str | None
    previous: str | None


def resource(kind: str) -> tuple[type[Endpoint], type[Endpoint]]:
    """The views of the collection and of one member."""
    model, spec = MODELS[kind], MODELS[kind].spec_type
    readers, editors = READERS.get(kind, VIEWERS), EDITORS.get(kind, OPERATORS)
    members: Any = GenericAlias(list, spec)
    page = create_model(f"{kind.title()}Page", __base__=Paged, results=members)

    class Collection(Endpoint):
        roles = {"GET": readers, "POST": editors}

        @extend_schema(
            operation_id=f"{kind}s_list",
            parameters=[OpenApiParameter("limit", int), OpenApiParameter("offset", int)],
            responses=page,
        )
        def get(self, request: Request) -> Response:
            pages = Pages()
            rows = pages.paginate_queryset(model.current(), request) or []
            return pages.get_paginated_response([_document(row) for row in rows])

        @extend_schema(request=spec, responses={201: spec})
        def post(self, request: Request) -> Response:
            return _shown(applying.save(kind, request.data, actor=self.actor), 201)

    class Member(Endpoint):
        """Send the ETag back in `If-Match` to be sure of not overwriting someone else's edit."""

        roles = {"GET": readers, "PUT": editors, "PATCH": editors, "DELETE": editors}

        @extend_schema(responses=spec)
        def get(self, request: Request, name: str) -> Response:
            return _shown(applying.find(kind, name))

        @extend_schema(request=spec, responses=spec)
        def put(self, request: Request, name: str) -> Response:
            return self.replace(name, {"name": name})

        @extend_schema(request=dict[str, Any], responses=spec)
        def patch(self, request: Request, name: str) -> Response:
            with decision():
                return self.replace(name, applying.find(kind, name).spec.dump())

        @extend_schema(responses={204: None})
        def delete(self, request: Request, name: str) -> Response:
            applying.remove(kind, name, actor=self.actor)
            return Response(status=204)

        def replace(self, name: str, base: dict[str, Any]) -> Response:
            given, revision = self.request.data, _revision(self.request)
            data = base | given if isinstance(given, dict) else given
            return _shown(
                applying.save(kind, data, actor=self.actor, replacing=name, revision=revision)
            )

    return Collection, Member


class ApplyOptions(Spec):
    prune: Flag = False
    dry_run: Flag = False


class Config(Endpoint):
    """The whole config, as `routeproof export` and `routeproof apply` give and take it."""

    roles = {"GET": VIEWERS, "POST": ADMINS}

    @extend_schema(responses=Document)
    def get(self, request: Request) -> Response:
        return Response(applying.export())

    @extend_schema(
        request=Document,
        parameters=[OpenApiParameter("prune", bool), OpenApiParameter("dry_run", bool)],
        responses=inline_serializer("Applied", {"changes": serializers.ListField()}),
    )
    def post(self, request: Request) -> Response:
        options = ApplyOptions.parse(request.query_params.dict())
        changes = applying.apply(
            Document.read(request.data or None), actor=self.actor, **options.model_dump()
        )
        return Response({"changes": [vars(change) for change in changes]})


def _document(row: Configured) -> Any:
    return row.spec.model_dump(mode="json", by_alias=True)


def _shown(row: Configured, status: int = 200) -> Response:
    return Response(_document(row), status, headers={"ETag": f'"{row.revision}"'})


def _revision(request: Request) -> int | None:
    tag = request.headers.get("If-Match", "*").removeprefix("W/").strip('"')
    if tag != "*" and not (tag.isascii() and tag.isdigit() and len(tag) < 10):
        raise Invalid(("If-Match", "Send the ETag as it was given."))
    return None if tag == "*" else int(tag)
