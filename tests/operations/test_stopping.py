"""SIGTERM, and a web process that dies."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil
import pytest

from controlplane.demo.simulator import Behaviour
from tests.operations.support import probe_count, sql
from tests.support.server import config_for
from tests.support.waiting import until

NO_PROBES = {"per_route_per_hour": 0}


def waiting_polls(site, pool, count):
    """Each is seen as a gateway of its own once the server holds it."""
    etag = site.api.get("/chains/main/current").headers["ETag"]

    def poll(number):
        headers = {"If-None-Match": etag, "Routeproof-Gateway": f"g{number}"}
        return site.api.get("/chains/main/current?wait=60", headers=headers)

    polls = [pool.submit(poll, number) for number in range(count)]
    until(lambda: len(site.listed("gateways")) == count)
    return polls


@pytest.mark.parametrize(
    ("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)]
)
def test_a_stop_answers_the_waiting_polls(site, simulator, send, number):
    site.apply(config_for(simulator, ["a"], probing=NO_PROBES))
    server = site.serve("--workers", 2)
    with ThreadPoolExecutor(20) as pool:
        polls = waiting_polls(site, pool, 20)
        send(server.pid, number)
        assert [poll.result(30).status_code for poll in polls] == [304] * 20
    assert server.wait(30) == 0
    assert "Traceback" not in site.log


def test_polls_past_the_limit_are_turned_away(site, simulator):
    site.env["ROUTEPROOF_MAX_WAITING_POLLS"] = "3"
    site.apply(config_for(simulator, ["a"], probing=NO_PROBES))
    site.serve()
    with ThreadPoolExecutor(4) as pool:
        polls = waiting_polls(site, pool, 4)
        assert site.hops() == ["a"]
        site.stop()
        assert sorted(poll.result().status_code for poll in polls) == [304, 304, 304, 429]


@pytest.mark.parametrize("prober", ["serve", "worker"])
def test_a_stop_hands_back_probes_in_flight_and_blames_nobody(request, simulator, prober):
    site = request.getfixturevalue("site" if prober == "serve" else "celery_site")
    simulator.set("a", Behaviour(latency_ms=50_000))
    site.apply(config_for(simulator, ["a"]))
    if prober == "worker":
        site.start("beat")
    start = site.serve if prober == "serve" else lambda: site.start("worker")
    process = start()
    until(lambda: simulator.requests("a"))

    assert site.stop(process) == 0
    assert sql(site, "SELECT DISTINCT holder FROM evaluations_job") == [("",)]
    simulator.set("a", Behaviour())
    start()
    until(lambda: probe_count(site) >= 3)
    assert sql(site, "SELECT DISTINCT outcome FROM evaluations_probe") == [("pass",)]
    assert "Traceback" not in site.log


def test_a_web_process_that_dies_is_replaced(site):
    server = psutil.Process(site.serve().pid)
    until(lambda: "is serving" in site.log)
    [web] = [child for child in server.children() if child.net_connections("tcp")]
    web.kill()

    def answers():
        try:
            return httpx2.get(f"{site.url}/readyz").is_success
        except httpx2.TransportError:
            return False

    until(lambda: not web.is_running() and answers())
