"""The demo's simulated routes, and the controls that a visitor has over them."""

from typing import Any, NamedTuple

import msgspec

from controlplane.demo.behaviour import Behaviour
from routes.catalog import catalog
from routes.models import Served

CHAIN = "support-agent"
PROVIDER = "simulated"


class Part(NamedTuple):
    about: str
    latency_ms: int
    pass_rate: float
    fault: str = "wrong_arguments"
    past_rate: float | None = None  # In the simulated week. None for a route that is new today.

    def behaviour(self) -> Behaviour:
        return Behaviour(
            latency_ms=self.latency_ms, jitter=0.15, pass_rate=self.pass_rate, fault=self.fault
        )


PARTS = {
    "quick": Part("The fastest. It has just begun to write prose.", 80, 0, "no_tool_call", 0.86),
    "steady": Part("Slow and nearly always right, so it leads.", 1_200, 0.99, past_rate=0.99),
    "thinker": Part("Always right, but over the latency budget.", 3_000, 1, past_rate=1),
    "flaky": Part("Fast, and wrong one time in three.", 250, 0.67, past_rate=0.67),
    "bargain": Part("Middling in every way.", 500, 0.84, past_rate=0.84),
    "newcomer": Part("Added just now. It starts in the middle and climbs.", 700, 0.96),
}
CAST = {name: part.about for name, part in PARTS.items()}


def config(base_url: str) -> dict[str, Any]:
    routes = [
        {
            "name": name,
            "provider": PROVIDER,
            "model": f"simulated-{name}",
            "price": {"input": 0.05, "output": 0.2},
            # One at a time, so that a visitor can watch the newcomer climb.
            "concurrency": 4 if part.past_rate else 1,
        }
        for name, part in PARTS.items()
    ]
    return {
        "providers": [{"name": PROVIDER, "base_url": base_url}],
        "routes": routes,
        "chains": [{"name": CHAIN, "latency_budget_ms": 2_000}],
        "probing": {"per_route_per_hour": 3_600, "daily_usd": 50},
    }


def turn_leader_hollow() -> str:
    leader = Served.objects.filter(chain__name=CHAIN).values_list("first_hop", flat=True).first()
    if leader not in PARTS:
        return "No simulated route is leading. Heal them, and unblock one."
    assert leader
    _direct(leader, PARTS[leader]._replace(pass_rate=0, fault="no_tool_call", latency_ms=80))
    return f"{leader} now writes prose where a tool call belongs. Watch the chain."


def heal_all() -> str:
    for name, part in PARTS.items():
        _direct(name, part._replace(pass_rate=part.pass_rate or 0.9, fault="wrong_arguments"))
    return "Every route calls tools again. A blocked one stays blocked until you unblock it."


def _direct(route: str, part: Part) -> None:
    """The simulator lives in another process than the pages."""
    import httpx2

    simulator = catalog().providers[PROVIDER].spec.base_url.removesuffix("/v1")
    httpx2.post(
        f"{simulator}/_behaviour/simulated-{route}",
        content=msgspec.json.encode(part.behaviour()),
        trust_env=False,
    ).raise_for_status()
