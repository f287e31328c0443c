"""Who may open each page, and what every page answers when it cannot be shown."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import BadRequest, PermissionDenied
from django.db import InterfaceError, OperationalError, connection
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed
from django.shortcuts import render
from django.template.loader import render_to_string

from controlplane.accounts import ADMINS, OPERATORS, VIEWERS
from controlplane.models import ROLES, User
from routes.catalog import Unknown

View = Callable[..., HttpResponseBase]

PUBLIC = VIEWERS | {"anonymous"}
DEMO_USER = "demo"
# These answer to tokens, or to anyone, and never to a session.
NOT_PAGES = ("/api/v1/", "/healthz", "/readyz", "/metrics")
# Plotly and Swagger UI write inline styles. No script is inline.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)


def page(**roles: frozenset[str]) -> Callable[[View], View]:
    """`@page(GET=VIEWERS, POST=OPERATORS)`. A method that is left out is open to nobody."""

    def declare(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            allowed = roles.get("GET" if request.method == "HEAD" else request.method or "")
            if allowed is None:
                return HttpResponseNotAllowed(list(roles))
            if allowed != PUBLIC and (refusal := _refusal(request, allowed)):
                return refusal
            return view(request, **arguments)

        guarded.roles = roles  # type: ignore[attr-defined]
        return guarded

    return declare


def actor(request: HttpRequest) -> str:
    assert isinstance(request.user, User)
    return request.user.actor


def abilities(request: HttpRequest) -> dict[str, Callable[[], bool]]:
    """For templates, which call these only when they need them: error pages have no database."""
    return {
        "can_operate": lambda: getattr(request.user, "role", "") in OPERATORS,
        "can_admin": lambda: getattr(request.user, "role", "") in ADMINS,
    }


def _refusal(request: HttpRequest, allowed: frozenset[str]) -> HttpResponse | None:
    if settings.DEMO and not request.user.is_authenticated:
        request.user = User.objects.filter(username=DEMO_USER).first() or request.user
    if not isinstance(request.user, User):
        if getattr(request, "htmx", False):
            return HttpResponse(status=401)  # A refresh must not swap in the sign-in form.
        return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")
    if request.user.role not in allowed:
        needed = " or ".join(role for role in ROLES if role in allowed)
        raise PermissionDenied(f"Your role is {request.user.role}. This takes {needed}.")
    return None


class Gate:
    """Refuses any page that declares no roles, and sets the headers that all pages share."""

    def __init__(self, respond: Callable[[HttpRequest], HttpResponse]) -> None:
        self.respond = respond

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.respond(request)
        if not request.path.startswith(NOT_PAGES):
            response.headers.setdefault("Content-Security-Policy", POLICY)
            response.headers.setdefault("Cache-Control", "no-store")
        return response

    def process_view(self, request: HttpRequest, view: View, *_: object) -> None:
        if request.path.startswith(NOT_PAGES):
            return
        if not hasattr(view, "roles"):
            raise PermissionDenied("This page declares no roles.")
        if "%00" in request.get_full_path():
            raise BadRequest("PostgreSQL cannot look up a NUL.")

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if request.path.startswith(NOT_PAGES):
            return None
        if isinstance(error, OperationalError | InterfaceError):
            connection.close()
            body = render_to_string("503.html")
            return HttpResponse(body, status=503, headers={"Retry-After": "5"})
        if isinstance(error, Unknown):
            return render(request, "404.html", {"detail": str(error)}, status=404)
        return None
