"""The quick ways to a first chain: a provider's model list, or a pasted config."""

import hashlib
import itertools
import re
from collections.abc import Collection
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from controlplane.accounts import ADMINS, VIEWERS
from controlplane.config import applying
from controlplane.config.document import Document
from controlplane.config.reading import read_yaml, write_yaml
from controlplane.pages.access import actor, page
from controlplane.pages.forms import errors_by_field, show_form
from evaluations.controls import Conflict
from routes import keys
from routes.catalog import catalog, named
from routes.models import Provider, Route
from routes.pulse import decision
from routes.validation import Invalid

MODELS_SHOWN = 2_000
CHANGES_SHOWN = 200


def _provider(name: str) -> Provider:
    return named("provider", name, catalog().providers)


def _about(provider: Provider) -> dict[str, Any]:
    routes = [route for route in catalog().routes.values() if route.spec.provider == provider.name]
    return {"provider": provider, "routes": routes, "has_chains": bool(catalog().chains)}


@page(GET=VIEWERS)
def provider(request: HttpRequest, name: str) -> HttpResponse:
    return render(request, "config/provider.html", _about(_provider(name)))


@page(POST=ADMINS)
def test_connection(request: HttpRequest, name: str) -> HttpResponse:
    """It takes no address, so a key goes nowhere but where it was saved for."""
    from evaluations.probing.listing import list_models

    saved = _provider(name)
    context = _about(saved)
    try:
        models = list_models(saved.spec, keys.key_of(saved), keys.secret_headers(saved.spec))
    except (Invalid, keys.KeyProblem) as problem:
        return render(request, "config/provider.html", context | {"failure": str(problem)})
    context |= {
        "connected": True,
        "count": len(models),
        "models": models[:MODELS_SHOWN],
        "taken": {route.spec.model for route in context["routes"]},
        "typed": {"chain": "" if context["has_chains"] else "main"},
    }
    return render(request, "config/provider.html", context)


@page(POST=ADMINS)
def add_models(request: HttpRequest, name: str) -> HttpResponse:
    saved, models = _provider(name), request.POST.getlist("models")
    chain = request.POST.get("chain", "").strip()
    try:
        if not models:
            raise Invalid(("", "Tick at least one model."))
        with decision():
            if chain in catalog().chains:
                raise Conflict(("chains", f"There is already a chain named `{chain}`."))
            # A removed route's name would bring back its history and its blocks.
            taken, routes = set(Route.objects.values_list("name", flat=True)), []
            for model in models:
                taken.add(route := _free_name(model, name, taken))
                routes.append({"name": route, "provider": name, "model": model})
            chains = [{"name": chain, "routes": [r["name"] for r in routes]}] if chain else []
            applying.apply(
                Document.read({"routes": routes, "chains": chains}), actor=actor(request)
            )
    except Invalid as error:
        if not models:
            messages.error(request, str(error))
            return redirect(f"/providers/{name}")
        context = _about(saved) | {"models": models, "ticked": models}
        return show_form(request, "config/provider.html", context, error, ["chains"])
    messages.success(request, f"Added {len(routes)} route{'s' * (len(routes) > 1)} from `{name}`.")
    return redirect(f"/chains/{chain}" if chain else f"/providers/{name}")


def _free_name(model: str, provider: str, taken: Collection[str]) -> str:
    base = re.sub(r"[^A-Za-z0-9._:@+-]+", "-", model.rsplit("/", 1)[-1]).strip("._:@+-")[:60]
    base = base or "model"
    longer = f"{base}-{provider[:30]}"
    names = itertools.chain([base, longer], (f"{longer}-{n}" for n in itertools.count(2)))
    return next(name for name in names if name not in taken)


@page(GET=ADMINS, POST=ADMINS)
def paste(request: HttpRequest) -> HttpResponse:
    """The paste may hold keys, so it is never sent back: htmx swaps in only the preview."""
    if request.method != "POST":
        return render(request, "config/import.html")
    context: dict[str, Any] = {}
    try:
        document, context["notes"] = _read(request.POST.get("config", ""))
        with decision():
            changes = applying.apply(document, actor=actor(request), dry_run=True)
            digest = hashlib.sha256(repr(changes).encode()).hexdigest()
            if request.POST.get("seen") == digest:
                applying.apply(document, actor=actor(request))
                messages.success(
                    request, f"Applied {len(changes)} change{'s' * (len(changes) != 1)}."
                )
                return redirect("/")
    except Invalid as error:
        context["errors"] = errors_by_field(error, [])
    else:
        context |= {
            "changes": changes[:CHANGES_SHOWN],
            "count": len(changes),
            "digest": digest,
            "converted": write_yaml(document.dump()),
            "outdated": "seen" in request.POST,
        }
    return render(request, "config/import.html", context | {"tried": True})


def _read(text: str) -> tuple[Document, list[str]]:
    from controlplane.config.litellm import convert

    data, notes = read_yaml(text), list[str]()
    if isinstance(data, dict) and "model_list" in data:
        data, notes = convert(data)
    return Document.read(data), notes
