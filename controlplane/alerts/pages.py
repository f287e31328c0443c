"""The admins' page of alert channels and recent deliveries."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.debug import sensitive_post_parameters

from controlplane.accounts import ADMINS
from controlplane.alerts import channels, outbox
from controlplane.models import Delivery
from controlplane.pages.access import actor, page
from controlplane.pages.forms import paged, show_form
from routes.catalog import named
from routes.validation import Invalid


@page(GET=ADMINS, POST=ADMINS)
@sensitive_post_parameters("url")
def alerts(request: HttpRequest) -> HttpResponse:
    error, name = None, request.POST.get("name", "")
    if request.method == "POST":
        try:
            channels.add(name=name, url=request.POST.get("url", ""), actor=actor(request))
        except Invalid as refusal:
            error = refusal
        else:
            messages.success(request, f"Added `{name.strip()}`. Send it a test to be sure.")
            return redirect("/alerts")
    tried = Delivery.objects.exclude(attempts=0).order_by("-pk")
    context = {
        "typed": {"name": name},  # Not the URL: it is never sent back.
        "channels": [
            (outlet, tried.filter(channel=outlet.name).first())
            for outlet in channels.outlets().values()
        ],
        "page": paged(request, Delivery.objects.order_by("-pk")),
        "public_url": settings.PUBLIC_URL,
    }
    return show_form(request, "alerts/alerts.html", context, error, ["name", "url"])


@page(POST=ADMINS)
def test(request: HttpRequest) -> HttpResponse:
    outlet = _chosen(request)
    url = settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")
    if error := outbox.send_test(outlet, actor=actor(request), url=url):
        messages.error(request, f"The test was not delivered to `{outlet.name}`. {error}")
    else:
        messages.success(request, f"`{outlet.name}` took the test alert.")
    return redirect("/alerts")


@page(POST=ADMINS)
def remove(request: HttpRequest) -> HttpResponse:
    if (outlet := _chosen(request)).stored:
        channels.remove(name=outlet.name, actor=actor(request))
        messages.success(request, f"Removed `{outlet.name}`.")
    else:
        messages.error(request, "Take this one out of `ROUTEPROOF_ALERT_URLS`, and restart.")
    return redirect("/alerts")


def _chosen(request: HttpRequest) -> channels.Outlet:
    return named("channel", request.POST.get("channel", ""), channels.outlets())


urlpatterns = [path("alerts", alerts), path("alerts/test", test), path("alerts/remove", remove)]
