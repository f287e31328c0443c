"""Simulated data sets. `python -m benchmarks.datasets usual|large` fills an empty database.

The ROUTEPROOF_* variables name the database, as for any command.
"""

import argparse
import os
import sys
import time
from random import Random
from typing import Any, NamedTuple

from tests.support.suites import order_case
from tests.support.waiting import free_port


class Size(NamedTuple):
    providers: int
    routes: int
    chains: int
    suites: int
    gateways: int
    days: int


SIZES = {
    "usual": Size(providers=5, routes=50, chains=10, suites=1, gateways=20, days=30),
    "large": Size(providers=20, routes=500, chains=100, suites=4, gateways=1_000, days=90),
}
EVERY_ROUTE = "everything"  # The chain with the default of every route.
SMALL_CHAIN = "support"  # Its document is about 2 KB.
SMALL_CHAIN_ROUTES = 7
SEGMENTS = ("billing", "shipping", "returns")


def route_name(number: int) -> str:
    return f"route-{number:03}"


def probing(per_route_per_hour: float) -> dict[str, float]:
    """The cap is out of reach, so that it never lowers the rate."""
    return {"per_route_per_hour": per_route_per_hour, "daily_usd": 1_000_000}


def config(size: Size, simulator: str, per_route_per_hour: float = 0) -> dict[str, Any]:
    return {
        "providers": [
            {"name": f"simulated-{number:02}", "base_url": f"{simulator}/v1"}
            for number in range(size.providers)
        ],
        "routes": [_route(size, number) for number in range(size.routes)],
        "suites": [_suite(number) for number in range(size.suites)],
        "chains": _chains(size),
        "probing": probing(per_route_per_hour),
    }


def _route(size: Size, number: int) -> dict[str, Any]:
    route = {
        "name": route_name(number),
        "provider": f"simulated-{number % size.providers:02}",
        "model": f"simulated/model-{number:03}",
        "labels": {
            "retention": "none" if number % 4 else "30d",
            "region": ("eu", "us")[number % 2],
        },
        "context_tokens": (32_768, 131_072, 200_000)[number % 3],
    }
    if number % 2:  # The others are left to the price list.
        route["price"] = {"input": 0.2 + number % 7 / 2, "output": 1 + number % 11}
    if number % 5 == 4:
        route["extra_body"] = {"provider": {"only": [f"host-{number % 9}"]}}
    return route


def _suite(number: int) -> dict[str, Any]:
    cases = [
        order_case(
            f"{number}4{case:02}", name=f"order-{case}", segment=SEGMENTS[case % len(SEGMENTS)]
        )
        for case in range(12)
    ]
    return {"name": f"orders-{number}", "cases": cases}


def _chains(size: Size) -> list[dict[str, Any]]:
    rng, names = Random(1), [route_name(number) for number in range(size.routes)]
    chains: list[dict[str, Any]] = [
        {"name": EVERY_ROUTE},
        {"name": SMALL_CHAIN, "routes": names[:SMALL_CHAIN_ROUTES], "latency_budget_ms": 4_000},
        {"name": "heartbeat", "kind": "liveness", "routes": rng.sample(names, 10)},
        {"name": "scored", "rank_by": "reports", "routes": rng.sample(names, 15)},
    ]
    chains += [
        {"name": f"orders-{n}", "suite": f"orders-{n}", "routes": rng.sample(names, 20)}
        for n in range(size.suites)
    ]
    options = [
        {},
        {"latency_budget_ms": 4_000},
        {"labels": {"retention": "none"}},
        {"context_tokens": 100_000, "latency_budget_ms": 2_500},
        {"prefer": "price"},
    ]
    return chains + [
        {
            "name": f"chain-{number:02}",
            "routes": rng.sample(names, rng.randint(10, 40)),
            **options[number % len(options)],
        }
        for number in range(len(chains), size.chains)
    ]


def set_up_django() -> None:
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "controlplane.settings"
    django.setup()


def main() -> None:
    parser = argparse.ArgumentParser(description="Fills an empty database with simulated data.")
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("--simulator", help="such as http://127.0.0.1:9000; default: unused port")
    parser.add_argument("--rate", type=float, default=0, help="probes a route an hour from now on")
    options = parser.parse_args()
    if not os.environ.get("ROUTEPROOF_HOME"):
        sys.exit("Set ROUTEPROOF_HOME to a scratch folder: this must never fill real data.")
    if options.rate and not options.simulator:
        sys.exit("--rate needs --simulator.")
    began = time.monotonic()
    set_up_django()

    from benchmarks.simulated_past import fill
    from controlplane import database
    from routes.models import Route

    database.migrate()
    if Route.objects.exists():
        sys.exit("This database already has routes. Give an empty one.")
    size = SIZES[options.size]
    simulator = options.simulator or f"http://127.0.0.1:{free_port()}"
    counts = fill(size, config(size, simulator, options.rate))
    database.disconnect()
    listed = ", ".join(f"{count:,} {what}" for what, count in counts.items())
    print(f"Simulated in {time.monotonic() - began:.0f} s: {listed}.")


if __name__ == "__main__":
    main()
