"""From a verdict to a waiting gateway's holding the chain that it changed, at the default rate.

The first hop of the chain of every route starts to give wrong answers, and is tested one probe at
a time. The clock starts when the deciding probe did, a few milliseconds before its verdict.
"""

import time
from collections.abc import Iterator
from datetime import datetime
from statistics import median

from benchmarks.datasets import EVERY_ROUTE
from benchmarks.figures import Figure
from benchmarks.rig import Install, Providers, Rig

CHAIN = f"/chains/{EVERY_ROUTE}"
WORK = "Verdict to published chain"


def run(rig: Rig) -> Iterator[Figure]:
    for setting in rig.settings:
        if setting.size != rig.sizes[-1]:
            continue
        with rig.providers() as providers, rig.copy(setting) as site:
            site.serve()
            site.probe_at(12)
            delays = [_unseat(site, providers) for _ in range(rig.scaled(5, 2))]
        yield Figure(f"{WORK}, median", str(setting), median(delays), "ms")
        yield Figure(f"{WORK}, worst of {len(delays)}", str(setting), max(delays), "ms", 1_000)


def _unseat(site: Install, providers: Providers) -> float:
    leader = site.chain(EVERY_ROUTE)["hops"][0]
    route = leader["route"]
    site.api.patch(f"/routes/{route}", json={"concurrency": 1}).raise_for_status()
    providers.set(leader["model"], fault="wrong_arguments")
    reply = site.api.get(f"{CHAIN}/current")
    if reply.json()["hops"][0]["route"] != route:  # A routine probe got there first.
        return _unseat(site, providers)
    site.post(f"/routes/{route}/probe", suite="tool-contract")
    while (chain := reply.json())["hops"][0]["route"] == route:
        held, last = {"If-None-Match": reply.headers["ETag"]}, chain["version"]
        reply = site.api.get(f"{CHAIN}/current?wait=30", headers=held)
        arrived = time.time()
        assert reply.status_code == 200, f"{route} is still first."
    newest_first = site.listed(f"chains/{EVERY_ROUTE}/versions")
    decided = [v for v in newest_first if v["version"] > last and v["first_hop"] != route][-1]
    probe = site.listed("probes", route=route, outcome="wrong", until=decided["at"])[0]
    return 1000 * (arrived - datetime.fromisoformat(probe["at"]).timestamp())
