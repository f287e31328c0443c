"""Where a request came from and which name it asked for, settled before anything relies on them."""

from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port

View = Callable[[HttpRequest], HttpResponse]


def known_host(respond: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            request.get_host()
        except DisallowedHost:
            host = request.headers.get("Host", "")
            if not (name := split_domain_port(host)[0]):
                return _refusal("The Host header is not a host name.")
            if not request.path.startswith(settings.TOKEN_PATHS):
                return _refusal(
                    f"Routeproof does not serve pages as {name}. Set ROUTEPROOF_PUBLIC_URL to the "
                    f"address that people use, or add {name} to ROUTEPROOF_ALLOWED_HOSTS."
                )
            # The check guards cookies. Gateways and scrapers have none, and use internal names.
            request.get_host = lambda: host  # type: ignore[method-assign]
        return respond(request)

    return middleware


def real_client(respond: View) -> View:
    """Anyone can send X-Forwarded-For, so only what a trusted proxy appended to it is believed."""

    def middleware(request: HttpRequest) -> HttpResponse:
        hops = request.headers.get("X-Forwarded-For", "").split(",")
        with suppress(ValueError):
            while hops and _is_trusted(request.META.get("REMOTE_ADDR", "")):
                request.META["REMOTE_ADDR"] = str(ip_address(hops.pop().strip()))
        return respond(request)

    return middleware


def _is_trusted(text: str) -> bool:
    address = ip_address(text.removeprefix("::ffff:"))
    return any(address in network for network in settings.TRUSTED_PROXIES)


def _refusal(text: str) -> HttpResponse:
    return HttpResponse(f"{text}\n", "text/plain; charset=utf-8", status=400)
