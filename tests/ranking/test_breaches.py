import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluations.breaches import review
from evaluations.evidence import forget_breaches
from evaluations.live_breaches import observe_requests, review_live
from tests.ranking.support import CASES, START, Chain, record

seeded = settings(derandomize=True, deadline=None, max_examples=20)
suites = st.sampled_from([1, 2, 3, 12]).map(lambda size: CASES[:size])


def one_hollow(route, case):
    return "breach" if route == "hollow" else "pass"


@seeded
@given(suites, st.integers(0, 10**6))
def test_rule_5_runs_by_hand_block_a_hollow_route_in_any_order(cases, seed):
    chain = Chain(["hollow", "good"], one_hollow, cases)
    for _ in range(-(-6 // len(cases)) + 1):
        probes = [(route, case) for route in ("hollow", "good") for case in cases]
        random.Random(seed).shuffle(probes)
        for route, case in probes:
            chain.now += 1
            chain.probe(route, case, chain.now, chain.now + 0.5)
        chain.now += 3600
    assert chain.blocked == {"hollow"}


@pytest.mark.parametrize("size", [1, 2, 12])
def test_rule_5_a_fresh_install_blocks_a_hollow_route_within_a_minute(size):
    chain = Chain(["hollow", "good"], one_hollow, CASES[:size])
    chain.run(60, step=2)
    assert chain.blocked == {"hollow"}


@pytest.mark.parametrize("size", [1, 2, 3])
def test_rule_6_a_case_that_no_route_can_pass_blocks_nobody(size):
    chain = Chain("abc", lambda _, case: "breach" if case == CASES[0] else "pass", CASES[:size])
    chain.run(6 * 3600)
    assert chain.findings
    assert not chain.blocked


def test_rule_6_a_broken_case_does_not_shield_a_hollow_route():
    chain = Chain(["hollow", "a"], lambda r, c: "breach" if c == CASES[0] else one_hollow(r, c))
    chain.run(3600)
    assert chain.blocked == {"hollow"}


@seeded
@given(suites, st.integers(1, 120), st.integers(0, 10**6))
def test_rule_6_a_common_fault_blocks_nobody_and_clears_by_itself(cases, minutes, seed):
    rng = random.Random(seed)

    def answer(route, case):
        faulty = 0 <= chain.now - START - 3600 < minutes * 60
        return "breach" if faulty or rng.random() < 0.02 else "pass"

    chain = Chain("abcd", answer, cases)
    chain.run(5 * 3600)
    assert not chain.blocked
    assert not chain.findings


def test_rule_6_passes_that_were_in_flight_when_breaches_began_are_no_witness():
    chain = Chain(["hollow", "slow"], one_hollow)
    for second, case in enumerate(CASES):
        chain.probe("hollow", case, START + second, START + second + 0.1)
    for case in CASES:
        chain.probe("slow", case, START - 1, START + 20)
    assert chain.findings["hollow"].witness is None


@pytest.mark.parametrize("seed", range(4))
def test_rule_6_a_pool_that_all_breaches_10_to_20_percent_blocks_nobody(seed):
    rng, rates = random.Random(seed), {"a": 0.1, "b": 0.15, "c": 0.2, "d": 0.2}
    chain = Chain(rates, lambda route, _: "breach" if rng.random() < rates[route] else "pass")
    chain.rate = 240
    chain.run(4 * 3600)
    assert not chain.blocked


def test_editing_the_suite_withdraws_the_accusation():
    evidence = {"a": record("b" * 8)}
    assert review(evidence, case_count=12)
    forget_breaches(evidence["a"])
    assert not review(evidence, case_count=12)


SERVED, RESCUED = [("a", "pass")], [("a", "breach"), ("b", "pass")]


@pytest.mark.parametrize("seed", range(20))
def test_breaching_half_of_live_requests_is_blocked_within_200(seed):
    rng, states = random.Random(seed), {}
    observe_requests(states, [SERVED] * rng.randrange(100), at=START)
    observe_requests(states, [rng.choice([SERVED, RESCUED]) for _ in range(200)], at=START)
    assert review_live(states)["a"].witness == "b"


def test_breaching_3_percent_in_clusters_survives_10_million_live_requests():
    rng, states, seen = np.random.default_rng(0), {}, 0
    while seen < 10_000_000:
        served, rescued = rng.geometric(0.03 / 0.97 / 4), rng.geometric(1 / 4)
        observe_requests(states, [SERVED] * served + [RESCUED] * rescued, at=START)
        seen += served + rescued
        assert not review_live(states)


@pytest.mark.parametrize("rate", [0.3, 0.6, 0.95, 1])
def test_rule_6_a_caller_that_wrongly_expects_calls_blocks_nobody(rate):
    rng, states = random.Random(0), {}
    for _ in range(5000):
        request = []
        for route in "abc":
            request.append((route, "breach" if rng.random() < rate else "pass"))
            if request[-1][1] == "pass":
                break
        observe_requests(states, [request], at=START)
        assert not any(finding.block for finding in review_live(states).values())
    assert "a" in review_live(states)
    observe_requests(states, [SERVED] * 200, at=START)
    assert "a" not in review_live(states)
