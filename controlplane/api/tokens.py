"""Tokens, for admins."""

from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane import accounts
from controlplane.api.controls import Expiring
from controlplane.api.records import Detail, Listing
from controlplane.models import ROLES, Token
from routes.validation import Line


class TokenRequest(Expiring):
    name: Line
    role: Line = Field(json_schema_extra={"enum": [*ROLES]})


class TokenSerializer(serializers.ModelSerializer[Token]):
    role = serializers.CharField()

    class Meta:
        model = Token
        exclude = ["digest"]


class NewTokenSerializer(TokenSerializer):
    token = serializers.CharField(read_only=True, help_text="Shown this once.")


class Tokens(Listing):
    roles = {"GET": accounts.ADMINS, "POST": accounts.ADMINS}
    queryset = Token.objects.all()
    serializer_class = TokenSerializer

    @extend_schema(request=TokenRequest, responses={201: NewTokenSerializer})
    def post(self, request: Request) -> Response:
        asked = TokenRequest.parse(request.data)
        token, secret = accounts.create_token(
            name=asked.name, role=asked.role, actor=self.actor, expires_at=asked.expiry()
        )
        return Response({**TokenSerializer(token).data, "token": secret}, 201)


class TokenDetail(Detail):
    roles = {"GET": accounts.ADMINS, "DELETE": accounts.ADMINS}
    queryset = Token.objects.all()
    serializer_class = TokenSerializer

    @extend_schema(responses={204: None}, description="Revokes it, everywhere within a second.")
    def delete(self, request: Request, pk: int) -> Response:
        accounts.revoke_token(self.get_object(), actor=self.actor)
        return Response(status=204)
