"""How often a request gets its tool call from a real LiteLLM proxy, with the plugin and without.

The four routes are simulated: hollow (5 ms), flaky (30 ms, hollow half the time), good (60 ms) and
slow (200 ms). Stock latency routing runs in a proxy of its own, on the same config.
It needs `.ci/install-litellm`.
"""

import statistics
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import openai
import yaml

from controlplane.demo.simulator import Simulator
from tests.client.plane import FORCED, OPTIONAL
from tests.client.proxy import Proxy, deployment, four_routes, in_parallel
from tests.client.scripted import said
from tests.support.server import Site
from tests.support.waiting import until

REQUESTS = 200
AT_ONCE = 4


def ask(proxy: Proxy, body: dict[str, Any]) -> tuple[bool, float]:
    began = time.perf_counter()
    try:
        called = bool(said(proxy.ask(**body)[1])[1])
    except openai.APIError:
        called = False
    return called, (time.perf_counter() - began) * 1000


def row(label: str, proxies: list[Proxy], body: dict[str, Any], at_once: int = AT_ONCE) -> None:
    cells = []
    for proxy in proxies:
        calls, times = zip(*in_parallel(partial(ask, proxy, body), REQUESTS, at_once), strict=True)
        cells.append(f"{sum(calls):>8}/{REQUESTS}{statistics.median(times):>8.1f} ms")
    print(f"{label:38}{''.join(cells)}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Simulator() as simulator, Site(name) as site:
        # `optional` is a chain of its own, so that it has learned nothing from forced requests.
        models = four_routes(simulator, "forced", "optional")
        config = {
            "model_list": [*models, deployment("instant", "instant", simulator.base_url())],
            "router_settings": {"routing_strategy": "latency-based-routing"},
        }
        ours = site.run("import", "litellm", "-", input=yaml.safe_dump(config)).stdout
        site.apply(yaml.safe_load(ours) | {"probing": {"per_route_per_hour": 0}})
        site.serve()
        access = {"ROUTEPROOF_URL": site.url, "ROUTEPROOF_TOKEN": site.token("gateway")}
        plugged = config | {"litellm_settings": {"callbacks": ["routeproof_client.litellm.plugin"]}}
        (apart := Path(name) / "stock").mkdir()
        with Proxy(apart, config) as stock, Proxy(Path(name), plugged, **access) as plugin:
            both = [stock, plugin]
            print(f"{'Got a call; median time':38}{'latency routing':>23}{'plugin':>23}")
            forced, optional = FORCED | {"model": "forced"}, OPTIONAL | {"model": "optional"}
            row("forced, before any probe", both, forced)
            row("forced and streamed, before any probe", both, forced | {"stream": True})
            row("auto, before any probe", both, optional)
            site.run("probe", *site.hops("optional"))
            first = site.hops("optional")[0]
            until(lambda: plugin.ask(**optional)[0] == first)
            row("auto, after one run of the suite", both, optional)
            row("one sound route that takes 0 ms", both, FORCED | {"model": "instant"}, at_once=1)


if __name__ == "__main__":
    main()
