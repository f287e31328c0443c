import random
import statistics
from collections import Counter

import pytest

from benchmarks import arena
from benchmarks.arena_policy import Routeproof
from evaluations.evidence import Evidence
from evaluations.planner import Allowance, Pool, Subject, case_for, plan, seconds_until_due
from tests.ranking.support import CASES, START, Chain


def passes(route, case):
    return "pass"


def plan_once(allowance, subject, per_hour=12, chains=1, **options):
    pools = [Pool(suite="s", keys=["a"])] * chains
    options = {"now": START, "cases": {"s": CASES}, **options}
    return plan(allowance, per_hour=per_hour, subjects=[subject], pools=pools, **options)


def test_rule_4_a_new_route_is_probed_at_once_and_once_for_all_chains():
    allowance, new = Allowance(), Subject(key="a", evidence=Evidence(), in_flight=3)
    assert [order.why for order in plan_once(allowance, new, chains=4)] == ["new"] * 5
    assert allowance.savings == 0
    assert 0 < seconds_until_due(allowance, now=START) < 61


def test_nothing_starts_without_room_or_rate():
    assert not plan_once(Allowance(), Subject(key="a", evidence=Evidence(), room=0))
    assert not plan_once(Allowance(), Subject(key="a", evidence=Evidence()), per_hour=0)
    assert not plan_once(Allowance(), Subject(key="a", evidence=Evidence()), bursts=False)


@pytest.mark.parametrize(("rate", "step", "hours"), [(12, 5, 3), (12, 60, 3), (36_000, 1, 0.02)])
def test_spend_follows_the_rate_however_often_it_is_planned(rate, step, hours):
    chain = Chain("abc", passes, per_route_per_hour=rate)
    chain.run(hours * 3600, step)
    paid = sum(order.why != "new" for order in chain.orders)
    assert 0.75 <= paid / (3 * rate * hours) <= 1


def test_the_first_hop_gets_most_and_a_hopeless_challenger_keeps_a_floor():
    chain = Chain("abc", lambda route, _: "pass" if route == "a" else "wrong")
    chain.run(24 * 3600)
    counts = Counter(order.key for order in chain.orders if order.why == "routine")
    assert counts["a"] > counts["b"] + counts["c"]
    assert min(counts.values()) >= 24


@pytest.mark.parametrize("size", range(1, 13))
def test_each_cycle_covers_every_case(size):
    assert {case_for(CASES[:size], turn) for turn in range(5, 5 + size)} == set(CASES[:size])


def test_reported_breaches_bring_forward_a_bounded_number_of_probes():
    chain = Chain("abc", passes)
    chain.run(600)
    chain.run(300, step=5, subject=lambda key: {"suspected_at": chain.now} if key == "c" else {})
    assert [order.key for order in chain.orders if order.why == "suspect"] == ["c"] * 3


def test_a_suspect_with_no_witness_stops_drawing_bursts():
    chain = Chain("ab", lambda route, _: "breach" if route == "a" else "wrong")
    chain.run(24 * 3600)
    chain.orders.clear()
    chain.run(12 * 3600)
    assert sum(order.why != "routine" for order in chain.orders) <= 20


def hollow_leader(seed, rate=12):
    """Seconds until the leader of ten loses first place, and until it is blocked."""
    rng, hollow = random.Random(seed), set()
    quality = {f"r{number}": rng.uniform(0.72, 1) for number in range(10)}

    def answer(route, case):
        if route in hollow:
            return "breach"
        return "pass" if rng.random() < quality[route] else "wrong"

    chain = Chain(quality, answer, per_route_per_hour=rate)
    chain.run(6 * 3600)
    leader, began = chain.order[0], chain.now
    hollow.add(leader)
    chain.run(7200, step=3, until=lambda: chain.order[0] != leader)
    demoted = chain.now - began
    chain.run(7200, step=3, until=lambda: chain.blocked)
    assert chain.blocked == {leader}
    return demoted, chain.now - began


def test_a_leader_that_turns_hollow_loses_first_place_within_3_minutes_and_is_blocked():
    assert statistics.median(hollow_leader(seed)[0] for seed in range(9)) <= 180


def test_the_arena_loss_is_under_a_third_of_the_best_baselines():
    def play(policy):
        return arena.play(policy, arena.leader_goes_hollow(random.Random(0)), 0)

    ours, theirs = play(Routeproof), play(arena.BASELINES["quality, last 250"])
    assert ours.loss < theirs.loss / 3
    assert ours.false_blocks == 0
