"""How many probes run, what they may cost, and that each counts once."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db.models import Sum

from controlplane.demo.simulator import Behaviour
from evaluations import spend
from evaluations.books import Books
from evaluations.models import Job, Probe, Rollup
from evaluations.running import run_job
from evaluations.scheduling import tick
from evaluations.suites.specs import SuiteSpec
from tests.support.server import config_for
from tests.support.suites import orders
from tests.support.waiting import until

A_CENT = {"price": {"request": 0.005}}  # A probe of `orders` has two turns.


def spent():
    return Probe.objects.aggregate(usd=Sum("cost_usd"))["usd"] or 0


def test_chains_that_share_routes_do_not_pay_twice(world):
    world.set_up(list("abcd"))
    world.apply({"chains": [{"name": f"also-{n}"} for n in range(5)]})
    world.run(600)
    before = Probe.objects.count()
    world.run(4 * 3_600)
    assert Probe.objects.count() - before == pytest.approx(4 * 12 * 4, rel=0.2)


def test_the_cap_is_spread_across_the_day_and_holds(world):
    routes = [{"name": name, **A_CENT} for name in "abcde"]
    probing = {"per_route_per_hour": 60, "daily_usd": 3}
    world.set_up(routes, suites=[orders()], chain={"suite": "orders"}, probing=probing)
    world.run(11.5 * 3_600)
    assert 1 < spent() < 2
    world.run(11.9 * 3_600)
    assert 2 < spent() <= 3

    books = Books()
    forecast = spend.forecast(books.ledger, books.catalog.probing)
    assert forecast.binds
    assert forecast.spent_today_usd == pytest.approx(spent())
    assert forecast.allowed_per_route_per_hour == pytest.approx(2.4 / 0.01 / 24 / 5)
    days = Rollup.objects.filter(span=Rollup.DAY).aggregate(usd=Sum("cost_usd"))
    assert days["usd"] == pytest.approx(spent())


def test_hand_tests_run_past_the_cap_and_scheduled_probes_resume_the_next_day(world):
    probing = {"per_route_per_hour": 600, "daily_usd": 0.05}
    world.set_up(
        [{"name": "a", **A_CENT}], suites=[orders()], chain={"suite": "orders"}, probing=probing
    )
    assert len(world.test_by_hand(times=3)) == 9
    world.run(22 * 3_600)
    assert world.probes("a") == 9
    assert Books().ledger.capped
    world.run(12 * 3_600)
    assert world.probes("a") > 9


def test_concurrency_is_limited_by_route_and_by_provider(world, simulator):
    config = config_for(simulator, [{"name": "one", "concurrency": 1}, "b", "c"])
    config["providers"][0]["concurrency"] = 5
    world.apply(config)
    for job in tick():  # The first probe of each route goes alone.
        run_job(job)
    tick(), tick()
    assert Job.objects.count() == 5
    assert Job.objects.filter(route__name="one").count() <= 1


def test_a_job_that_is_delivered_twice_runs_once_and_a_lost_one_runs_again(world, simulator):
    world.set_up(["a"], suites=[orders()], chain={"suite": "orders"})
    [job] = tick()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run_job, [job] * 4))
    assert simulator.probes("a") == 1

    assert tick()  # These are never delivered.
    world.run(60)
    assert world.explained()["a"].samples == simulator.probes("a") >= 8


def test_verdicts_from_several_workers_count_once_and_the_cap_holds(celery_site, simulator):
    site, names = celery_site, list("abcdef")
    for name in names:
        simulator.set(name, Behaviour(latency_ms=20))
    routes = [{"name": name, "price": {"request": 0.5}} for name in names]
    suite = orders()
    probing = {"per_route_per_hour": 100_000, "daily_usd": 10**8}
    config = config_for(
        simulator, routes, suites=[suite], chain={"suite": "orders"}, probing=probing
    )
    simulator.learn(SuiteSpec.parse(suite))
    site.apply(config)
    for command in ("worker", "worker", "worker", "beat", "beat"):
        site.start(command)
    site.serve()
    until(lambda: sum(map(simulator.probes, names)) > 300)

    def spent_today():
        return site.api.get("/spend").json()["spent_today_usd"]

    # A cap of what is spent already stops them, whatever is in flight.
    site.api.post("/config", json={"probing": {**probing, "daily_usd": 1}}).raise_for_status()
    until(lambda: spent_today() == sum(map(simulator.probes, names)) > 0)
    total = spent_today()
    time.sleep(2)
    assert sum(map(simulator.probes, names)) == total
    rows = site.api.get("/chains/main/ranking").json()["routes"]
    assert {row["route"]: row["samples"] for row in rows} == {n: simulator.probes(n) for n in names}


def test_many_workers_together_stay_under_the_cap(celery_site, simulator):
    site, names = celery_site, [f"r{n}" for n in range(12)]
    routes = [{"name": name, "price": {"request": 0.5}} for name in names]
    probing = {"per_route_per_hour": 100_000, "daily_usd": 40}
    config = config_for(
        simulator, routes, suites=[orders()], chain={"suite": "orders"}, probing=probing
    )
    simulator.learn(SuiteSpec.parse(orders()))
    site.apply(config)
    for command in ("worker", "worker", "worker", "beat"):
        site.start(command)
    until(lambda: sum(map(simulator.probes, names)) >= 8)
    time.sleep(5)
    assert sum(map(simulator.requests, names)) * 0.5 <= 40
