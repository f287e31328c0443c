"""Routeproof's own parts fail, on real PostgreSQL, Redis and Celery, while gateways poll."""

import signal
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest
from redis import Redis

from controlplane.celery import MAX_QUEUED, QUEUE
from controlplane.demo.simulator import Behaviour, Simulator
from tests.operations.support import (
    Browser,
    Poller,
    batch,
    hops_of,
    meanwhile,
    probe_count,
    sql,
    throughout,
)
from tests.support.server import Site, config_for
from tests.support.services import Postgres
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def probing_goes_on(site, more=6):
    count = probe_count(site)
    until(lambda: probe_count(site) >= count + more, timeout=90)


def assert_nobody_was_blamed(site):
    assert sql(site, "SELECT DISTINCT outcome FROM evaluations_probe") == [("pass",)]
    assert not site.listed("blocks")
    assert not site.listed("events", action="route.down")


def test_probing_outlives_a_killed_worker_a_lost_redis_and_a_second_beat(
    celery_site, simulator, redis
):
    site, routes = celery_site, ["a", "b", "c"]
    for route in routes:
        simulator.set(route, Behaviour(latency_ms=400))
    site.apply(config_for(simulator, routes))
    worker, _, _ = site.start("worker"), site.start("beat"), site.start("beat")
    site.serve()
    running = "SELECT id FROM evaluations_job WHERE state = 'running'"

    with meanwhile(poller := Poller(site)):
        probing_goes_on(site)
        while True:  # Until the kill lands in mid-probe.
            until(lambda: sql(site, running))
            site.stop(worker, signal.SIGKILL)
            orphans = set(sql(site, running))
            worker = site.start("worker")
            if orphans:
                break
        probing_goes_on(site)

        for _ in range(20):
            Redis.from_url(redis.url).flushall()
            time.sleep(0.1)
        probing_goes_on(site)

        redis.stop()
        time.sleep(3)
        redis.start()
        probing_goes_on(site)
        until(lambda: not orphans & set(sql(site, running)))

    assert site.stop(worker) == 0
    until(lambda: not sql(site, "SELECT id FROM evaluations_job WHERE state = 'done'"))
    counted = probe_count(site)
    distinct = 'SELECT DISTINCT route_id, "case", at FROM evaluations_probe'
    assert counted == len(sql(site, distinct)) <= sum(map(simulator.probes, routes))
    assert sql(site, "SELECT SUM(count) FROM evaluations_rollup WHERE span = 3600") == [(counted,)]
    assert_nobody_was_blamed(site)
    assert {(chain["status"], len(chain["hops"])) for chain in poller.chains} == {("ok", 3)}

    queue = Redis.from_url(redis.url)
    queue.delete(QUEUE)
    until(lambda: queue.llen(QUEUE) >= MAX_QUEUED)
    time.sleep(4)
    assert queue.llen(QUEUE) <= MAX_QUEUED + 1, "Ticks pile up while no worker runs."


@contextmanager
def stopped(postgres):
    postgres.stop()
    yield
    postgres.start()


@contextmanager
def frozen(postgres):
    parent = psutil.Process(postgres.process.pid)
    parent.suspend()
    with ExitStack() as thaw:
        thaw.callback(parent.resume)
        for child in parent.children():
            with suppress(psutil.NoSuchProcess):
                child.suspend()
                thaw.callback(child.resume)
        yield


@pytest.mark.parametrize("outage", [stopped, frozen])
def test_gateways_are_served_through_30_seconds_without_the_database(
    outage, tmp_path, simulator, redis, webhook
):
    with (
        Postgres() as postgres,
        Site(
            tmp_path, DATABASE_URL=postgres.url(), REDIS_URL=redis.url, ALERT_URLS=webhook.url
        ) as site,
    ):
        site.apply(config_for(simulator, ["a", "b"]))
        site.start("worker"), site.start("beat"), site.serve("--workers", 2)
        api, browser = site.api, Browser(site.url)

        def writes_are_refused():
            began = time.monotonic()
            for refusal in (
                api.post("/routes/a/block", json={"reason": "During the outage."}),
                api.post("/reports", json=batch("a")),
            ):
                assert refusal.status_code == 503
                assert "database is not answering" in refusal.json()["detail"]
                assert refusal.headers["Retry-After"]
            assert time.monotonic() - began < 30

        with meanwhile(poller := Poller(site)):
            probing_goes_on(site)
            with outage(postgres):
                throughout(30, writes_are_refused)
                assert site.hops()
                assert browser.get("/readyz").raise_for_status().json() == {"status": "stale"}
                page = browser.get("/", headers={"Accept": "text/html"})
                assert (page.status_code, page.headers["Content-Type"][:9]) == (503, "text/html")
                until(lambda: webhook.titles == ["The database is not answering"])

            until(lambda: browser.get("/readyz").json() == {"status": "ok"})
            probing_goes_on(site)
            until(lambda: len(webhook.titles) > 1)
            assert webhook.titles[1:] == ["Resolved: The database is not answering"]
            assert_nobody_was_blamed(site)
            api.post("/routes/a/block", json={"reason": "After it."}).raise_for_status()
            until(lambda: hops_of(poller.chains[-1]) == ["b"])

        assert poller.stale
        assert all(process.poll() is None for process in site.processes)
        assert "Traceback" not in site.log


def test_rule_5_no_publish_brings_a_blocked_route_back(celery_site, simulator):
    site, routes = celery_site, ["a", "b", "c", "d", "e"]
    for seed, route in enumerate(routes):  # Moving scores keep the workers publishing.
        simulator.set(route, Behaviour(pass_rate=0.8, seed=seed, latency_ms=20))
    busy = {"per_route_per_hour": 20_000, "daily_usd": 1e6}
    site.apply(config_for(simulator, routes, probing=busy))
    site.start("worker"), site.start("worker"), site.start("beat"), site.serve("--workers", 2)
    token, rounds = site.token("operator"), []

    def operator(route):
        http = site.client(token)  # One connection, so one web process.

        def block_and_unblock():
            http.post(f"/routes/{route}/block", json={"reason": "on"}).raise_for_status()
            for _ in range(10):
                assert route not in hops_of(http.get("/chains/main/current").json())
                time.sleep(0.02)
            http.post(f"/routes/{route}/unblock", json={"reason": "off"}).raise_for_status()
            rounds.append(route)
            time.sleep(0.3)

        return block_and_unblock

    def workers_published():
        causes = sql(site, "SELECT cause FROM routes_snapshot")
        return causes.count(("The evidence changed.",))

    probing_goes_on(site)
    before = workers_published()
    with meanwhile(Poller(site), *map(operator, routes[:3])):
        until(lambda: len(rounds) >= 60 and workers_published() >= before + 15, 200, every=1)

    # Every version ever published, against the blocks that held at that moment.
    published_while_blocked = sql(
        site,
        "SELECT r.name, s.document::json FROM routes_snapshot s JOIN routes_block b "
        "ON s.at BETWEEN b.at AND b.lifted_at JOIN routes_route r ON r.id = b.route_id",
    )
    assert len(published_while_blocked) > len(rounds)
    for route, chain in published_while_blocked:
        assert {"route": route, "reason": "blocked"} in chain["skipped"]


@pytest.mark.parametrize("providers", [3, 1])
def test_rule_7_a_prober_that_is_cut_off_changes_nothing_and_alerts_once(
    providers, celery_site, webhook
):
    site, routes = celery_site, {"best": 1.0, "good": 0.8, "fair": 0.6}
    site.env["ROUTEPROOF_ALERT_URLS"] = webhook.url
    with ExitStack() as running:
        simulators = [running.enter_context(Simulator()) for _ in range(providers)]
        config = config_for(simulators[0], routes)
        config["chains"].append({"name": "other", "routes": ["good", "fair"]})
        config["providers"] = [
            {"name": f"p{n}", "base_url": simulator.base_url()}
            for n, simulator in enumerate(simulators)
        ]
        for n, route in enumerate(config["routes"]):
            route["provider"] = f"p{n % providers}"
            simulators[n % providers].set(route["name"], Behaviour(pass_rate=routes[route["name"]]))
        site.apply(config)
        site.start("worker"), site.start("beat"), site.serve("--workers", 2)
        site.start("serve", "--port", Site(site.folder / "second").port)  # It alerts too.
        until(lambda: probe_count(site) > 60 and site.hops()[0] == "best", timeout=120)

        for simulator in simulators:
            simulator.stop()
        until(lambda: site.listed("probes", outcome="unavailable"))
        orders = {name: site.hops(name) for name in ("main", "other")}

        def nothing_changes():
            assert {name: site.hops(name) for name in orders} == orders
            assert len(webhook.alerts) <= 1

        if (
            providers == 1
        ):  # With nobody to compare it with, its routes go down, and all are served.
            until(lambda: webhook.alerts)
        with meanwhile(Poller(site), nothing_changes, every=0.2):
            until(lambda: webhook.alerts)
            time.sleep(15)
        assert not site.listed("blocks")
        [alert] = webhook.alerts
        assert ("failing together" if providers > 1 else "is degraded") in alert["title"]

        for simulator in simulators:
            simulator.start()
        until(lambda: len(webhook.alerts) > 1, timeout=90)
        assert webhook.titles[1].startswith("Resolved: ")
