"""Probe, rank, block and serve, through real processes."""

import pytest

from controlplane.demo.simulator import Behaviour
from tests.support.server import config_for
from tests.support.waiting import until


@pytest.fixture(params=["embedded", "celery"])
def running(request):
    """A site, and how to start and stop whatever probes for it."""
    site = request.getfixturevalue("site" if request.param == "embedded" else "celery_site")

    def start():
        others = [site.start("worker"), site.start("beat")] if request.param == "celery" else []
        return [site.serve(), *others]

    return site, start


def probes_of(site, route):
    return len(site.listed("probes", route=route, limit=1000))


def test_the_slow_good_route_leads_and_the_hollow_one_stays_blocked(running, simulator):
    site, start = running
    simulator.set("hollow", Behaviour(fault="no_tool_call"))
    simulator.set("fast", Behaviour(pass_rate=0.75))
    simulator.set("slow", Behaviour(latency_ms=150))
    config = config_for(simulator, ["hollow", "fast", "slow"])
    site.apply(config)
    processes = start()

    until(lambda: site.skips() == {"hollow": "blocked"} and site.hops() == ["slow", "fast"])
    [block] = site.listed("blocks")
    assert block["source"] == "probes"
    assert block["evidence"]["witness"] in ("slow", "fast")
    exhibit = site.api.get(f"/probes/{block['evidence']['probes'][0]}").json()
    assert (exhibit["route"], exhibit["reason"]) == ("hollow", "no_tool_call")
    assert exhibit["transcript"]["turns"]

    def wait_for_more_probes():
        count = probes_of(site, "slow")
        until(lambda: probes_of(site, "slow") >= count + 5)

    wait_for_more_probes()
    sent = simulator.requests("hollow")
    simulator.set("hollow", Behaviour())
    site.apply(config, "--prune")
    for process in processes:
        site.stop(process)
    start()
    wait_for_more_probes()

    assert site.skips() == {"hollow": "blocked"}
    assert simulator.requests("hollow") == sent
    assert site.hops() == ["slow", "fast"]
    assert "Traceback" not in site.log
