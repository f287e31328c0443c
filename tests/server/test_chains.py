"""What a chain serves: rules 2, 4 and 8 to 11, segments, pins and versions."""

from datetime import timedelta

import pytest
from django.utils import timezone

from controlplane.demo.simulator import Behaviour
from evaluations import controls, inspecting
from evaluations.books import Books
from routes.models import Event, Snapshot
from routes.validation import Invalid
from tests.support.clockwork import attempt
from tests.support.suites import order_case, orders

MANUAL = {"per_route_per_hour": 0}


@pytest.fixture
def graded(world, simulator):
    """Three routes of clearly different quality, with no probes but those by hand."""
    simulator.set("fair", Behaviour(pass_rate=0.8))
    simulator.set("poor", Behaviour(pass_rate=0.6))
    config = world.set_up(["poor", "fair", "best"], probing=MANUAL)
    world.test_by_hand()
    assert world.hops() == ["best", "fair", "poor"]
    return config


def test_rule_2_latency_alone_never_reorders(world, graded):
    for latencies in ([3_000, 200, 10], [10, 3_000, 200]):
        world.clock.shift(timedelta(hours=2))
        for name, latency in zip(["best", "fair", "poor"], latencies, strict=True):
            world.report([[attempt(name, latency_ms=latency)]] * 50)
        assert world.hops() == ["best", "fair", "poor"]
    assert world.hops(query="budget_ms=2000") == ["best", "poor"]


def test_rule_4_an_unmeasured_route_sits_in_the_middle(world, graded):
    world.apply({"routes": [{"name": "new", "provider": "sim", "model": "new"}]})
    hops = {hop.route: hop for hop in world.chain().hops}

    assert list(hops) == ["best", "fair", "new", "poor"]
    assert (hops["new"].measured, hops["new"].quality) == (False, hops["fair"].quality)


def test_rule_4_a_new_route_is_probed_at_once(world):
    world.set_up(["a", "b"])
    world.run(10)
    assert [hop.measured for hop in world.chain().hops] == [True, True]


def test_rule_4_a_new_endpoint_restarts_the_evidence_and_keeps_the_history(world, graded):
    probes = world.probes("poor")
    graded["routes"][0]["labels"] = {"only": "a label"}
    world.apply(graded)
    assert world.explained()["poor"].samples == probes

    graded["routes"][0]["extra_body"] = {"provider": {"only": ["another"]}}
    world.apply(graded)
    assert (world.explained()["poor"].samples, world.probes("poor")) == (0, probes)


def test_rule_8_reports_never_move_the_quality_of_a_chain_that_ranks_by_probes(world, graded):
    world.report([[attempt("poor", score=1)], [attempt("best", "wrong_answer", score=0)]] * 500)
    assert world.hops() == ["best", "fair", "poor"]


def test_rule_8_a_chain_that_ranks_by_reports_uses_first_hop_scores_alone(world, graded):
    world.apply({"chains": [{"name": "main", "rank_by": "reports"}]})
    assert {hop.explore for hop in world.chain().hops} == {True}
    later = [attempt("best", "server_error"), attempt("fair", score=0)]
    world.report([[attempt("poor", score=0.95)], [attempt("best", score=0.7)], later] * 400)

    hops = {hop.route: hop for hop in world.chain().hops}
    assert list(hops) == ["poor", "fair", "best"]
    assert [hop.route for hop in hops.values() if hop.explore] == ["fair"]
    assert world.chain().explore == 0.05
    assert hops["best"].quality == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize("prefer", [["z"], "price"])
def test_rule_9_prefer_decides_among_routes_that_are_as_good(world, prefer):
    routes = [{"name": name, "price": {"input": price}} for name, price in [("a", 3), ("z", 1)]]
    world.set_up(routes, probing=MANUAL, chain={"prefer": prefer})
    world.test_by_hand(times=4)
    world.test_by_hand("a")
    assert world.explained()["a"].quality > world.explained()["z"].quality
    assert world.hops() == ["z", "a"]
    assert "preferred" in world.explained()["z"].why


def test_rule_9_the_version_holds_while_nothing_changes_for_gateways(world, graded):
    version = world.chain().version
    world.test_by_hand("best")
    world.run(3_600)
    assert world.apply(graded) == []
    assert world.chain().version == version


def test_rule_10_a_liveness_chain_orders_by_latency_and_ignores_automatic_blocks(world, simulator):
    simulator.set("quick", Behaviour(fault="no_tool_call"))
    simulator.set("good", Behaviour(latency_ms=60))
    world.set_up(["good", "quick"])
    world.apply({"chains": [{"name": "ping", "kind": "liveness"}]})
    world.run(120)

    assert (world.hops(), world.hops("ping")) == (["good"], ["quick", "good"])
    assert world.probes("quick", suite="ping", outcome="pass") >= 5
    controls.block(route="quick", reason="Leaks data.", actor="test")
    assert world.hops("ping") == ["good"]


def test_rule_11_every_place_is_explained_and_every_change_is_an_event(world, graded):
    controls.block(route="best", reason="Incident 12.", actor="user:ada")

    rows = world.explained()
    assert rows["best"].why == "Blocked by user:ada: Incident 12."
    assert rows["fair"].why == "The best quality: passed 16 of its last 20 probes."
    assert rows["poor"].why.startswith("Next in quality after fair")
    assert rows["poor"].low < rows["poor"].quality < rows["poor"].high
    block = Event.objects.get(action="route.blocked")
    assert (block.actor, block.subject, block.reason) == ("user:ada", "best", "Incident 12.")
    leader = Event.objects.filter(action="chain.leader_changed").last()
    assert (leader.before["first_hop"], leader.after["first_hop"]) == ("best", "fair")
    assert Snapshot.objects.last().cause == "user:ada blocked best: Incident 12."


def test_each_segment_leads_with_its_own_best_route(world, simulator):
    cases = [order_case(n, segment="news" if n < 3 else "code") for n in range(1, 5)]
    simulator.set("a", Behaviour(pass_rate=0.3, cases=("order-3", "order-4")))
    simulator.set("b", Behaviour(pass_rate=0.3, cases=("order-1", "order-2")))
    world.set_up(["a", "b"], suites=[{**orders(), "cases": cases}], chain={"suite": "orders"})
    world.run(2 * 3_600)

    assert world.hops(query="segment=news")[0] == "a"
    assert world.hops(query="segment=code")[0] == "b"
    assert world.hops(query="segment=unheard-of") == world.hops()


def test_segments_of_reports_lead_with_their_own_best_route(world):
    world.set_up(["a", "b"], probing=MANUAL, chain={"rank_by": "reports"})
    for segment, (a, b) in {"news": (0.9, 0.6), "code": (0.6, 0.9)}.items():
        world.report([[attempt("a", score=a)], [attempt("b", score=b)]] * 100, segment=segment)
    assert world.chain().segments == {"news": ("a", "b"), "code": ("b", "a")}


def test_a_pin_puts_a_route_first_until_it_expires(world, graded):
    soon = timezone.now() + timedelta(minutes=10)
    controls.pin(chain="main", routes=["poor"], reason="Cheap.", actor="test", expires_at=soon)
    assert world.hops() == ["poor", "best", "fair"]
    world.run(610)
    assert world.hops() == ["best", "fair", "poor"]
    assert Event.objects.get(action="chain.unpinned").reason == "The pin expired."


def test_a_pin_freezes_todays_order_or_brings_back_an_earlier_one(world, simulator, graded):
    version = world.chain().version
    controls.pin(chain="main", reason="Freeze.", actor="test")
    simulator.set("poor", Behaviour())
    world.test_by_hand("poor", times=3)
    assert world.hops() == ["best", "fair", "poor"]

    controls.unpin(chain="main", reason="Thaw.", actor="test")
    assert world.hops()[-1] == "fair"
    controls.pin(chain="main", version=version, reason="Roll back.", actor="test")
    assert world.hops() == ["best", "fair", "poor"]
    with pytest.raises(Invalid, match="has no version 999"):
        controls.pin(chain="main", version=999, reason="Typo.", actor="test")


def test_the_comparison_prefers_fast_and_hollow_and_the_chain_does_not(world):
    world.set_up(["hollow", "slow"], probing=MANUAL, chain={"rank_by": "reports"})
    hollow, slow = (
        attempt("hollow", score=0.1, latency_ms=0),
        attempt("slow", score=0.65, latency_ms=1_000),
    )
    world.report([[hollow], [slow]] * 2_000)

    policies = {p.policy: p for p in inspecting.compare(inspecting.ranking_of(Books(), "main"))}
    scores = [(place.route, round(place.score, 2)) for place in policies["weighted"].order]
    assert scores == [("hollow", 0.04), ("slow", -0.34)]
    assert policies["routeproof"].order[0].route == world.hops()[0] == "slow"


def test_a_chain_that_is_removed_and_added_again_keeps_counting_versions(world, graded):
    version = world.chain().version
    world.apply({**graded, "chains": []}, prune=True)
    world.apply(graded)
    assert world.chain().version == version + 1
