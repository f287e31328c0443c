"""Who is calling the API, and whether their role allows it."""

from typing import Any, ClassVar

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication, get_authorization_header
from rest_framework.exceptions import AuthenticationFailed, MethodNotAllowed, PermissionDenied
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.views import APIView

from controlplane.accounts import bearer_digest, note_use, valid_tokens
from controlplane.models import ROLES, Token


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Token, Token] | None:
        if not (digest := bearer_digest(get_authorization_header(request))):
            return None
        if not (token := valid_tokens().filter(digest=digest).first()):
            raise AuthenticationFailed("This token is not known, has expired or was revoked.")
        note_use([token])
        return token, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class HasRole(BasePermission):
    def has_permission(self, request: Request, view: APIView) -> bool:
        if not isinstance(request.auth, Token):
            return False
        method = "GET" if request.method == "HEAD" else request.method or ""
        if not (allowed := getattr(view, "roles", {}).get(method)):
            raise MethodNotAllowed(method)
        if request.auth.role not in allowed:
            needed = " or ".join(role for role in ROLES if role in allowed)
            raise PermissionDenied(
                f"This token's role is {request.auth.role}. This takes {needed}."
            )
        return True


class Endpoint(APIView):
    authentication_classes = [BearerToken]
    permission_classes = [HasRole]
    # Who may use each method. A method that is left out is open to nobody.
    roles: ClassVar[dict[str, frozenset[str]]] = {}

    @property
    def actor(self) -> str:
        assert isinstance(self.request.auth, Token)
        return self.request.auth.actor


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = BearerToken
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
