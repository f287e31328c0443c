"""`/healthz` and `/readyz` never reach Django: see `health.py`."""

from typing import Any

from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from controlplane.accounts import VIEWERS
from controlplane.api.access import Endpoint


class Metrics(Endpoint):
    roles = {"GET": VIEWERS}
    schema = None

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)  # Scrapers want no JSON.

    def get(self, request: Request) -> HttpResponse:
        from controlplane.monitoring.metrics import render

        return HttpResponse(render(), content_type="text/plain; version=0.0.4; charset=utf-8")


urlpatterns = [path("metrics", Metrics.as_view())]
