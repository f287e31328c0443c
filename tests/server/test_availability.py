"""Rules 3 and 7: latency budgets, routes that are down, and a prober that is cut off."""

from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from controlplane import attention
from controlplane.demo.simulator import Behaviour, Simulator
from evaluations import controls
from evaluations.books import Books
from evaluations.latency import percentiles
from tests.support.clockwork import USUAL, attempt

DOWN = Behaviour(fault="server_error")


def problems():
    return {problem.kind for problem in attention.problems(Books())}


@settings(derandomize=True)
@given(st.lists(st.integers(1, 1_000), max_size=60), st.integers(1_001, 10**6))
def test_rule_3_a_skip_needs_five_samples_and_more_than_one_slow_reply(quick, slow):
    _, p95 = percentiles((ms, 1) for ms in [*quick, slow])
    assert p95 is None if len(quick) < 4 else p95 <= 1_000


def test_rule_3_a_budget_drops_the_slow_route_for_that_request_and_never_serves_a_weak_one(
    world, simulator
):
    simulator.set("weak", Behaviour(pass_rate=0.1))
    world.set_up(["slow", "weak"])
    world.run(60)
    world.report([[attempt("slow", latency_ms=3_000)]] * 5)

    assert world.hops() == ["slow"]
    assert world.chain(query="budget_ms=5000").hops[0].timeout_ms == 5_000
    tight = world.chain(query="budget_ms=1000")
    assert (tight.status, [hop.route for hop in tight.hops]) == ("degraded", ["slow"])
    assert tight.hops[0].timeout_ms > 3_000
    assert world.skips(query="budget_ms=1000") == {"weak": "low_quality"}


def test_rule_3_live_latency_skips_a_route_for_an_hour(world, simulator):
    simulator.set("second", Behaviour(pass_rate=0.75))
    world.set_up(["first", "second"], chain={"latency_budget_ms": 4_000})
    world.run(600)
    timeout = [attempt("first", "timeout", latency_ms=3_999), attempt("second", latency_ms=900)]
    world.report([[attempt("first", latency_ms=900)]] * 6 + [timeout])
    assert world.hops() == ["first", "second"]

    world.report([timeout])
    assert world.skips() == {"first": "over_budget"}
    assert world.hops(query="budget_ms=9000") == ["first", "second"]
    world.run(3_590)
    assert world.skips() == {"first": "over_budget"}
    world.run(20)
    assert world.hops() == ["first", "second"]


def test_rule_3_a_probe_that_times_out_counts_as_over_budget(world, simulator):
    simulator.set("stalls", Behaviour(fault="timeout", pass_rate=0.6))
    routes = ["good", {"name": "stalls", "timeout_ms": 500}]
    world.set_up(routes, chain={"latency_budget_ms": 9_000})
    world.run(3_600, until=world.skips)
    assert world.skips() == {"stalls": "over_budget"}


def test_rule_7_a_route_is_down_after_three_failures_until_two_get_through(world, simulator):
    world.set_up(["a", "b"])
    world.run(60)
    quality = world.explained()["a"].quality
    simulator.set("a", DOWN)
    world.run(1_800, until=world.skips)
    assert world.skips() == {"a": "down"}
    assert world.probes("a", outcome="unavailable") == 3
    assert abs(world.explained()["a"].quality - quality) < 0.02

    passes = world.probes("a", outcome="pass")
    simulator.set("a", Behaviour())
    assert world.run(1_800, until=lambda: not world.skips()) < 310
    assert world.probes("a", outcome="pass") == passes + 2


def test_rule_7_a_route_that_hung_is_not_held_over_budget_once_it_is_back(world, simulator):
    world.set_up([{"name": "a", "timeout_ms": 1_000}, "b"], chain={"latency_budget_ms": 9_000})
    world.run(60)
    simulator.set("a", Behaviour(fault="timeout"))
    world.run(3_600, until=lambda: world.skips() == {"a": "down"})
    assert world.skips() == {"a": "down"}

    simulator.set("a", Behaviour())
    world.run(330)
    assert world.skips() == {}


def test_rule_7_live_successes_overrule_failing_probes_for_a_while(world, simulator):
    simulator.set("a", DOWN)
    world.set_up(["a", "b"])
    world.run(300)
    assert world.skips() == {"a": "down"}
    world.report([[attempt("a", latency_ms=100)]])
    assert world.skips() == {}
    world.run(310)
    assert world.skips() == {"a": "down"}


def test_rule_7_routes_that_are_all_down_are_served_but_blocked_ones_never(world, simulator):
    simulator.set("b", Behaviour(pass_rate=0.75))
    world.set_up(["a", "b"])
    world.run(600)
    for name in "ab":
        simulator.set(name, DOWN)
    world.run(3_600)
    assert (world.chain().status, world.hops()) == ("degraded", ["a", "b"])
    assert world.explained()["a"].why == "It is down, and served for want of another."

    for name in "ab":
        controls.block(route=name, reason="Out.", actor="test")
    assert (world.chain().status, world.hops()) == ("empty", [])
    assert "empty" in problems()


def test_rule_7_when_most_providers_fail_together_nothing_changes(world):
    providers = {name: Simulator().start() for name in "abcde"}
    world.apply(
        {
            "providers": [{"name": n, "base_url": p.base_url()} for n, p in providers.items()],
            "routes": [{"name": name, "provider": name, "model": name} for name in providers],
            "chains": [{"name": "main"}],
            "probing": USUAL,
        }
    )
    try:
        world.run(1_800)
        for provider in providers.values():
            provider.stop()
        world.run(5)
        before = world.chain()
        world.run(1_800)
        assert world.chain() == before
        assert problems() == {"blind"}

        for name in "bcde":
            providers[name].start()
        world.run(1_800)
        assert world.skips() == {"a": "down"}
        assert problems() == {"down"}
    finally:
        for provider in providers.values():
            provider.stop()


def test_a_bad_key_backs_off_and_an_edit_retries_at_once(world, simulator):
    simulator.set("a", Behaviour(fault="auth"))
    config = world.set_up(["a"])
    world.run(4 * 3_600)
    assert world.probes("a") < 20
    assert "bad_key" in problems()

    simulator.set("a", Behaviour())
    config["routes"][0]["labels"] = {"edited": "yes"}
    world.apply(config)
    world.run(10)
    assert world.explained()["a"].measured


def test_retry_after_is_honoured(world, simulator):
    simulator.set("a", Behaviour(fault="rate_limited", retry_after_s=900))
    world.set_up(["a"])
    world.run(890)
    assert world.probes("a") == 1
    world.clock.shift(timedelta(seconds=20))
    world.run(2)
    assert world.probes("a") == 2
