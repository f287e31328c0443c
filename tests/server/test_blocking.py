"""Rules 5 and 6, through the scheduler."""

from datetime import timedelta

import pytest
from django.utils import timezone

from controlplane.demo.simulator import Behaviour
from evaluations import controls
from routes.models import Event, Snapshot
from routes.validation import Invalid
from tests.support.clockwork import attempt
from tests.support.server import config_for
from tests.support.suites import order_case, orders

HOLLOW = Behaviour(fault="no_tool_call")


@pytest.fixture
def config(world, simulator):
    """With `hollow` blocked, and since healed."""
    simulator.set("hollow", HOLLOW)
    config = world.set_up(["good", "hollow"])
    world.run(300, until=world.blocked)
    assert world.skips() == {"hollow": "blocked"}
    simulator.set("hollow", Behaviour())
    return config


def test_rule_5_an_automatic_block_never_expires_and_stops_probes(world, simulator, config):
    world.run(10)
    sent = simulator.requests("hollow")
    world.clock.shift(timedelta(days=400))
    world.run(900)

    assert world.skips() == {"hollow": "blocked"}
    assert simulator.requests("hollow") == sent


@pytest.mark.parametrize(
    "steps",
    [
        [[{"name": "hollow", "labels": {"a": "b"}}]],
        [[{"name": "hollow", "model": "another"}]],
        [[{"name": "renamed", "model": "hollow"}]],
        [[], ["hollow"]],
        [[], [{"name": "renamed", "model": "hollow"}]],
        [[{"name": "renamed", "model": "hollow"}], ["hollow"]],
        [[{"name": "hollow", "model": "another"}], [{"name": "renamed", "model": "another"}]],
        [["hollow", {"name": "twin", "model": "hollow"}]],
        [["other"], [{"name": "other", "model": "hollow"}]],
    ],
)
def test_rule_5_no_edit_lifts_a_block(world, simulator, config, steps):
    for routes in steps:
        world.apply(config_for(simulator, ["good", *routes]), prune=True)
    assert world.hops() == ["good"]
    assert set(world.skips().values()) == {"blocked"}


def test_a_manual_block_follows_a_rename_in_two_steps_until_it_is_lifted(world, simulator):
    def named(*names):
        routes = [{"name": name, "model": "same"} for name in names]
        world.apply(config_for(simulator, routes), prune=True)

    named("old")
    controls.block(route="old", reason="Leaks data.", actor="test")
    named("old", "new")
    named("new")
    assert world.skips() == {"new": "blocked"}

    controls.unblock(route="new", reason="Fixed.", actor="test")
    named("newer")
    assert world.hops() == ["newer"]


def test_rule_5_renaming_the_provider_lifts_no_block(world, config):
    config["providers"][0] |= {"name": "new", "base_url": config["providers"][0]["base_url"] + "/"}
    config["routes"] = [
        {**r, "provider": "new", "name": f"{r['name']}-2"} for r in config["routes"]
    ]
    world.apply(config, prune=True)
    assert world.skips() == {"hollow-2": "blocked"}


def test_rule_5_a_hand_test_does_not_unblock_and_an_unblocked_route_starts_neutral(world, config):
    assert {probe.outcome for probe in world.test_by_hand("hollow")} == {"pass"}
    assert world.skips() == {"hollow": "blocked"}

    controls.unblock(route="hollow", reason="Fixed upstream.", actor="test")
    good, fresh = world.chain().hops
    assert (fresh.route, fresh.measured, fresh.quality) == ("hollow", False, good.quality)
    world.run(30)
    assert world.explained()["hollow"].measured
    assert not world.blocked()


def test_rule_5_a_pin_cannot_serve_a_blocked_route(world, config):
    controls.pin(chain="main", routes=["hollow"], reason="Trying it.", actor="test")
    assert world.hops() == ["good"]


def test_rule_5_an_operators_suite_blocks_only_in_the_chains_that_use_it(world, simulator):
    simulator.set("picky", Behaviour(fault="no_tool_call", cases=("order-1", "order-2", "order-3")))
    config = config_for(simulator, ["good", "picky"], suites=[orders()], chain={"suite": "orders"})
    config["chains"].append({"name": "general"})
    world.apply(config)
    world.run(30, until=world.blocked)
    assert (world.skips(), world.skips("general")) == ({"picky": "blocked"}, {})

    # Neither renaming the suite, nor then the chain, lifts it.
    config["suites"][0]["name"] = config["chains"][0]["suite"] = "renamed"
    world.apply(config, prune=True)
    config["chains"][0]["name"] = "moved"
    world.apply(config, prune=True)
    assert (world.skips("moved"), world.skips("general")) == ({"picky": "blocked"}, {})


def test_rule_5_a_manual_block_may_name_a_chain_and_expire(world, simulator):
    config = config_for(simulator, ["a", "b"], probing={"per_route_per_hour": 0})
    config["chains"].append({"name": "other"})
    world.apply(config)
    soon = timezone.now() + timedelta(minutes=5)
    controls.block(route="a", chain="main", reason="Maintenance.", actor="test", expires_at=soon)
    assert (world.skips(), world.skips("other")) == ({"a": "blocked"}, {})

    world.run(290)
    assert world.skips() == {"a": "blocked"}
    world.run(20)
    assert world.skips() == {}
    with pytest.raises(Invalid, match="is not blocked"):
        controls.unblock(route="a", reason="Again.", actor="test")


@pytest.mark.parametrize("fault", ["server_error", "rate_limited", "auth", "wrong_arguments"])
def test_rule_6_only_breaches_block(world, simulator, fault):
    simulator.set("failing", Behaviour(fault=fault))
    world.set_up(["good", "failing"])
    world.run(3 * 3600)

    assert world.probes("failing", reason=fault) >= 8
    assert not world.blocked()


@pytest.mark.parametrize("cases", [1, 4])
def test_rule_6_a_case_that_no_route_can_pass_blocks_nobody(world, simulator, cases):
    for name in "abc":
        simulator.set(name, Behaviour(fault="no_tool_call", cases=("order-1",)))
    world.set_up(list("abc"), suites=[orders(cases)], chain={"suite": "orders"})
    world.run(2 * 3600)
    world.test_by_hand(times=10)

    assert not world.blocked()
    assert sorted(world.hops()) == list("abc")


def test_rule_6_every_route_breaching_at_once_degrades_and_blocks_nobody(world, simulator):
    world.set_up(list("abc"))
    world.run(1800)
    for name in "abc":
        simulator.set(name, HOLLOW)
    world.run(2 * 3600)
    assert (world.chain().status, world.blocked()) == ("degraded", set())
    assert world.hops()


def test_rule_6_correcting_a_case_does_not_make_a_witness_to_its_old_breaches(world, simulator):
    for name in "ab":
        simulator.set(name, HOLLOW)
    config = world.set_up(list("ab"), suites=[orders(2)], chain={"suite": "orders"})
    world.run(300)
    for name in "ab":
        simulator.set(name, Behaviour())
    config["suites"][0]["cases"][0] = order_case(1, system="Use the tools.")
    world.apply(config)
    world.test_by_hand("a", times=5)

    assert (world.chain().status, world.blocked()) == ("ok", set())


@pytest.mark.parametrize("cases", [1, 3])
def test_hand_tests_alone_block_a_hollow_route(world, simulator, cases):
    simulator.set("hollow", HOLLOW)
    world.set_up(["good", "hollow"], suites=[orders(cases)], chain={"suite": "orders"})
    world.test_by_hand(times=12 // cases)
    assert world.blocked() == {"hollow"}


def test_a_route_that_passes_probes_and_breaches_half_of_its_requests_is_blocked(world, simulator):
    config = world.set_up(["sly", "good"])
    world.apply({"chains": [{"name": "other"}]})
    world.run(60)
    pair = [[attempt("sly")], [attempt("sly", "no_tool_call"), attempt("good")]]
    for _ in range(10):
        world.report(pair * 10)

    assert (world.skips(), world.skips("other")) == ({"sly": "blocked"}, {})
    world.apply(config)
    assert world.skips() == {"sly": "blocked"}


def test_a_caller_that_wrongly_expects_calls_blocks_nobody(world):
    world.set_up(["a", "b"])
    world.run(60)
    world.report([[attempt("a", "no_tool_call"), attempt("b", "no_tool_call")]] * 2_000)
    assert (world.chain().status, world.blocked()) == ("degraded", set())

    world.clock.shift(timedelta(hours=1))
    world.run(60)
    assert world.chain().status == "ok"


def test_a_reported_breach_brings_probes_forward(world):
    world.set_up(list("abcd"))
    world.run(600)
    last = world.hops()[-1]
    before = world.probes(last)
    world.report([[attempt(last, "no_tool_call")]])
    world.run(5)
    assert world.probes(last) > before


def test_a_chain_is_not_degraded_while_a_witness_is_being_asked(world, simulator):
    world.set_up(["a", "b"])
    world.run(900)
    simulator.set(world.hops()[0], HOLLOW)
    world.run(1_800, until=world.blocked)

    assert len(world.blocked()) == 1
    assert set(Snapshot.objects.values_list("status", flat=True)) == {"ok"}


def test_passing_pings_do_not_strike_out_a_hollow_routes_breaches(world, simulator):
    simulator.set("hollow", HOLLOW)
    world.set_up(["good", "hollow"])
    world.apply({"chains": [{"name": "ping", "kind": "liveness"}]})
    world.run(3_600)

    assert world.skips() == {"hollow": "blocked"}
    assert world.explained()["hollow"].samples >= 6
    assert not Event.objects.filter(action="route.capability_refuted").exists()
