"""The config in the browser: list, add, edit and remove, with the same validation as `apply`."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path

from controlplane.accounts import ADMINS, OPERATORS, VIEWERS
from controlplane.api.config import EDITORS
from controlplane.config import applying
from controlplane.config.document import MODELS, Document
from controlplane.config.reading import write_yaml
from controlplane.pages import fields
from controlplane.pages.access import actor, page
from controlplane.pages.forms import errors_by_field, paged, show_form, whole_number
from controlplane.pages.incidents import effect_of_losing
from evaluations.controls import Conflict
from evaluations.coverage import coverage
from routes.catalog import catalog
from routes.pulse import decision
from routes.specs import ProbingSpec
from routes.validation import Invalid

PRESETS = [
    ("openrouter", "openai-chat", "https://openrouter.ai/api/v1"),
    ("openai", "openai-chat", "https://api.openai.com/v1"),
    ("anthropic", "anthropic", "https://api.anthropic.com"),
    ("gemini", "gemini", "https://generativelanguage.googleapis.com"),
    ("groq", "openai-chat", "https://api.groq.com/openai/v1"),
    ("ollama", "openai-chat", "http://127.0.0.1:11434/v1"),
]


@page(GET=VIEWERS)
def index(request: HttpRequest) -> HttpResponse:
    config = coverage()
    providers = paged(request, list(config.catalog.providers.values()), 10)
    used = [route.spec.provider for route in config.catalog.routes.values()]
    context = {
        "catalog": config.catalog,
        "page": providers,
        "providers": [(provider, used.count(provider.name)) for provider in providers],
        "suites": config.suites,
    }
    return render(request, "config/index.html", context)


@page(GET=VIEWERS)
def export(request: HttpRequest) -> HttpResponse:
    return HttpResponse(
        write_yaml(applying.export()),
        content_type="application/yaml; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="routeproof.yaml"'},
    )


@page(GET=VIEWERS)
def suite(request: HttpRequest, name: str) -> HttpResponse:
    spec = applying.find("suite", name).spec
    users = [chain.name for chain in catalog().chains.values() if chain.spec.suite == name]
    context = {"spec": spec, "users": users, "page": paged(request, spec.cases, 25)}
    return render(request, "config/suite.html", context)


def urls() -> list[URLPattern]:
    """Adding has a path of its own, since `new` is a name that a route may have."""
    patterns = []
    for kind in MODELS:
        editors = EDITORS.get(kind, OPERATORS)
        for_editors = page(GET=editors, POST=editors)
        patterns += [
            path(f"add/{kind}", for_editors(_edit), {"kind": kind}),
            path(f"{kind}s/<name>/edit", for_editors(_edit), {"kind": kind}),
            path(f"{kind}s/<name>/remove", for_editors(_remove), {"kind": kind}),
        ]
    return patterns


def _edit(request: HttpRequest, kind: str, name: str | None = None) -> HttpResponse:
    stored = applying.find(kind, name) if name else None
    context: dict[str, Any] = {"kind": kind, "stored": stored, "presets": PRESETS}
    if request.method != "POST":
        written = stored.spec.dump() if stored else {"provider": request.GET.get("provider")}
        typed = fields.to_typed(kind, written if stored or kind == "route" else {})
        return _form(request, context | {"revision": stored and stored.revision}, typed)

    typed, seen = fields.posted(kind, request.POST), request.POST.get("revision", "")
    key = request.POST.get("api_key", "").strip() or ("" if "forget_key" in request.POST else None)
    try:
        saved = applying.save(
            kind,
            fields.to_data(kind, typed),
            actor=actor(request),
            replacing=name,
            revision=whole_number(seen) or 0,  # No revision is 0, so a form without one conflicts.
            api_key=key,
        )
    except Invalid as error:
        if stored and isinstance(error, Conflict):
            stored = applying.find(kind, stored.name)
            seen, context["theirs"] = stored.revision, stored.spec.dump()
        return _form(request, context | {"revision": seen, "key_dropped": bool(key)}, typed, error)
    messages.success(request, f"The {kind} `{saved.name}` is saved.")
    return redirect(f"/{kind}s/{saved.name}")


def _form(
    request: HttpRequest,
    context: dict[str, Any],
    typed: dict[str, Any],
    error: Invalid | None = None,
) -> HttpResponse:
    kind = context["kind"]
    if error:
        name = str(typed.get("name")).strip()
        error = type(error)(*(fields.placed(kind, name, *problem) for problem in error.problems))
    names = [*typed, "api_key"]
    errors = errors_by_field(error, names) if error else {}
    if "api_key_env" in errors:
        typed["api_key_env"] = ""  # It may be the key itself.
    context["fields"] = [(f, typed[f.name], errors.get(f.name)) for f in fields.fields_of(kind)]
    return show_form(request, "config/edit.html", context, error, names)


def _remove(request: HttpRequest, kind: str, name: str) -> HttpResponse:
    applying.find(kind, name)
    error = None
    if request.method == "POST":
        try:
            applying.remove(kind, name, actor=actor(request))
        except Invalid as refusal:
            error = refusal
        else:
            messages.success(request, f"The {kind} `{name}` is removed.")
            return redirect("/config")
    context: dict[str, Any] = {"kind": kind, "name": name}
    if kind == "route":
        context |= effect_of_losing(name)
    elif kind == "provider":
        context["routes"] = sum(r.spec.provider == name for r in catalog().routes.values())
    return show_form(request, "config/remove.html", context, error)


@page(GET=ADMINS, POST=ADMINS)
def probing(request: HttpRequest) -> HttpResponse:
    current = catalog().probing
    # These settings have no revision number, so their own text stands for one.
    context: dict[str, Any] = {"kind": "probing", "revision": current.model_dump_json()}
    if request.method != "POST":
        shown = {name: f"{value:.12g}" for name, value in current.model_dump().items()}
        return _form(request, context, fields.to_typed("probing", shown))
    typed, seen = fields.posted("probing", request.POST), request.POST.get("revision")
    try:
        wanted = ProbingSpec.parse(fields.to_data("probing", typed))
        with decision():
            if (current := catalog().probing).model_dump_json() != seen:
                seen, context["theirs"] = current.model_dump_json(), current.model_dump()
                raise Conflict(("", "Someone else has changed these since you opened them."))
            applying.apply(Document.read({"probing": wanted.model_dump()}), actor=actor(request))
    except Invalid as error:
        return _form(request, context | {"revision": seen}, typed, error)
    messages.success(request, "The probing settings are saved.")
    return redirect("/config")
