"""What every form shares: a refusal shown beside its field, and lists shown a page at a time."""

import re
from collections.abc import Collection
from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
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
        request, template, {"typed": request.POST.dict(), "errors": errors, **context}, status=status
    )


def paged(request: HttpRequest, rows: Any, size: int = PAGE_SIZE) -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get("page"))
