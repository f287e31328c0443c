"""The REST API's reference, for people who are signed in."""

from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from drf_spectacular.generators import SchemaGenerator

from controlplane.accounts import VIEWERS
from controlplane.pages.access import page


@page(GET=VIEWERS)
def reference(request: HttpRequest) -> HttpResponse:
    return render(request, "api_docs.html")


@page(GET=VIEWERS)
def schema(request: HttpRequest) -> HttpResponse:
    return JsonResponse(_document())


@cache
def _document() -> Any:
    return SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]
