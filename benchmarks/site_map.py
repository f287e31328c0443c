"""Finds an address for every pattern in the URLconf, and counts the queries behind each.

Addresses come from the data set's own names, and then from the links on the pages, which brings in
their filters and time ranges.
"""

import html
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import Resolver404, URLResolver, get_resolver, resolve

from benchmarks.datasets import EVERY_ROUTE, route_name
from controlplane.models import Token, User
from evaluations import hand_tests
from evaluations.models import Probe
from routes.catalog import catalog
from routes.models import Block, Event, Served

ROUTE = route_name(1)
FILTERED = [
    f"probes?route={ROUTE}",
    "probes?outcome=breach",
    "probes?reason=server_error",
    "probes?suite=orders-0&case=order-1",
    f"events?subject={ROUTE}",
    "events?actor=simulation",
    "blocks?active=true",
    f"gateways?chain={EVERY_ROUTE}",
    f"routes/{ROUTE}/history?span=86400",
    f"chains/{EVERY_ROUTE}/export/portkey",
]
NOT_TIMED = ("setup", "static/")  # One is spent once there is an admin; the other is files.
VALUES_A_FILTER = 8  # Enough for every time range.

_PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")
_LINK = re.compile(r'(?:href|hx-get|data-[\w-]+)="([/?][^"#]*)')


def explore(token: str, cookie: str) -> dict[str, Any]:
    browser = Client(
        headers={"Host": "127.0.0.1", "Authorization": f"Bearer {token}"},
        raise_request_exception=False,
    )
    browser.cookies.load(cookie)
    patterns = [p for p in _patterns(get_resolver().url_patterns) if not p.startswith(NOT_TIMED)]
    examples = _examples()
    queue = [address for pattern in patterns if (address := _filled(pattern, examples))]
    queue += [f"/api/v1/{address}" for address in FILTERED]
    seeds, tried = set(queue), set()
    found: dict[str, dict[str, Any]] = {}
    statuses: dict[str, int] = {}
    variants: dict[tuple[str, ...], int] = {}
    for address in queue:
        if address in tried or (pattern := _pattern_of(address)) not in patterns:
            continue
        tried.add(address)
        query = parse_qsl(urlsplit(address).query)
        kind = (pattern, *sorted(key for key, _ in query))
        label = "/" + pattern + "?" * bool(query) + "&".join(_shown(*pair) for pair in query)
        if len(query) > 1 and {"range", "page"} & dict(query).keys():
            continue  # Each is timed alone; their products would take minutes.
        if address in seeds and label in found:
            label = address
        if label in found or variants.get(kind, 0) >= VALUES_A_FILTER:
            continue
        statuses[pattern] = status = browser.get(address).status_code
        if status not in (200, 500):  # A page that breaks is kept, to fail the benchmark.
            continue
        variants[kind] = variants.get(kind, 0) + 1
        with CaptureQueriesContext(connection) as queries:
            reply = browser.get(address)
            body = reply.getvalue().decode(errors="replace")
        is_page = reply.get("Content-Type", "").startswith("text/html")
        found[label] = {
            "address": address,
            "pattern": pattern,
            "queries": len(queries),
            "charts": is_page and "plotly" in body,
        }
        links = _LINK.findall(body) if is_page else ()
        queue += [urljoin(address, html.unescape(link)) for link in links]
    reached = {entry["pattern"] for entry in found.values()}
    return {"found": found, "missed": {p: statuses.get(p) for p in patterns if p not in reached}}


def _patterns(entries: Sequence[Any], prefix: str = "") -> Iterator[str]:
    for entry in entries:
        if isinstance(entry, URLResolver):
            yield from _patterns(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern)


def _pattern_of(address: str) -> str | None:
    try:
        return resolve(urlsplit(address).path).route
    except Resolver404:
        return None


def _shown(key: str, value: str) -> str:
    """Short values, such as a range, tell addresses apart. Names and cursors differ by data set."""
    is_choice = key != "subject" and re.fullmatch(r"[0-9]+[a-z]+|[a-z]{1,8}", value)
    return f"{key}={value if is_choice else '…'}"


def _examples() -> dict[str, object]:
    """By a parameter's name, or else by the word before it. Each is the heaviest of its kind."""
    return {
        "chain": EVERY_ROUTE,
        "route": ROUTE,
        "suite": "orders-0",
        "provider": catalog().routes[ROUTE].spec.provider,
        "gateway": "litellm",
        "version": Served.objects.get(chain__name=EVERY_ROUTE).version,
        "probe": Probe.objects.filter(outcome="breach").latest("at").pk,
        "block": Block.active().filter(source="probes").latest("pk").pk,
        "event": Event.objects.latest("pk").pk,
        "token": Token.objects.earliest("pk").pk,
        "user": User.objects.earliest("pk").pk,
        "run": hand_tests.start(routes=[ROUTE], suite=None, actor="benchmark").run,
    }


def _filled(pattern: str, examples: dict[str, object]) -> str | None:
    parts = pattern.split("/")
    for place, part in enumerate(parts):
        if parameter := _PARAMETER.search(part):
            before = parts[place - 1].removesuffix("s")
            if (example := examples.get(parameter[1], examples.get(before))) is None:
                return None
            parts[place] = _PARAMETER.sub(str(example), part)
    return "/" + "/".join(parts)
