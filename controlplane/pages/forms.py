"""What every form shares: a refusal shown beside its field, and lists shown a page at a time."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render

from evaluations.controls import Conflict
from routes.validation import Invalid

PAGE_SIZE = 50


def errors_by_field(error: Invalid, fields: Collection[str]) -> dict[str, list[str]]:
    """Problems that belong to none of the fields go under `form`, with their place."""
    errors: dict[str, list[str]] = {}
    for place, message in error.problems:
        field = re.split(r"[.\[]", place)[0]
        if field not in fields:
            field = "form"
        said = message if place in ("", field) else f"`{place}`: {message}"
        errors.setdefault(field, []).append(said)
    return errors


def show_form(
    request: HttpRequest,
    template: str,
    context: dict[str, Any],
    error: Invalid | None = None,
    fields: Collection[str] = (),
) -> HttpResponse:
    """The template gets `errors` by field, and `typed`, which is what was posted."""
    errors = errors_by_field(error, fields) if error else {}
    status = 409 if isinstance(error, Conflict) else 400 if error else 200
    return render(
        request,
        template,
        {"typed": request.POST.dict(), "errors": errors, **context},
        status=status,
    )


def paged(request: HttpRequest, rows: Any, size: int = PAGE_SIZE) -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def newest(request: HttpRequest, rows: QuerySet[Any]) -> dict[str, Any]:
    """One page of a table that is too long to count. `before` is the last row shown so far."""
    if (before := whole_number(request.GET.get("before"))) is not None:
        last = rows.model.objects.filter(pk=before).values_list("at", flat=True).first()
        rows = rows.filter(at__lte=last).exclude(at=last, pk__gte=before) if last else rows.none()
    found = list(rows.order_by("-at", "-pk")[: PAGE_SIZE + 1])
    older = found[PAGE_SIZE - 1].pk if len(found) > PAGE_SIZE else None
    return {"rows": found[:PAGE_SIZE], "older": older}


def filled(given: QueryDict, names: Iterable[str]) -> dict[str, str]:
    """A field that was left blank was not given."""
    return {name: value for name in names if (value := given.get(name, "").strip())}


def whole_number(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch("[0-9]{1,18}", text) else None
