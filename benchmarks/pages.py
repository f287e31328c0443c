"""Every page and API resource, and the first chart of each page that has one.

Times are of whole requests on loopback, one at a time, so they are a little above the server's own.
"""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from typing import Any

from benchmarks.charts import first_charts
from benchmarks.datasets import EVERY_ROUTE, route_name
from benchmarks.figures import Detail, Figure, Result, grid, percentile
from benchmarks.rig import Install, Rig, Setting
from tests.support.waiting import until

TARGET_MS = 200
SAMPLES, LEAST_SAMPLES = 20, 3
ROUTE, WHY = f"/api/v1/routes/{route_name(2)}", {"reason": "A benchmark."}


def run(rig: Rig) -> Iterator[Result]:
    columns: dict[str, dict[str, str]] = {}
    maps: dict[Setting, dict[str, Any]] = {}
    for setting in rig.settings:
        with rig.providers(), rig.copy(setting) as site:
            maps[setting] = site_map = site.inside("addresses", site.admin_token, site.cookie)
            found = {label: e for label, e in site_map["found"].items() if rig.match in label}
            site.serve()
            until(lambda: not site.scalar("SELECT count(*) FROM evaluations_job"))
            times = {
                label: _p95(site, entry["address"], rig.scaled(0.5, 0.1))
                for label, entry in found.items()
            }
            charted = {e["pattern"]: e["address"] for e in reversed(found.values()) if e["charts"]}
            charts = first_charts(site, charted)
            writes = _writes(site, rig.config(setting.size)) if rig.match in "/api/v1/" else {}
        columns[str(setting)] = {
            **{label: f"{_marked(ms)} ({found[label]['queries']})" for label, ms in times.items()},
            **{label: f"{ms:,.0f}" for label, ms in writes.items()},
            **{f"first chart of /{label}": f"{ms:,.0f}" for label, ms in charts.items()},
        }
        yield from _summary(setting, times, charts)

    for database in rig.databases if len(rig.sizes) > 1 else ():
        usual, large = (maps[Setting(size, database)]["found"] for size in rig.sizes)
        grown = [k for k in large if k in usual and large[k]["queries"] > usual[k]["queries"]]
        case = f"{Setting('large', database)}; {', '.join(f'`{k}`' for k in grown) or 'none'}"
        yield Figure("More queries than on the usual set", case, len(grown), "addresses", 1)
    missed = ", ".join(f"`/{pattern}` ({status})" for pattern, status in site_map["missed"].items())
    yield Detail(
        "Pages and resources: p95 in ms (queries)",
        f"{grid('Address', columns)}\n\nA chain is `{EVERY_ROUTE}`, which has every route. "
        f"Polls make no query once the web process holds the chain. Writes are timed once. "
        f"Patterns with no GET that gave 200: {missed}.",
    )


def _summary(
    setting: Setting, times: dict[str, float], charts: dict[str, float]
) -> Iterator[Figure]:
    for work, downloads in (("page or resource", False), ("CSV download, whole", True)):
        if some := {address: t for address, t in times.items() if (".csv" in address) == downloads}:
            slowest = max(some, key=some.__getitem__)
            over = sum(t >= TARGET_MS for t in some.values())
            case = f"{setting}; `{slowest}`; {over} of {len(some)} over"
            yield Figure(f"Slowest {work}, p95", case, some[slowest], "ms", TARGET_MS)
    if charts:
        slowest = max(charts, key=charts.__getitem__)
        yield Figure(
            "Slowest first chart", f"{setting}; `/{slowest}`", charts[slowest], "ms", 1_000
        )


def _marked(ms: float) -> str:
    return f"**{ms:,.0f}**" if ms >= TARGET_MS else f"{ms:,.0f}"


def _request(site: Install, method: str, address: str, body: object = None) -> float:
    headers = {"Accept-Encoding": "gzip", "Content-Type": "application/json", "Cookie": site.cookie}
    headers["Authorization"] = f"Bearer {site.admin_token}"
    content = None if body is None else json.dumps(body)
    with closing(HTTPConnection("127.0.0.1", site.port, timeout=60)) as connection:
        began = time.perf_counter()
        connection.request(method, address, content, headers)
        reply = connection.getresponse()
        reply.read()
        assert reply.status < 300, f"{method} {address} gave {reply.status}.\n{site.log[-2000:]}"
        return 1000 * (time.perf_counter() - began)


def _p95(site: Install, address: str, seconds: float) -> float:
    """After one request to warm up. A slow address gets fewer samples, and so its worst case."""
    _request(site, "GET", address)
    times: list[float] = []
    while len(times) < LEAST_SAMPLES or (len(times) < SAMPLES and sum(times) < 1000 * seconds):
        times.append(_request(site, "GET", address))
    return percentile(times, 0.95)


def _writes(site: Install, config: dict[str, Any]) -> dict[str, float]:
    chain, new = (
        f"/api/v1/chains/{EVERY_ROUTE}",
        {**config["routes"][0], "name": "new", "model": "new"},
    )
    steps = [
        ("POST", f"{ROUTE}/block", WHY),
        ("POST", f"{ROUTE}/unblock", WHY),
        ("POST", f"{chain}/pin", WHY),
        ("POST", f"{chain}/unpin", WHY),
        ("POST", "/api/v1/routes", new),
        ("PATCH", "/api/v1/routes/new", {"context_tokens": 64_000}),
        ("DELETE", "/api/v1/routes/new", None),
        ("POST", "/api/v1/config", config),
        ("POST", "/api/v1/tokens", {"name": "another", "role": "gateway"}),
        ("POST", f"{ROUTE}/probe", {}),
    ]
    return {f"{step[0]} {step[1]}": _request(site, *step) for step in steps}
