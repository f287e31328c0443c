"""Users and tokens, for admins."""

from typing import Any

from django.contrib import auth, messages
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone

from controlplane import accounts
from controlplane.accounts import ADMINS, VIEWERS
from controlplane.expiry import read_expiry
from controlplane.models import ROLES, Token, User
from controlplane.pages.access import actor, page
from controlplane.pages.forms import paged, show_form
from evaluations.controls import Conflict
from routes.validation import Invalid

USER_ROLES = [role for role in ROLES if role in VIEWERS]


@page(GET=ADMINS, POST=ADMINS)
def users(request: HttpRequest) -> HttpResponse:
    error = None
    if request.method == "POST":
        name = request.POST.get("name", "").strip()
        try:
            if "\0" not in name and User.objects.filter(username=name).exists():
                raise Conflict(("name", f"There is already a user named `{name}`."))
            _save(request, name)
        except Invalid as refusal:
            error = refusal
        else:
            return redirect("/users")
    context = {"page": paged(request, User.objects.order_by("username")), "roles": USER_ROLES}
    return show_form(request, "people/users.html", context, error, ["name", "password"])


@page(GET=ADMINS, POST=ADMINS)
def user(request: HttpRequest, pk: int) -> HttpResponse:
    person, error = get_object_or_404(User, pk=pk), None
    if request.method == "POST":
        try:
            if "remove" in request.POST:
                accounts.remove_user(person, actor=actor(request))
                messages.success(request, f"`{person.username}` is removed.")
            else:
                person = _save(request, person.username)
                auth.update_session_auth_hash(request, person)  # Where it is the admin's own.
        except Invalid as refusal:
            error = refusal
        else:
            return redirect("/" if pk == request.user.pk else "/users")
    context = {"person": person, "roles": USER_ROLES}
    return show_form(request, "people/user.html", context, error, ["password"])


def _save(request: HttpRequest, name: str) -> User:
    role, password = request.POST.get("role", ""), request.POST.get("password") or None
    saved = accounts.save_user(name=name, role=role, password=password, actor=actor(request))
    messages.success(request, f"`{name}` can sign in as {role}.")
    return saved


@page(GET=ADMINS, POST=ADMINS)
def tokens(request: HttpRequest) -> HttpResponse:
    context: dict[str, Any] = {"roles": ROLES, "now": timezone.now()}
    error = None
    if request.method == "POST":
        try:
            # Shown in this answer alone: a redirect would have to keep the secret somewhere.
            context["made"], context["secret"] = accounts.create_token(
                name=request.POST.get("name", "").strip(),
                role=request.POST.get("role", ""),
                expires_at=read_expiry(request.POST.get("expires", "").strip()),
                actor=actor(request),
            )
            context["typed"] = {}
        except Invalid as refusal:
            error = refusal
    context["page"] = paged(
        request, Token.objects.order_by(F("revoked_at").desc(nulls_first=True), "-pk")
    )
    return show_form(request, "people/tokens.html", context, error, ["name", "expires"])


@page(POST=ADMINS)
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(Token, pk=pk)
    accounts.revoke_token(token, actor=actor(request))
    messages.success(request, f"`{token.name}` is revoked.")
    return redirect("/tokens")
