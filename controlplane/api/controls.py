"""Incident controls: block, unblock, pin, and test by hand."""

from datetime import datetime
from typing import Self

import msgspec
from drf_spectacular.utils import extend_schema
from pydantic import Field, model_validator
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.accounts import OPERATORS
from controlplane.api.access import Endpoint
from controlplane.api.records import BlockSerializer
from controlplane.expiry import read_expiry
from evaluations import controls, hand_tests
from routes.models import Pin
from routes.validation import Count, Line, Name, Spec, Text


class Expiring(Spec):
    expires_in: Line | None = Field(default=None, examples=["30m", "2h", "7d"])
    expires_at: Line | None = Field(default=None, examples=["2030-01-31T09:00Z"])

    @model_validator(mode="after")
    def _one_expiry(self) -> Self:
        if self.expires_in and self.expires_at:
            raise ValueError("Give `expires_in` or `expires_at`, not both.")
        return self

    def expiry(self) -> datetime | None:
        return read_expiry(self.expires_in, "expires_in") or read_expiry(
            self.expires_at, "expires_at"
        )


class Reasoned(Spec):
    reason: Text


class UnblockRequest(Reasoned):
    chain: Name | None = None


class BlockRequest(UnblockRequest, Expiring):
    pass


class PinRequest(Reasoned, Expiring):
    """Give `routes` to put first, or a `version` to bring back, or neither to freeze the order."""

    routes: list[Name] = []
    version: Count | None = None


class HandTestRequest(Spec):
    suite: Name | None = None


class PinSerializer(serializers.ModelSerializer[Pin]):
    class Meta:
        model = Pin
        exclude = ["chain"]


class Control(Endpoint):
    roles = {"POST": OPERATORS}


class BlockRoute(Control):
    """Removes the route from every chain, or from the one named."""

    @extend_schema(request=BlockRequest, responses=BlockSerializer)
    def post(self, request: Request, name: str) -> Response:
        asked = BlockRequest.parse(request.data)
        block = controls.block(
            route=name,
            reason=asked.reason,
            actor=self.actor,
            chain=asked.chain,
            expires_at=asked.expiry(),
        )
        return Response(BlockSerializer(block).data)


class UnblockRoute(Control):
    """Lifts the route's blocks. It starts neutral."""

    @extend_schema(request=UnblockRequest, responses=BlockSerializer(many=True))
    def post(self, request: Request, name: str) -> Response:
        asked = UnblockRequest.parse(request.data)
        lifted = controls.unblock(
            route=name, reason=asked.reason, actor=self.actor, chain=asked.chain
        )
        return Response(BlockSerializer(lifted, many=True).data)


class PinChain(Control):
    """Imposes an order, for an hour unless told otherwise. Blocks and requirements still apply."""

    @extend_schema(request=PinRequest, responses=PinSerializer)
    def post(self, request: Request, name: str) -> Response:
        asked = PinRequest.parse(request.data)
        pin = controls.pin(
            chain=name,
            reason=asked.reason,
            actor=self.actor,
            expires_at=asked.expiry(),
            routes=asked.routes,
            version=asked.version,
        )
        return Response(PinSerializer(pin).data)


class UnpinChain(Control):
    @extend_schema(request=Reasoned, responses=PinSerializer)
    def post(self, request: Request, name: str) -> Response:
        reason = Reasoned.parse(request.data).reason
        return Response(
            PinSerializer(controls.unpin(chain=name, reason=reason, actor=self.actor)).data
        )


class ProbeRoute(Control):
    """Runs each case once, even on a blocked route. Follow it at `/probes?run=`."""

    @extend_schema(request=HandTestRequest, responses={202: hand_tests.HandTest})
    def post(self, request: Request, name: str) -> Response:
        suite = HandTestRequest.parse(request.data).suite
        test = hand_tests.start(routes=[name], suite=suite, actor=self.actor)
        return Response(msgspec.to_builtins(test), 202)
