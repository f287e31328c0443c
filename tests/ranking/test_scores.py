import statistics

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluations.estimate import own_score, score_chain
from evaluations.evidence import Evidence, observe_scores
from routes.comparison import compare
from routes.ordering import MARGIN, PREFER_WITHIN, order, too_weak, why_ahead
from routes.standing import Score
from tests.ranking.support import START, record, scored

seeded = settings(derandomize=True, deadline=None, max_examples=60)
runs = st.lists(st.tuples(st.sampled_from("pwb"), st.integers(1, 25)), max_size=5).map(
    lambda parts: "".join(letter * count for letter, count in parts)
)
pools = st.lists(runs.map(lambda letters: letters + "pwpppppp"), max_size=5).map(
    lambda histories: {f"r{i}": record(letters) for i, letters in enumerate(histories)}
)


def score(quality, samples=100):
    return Score(quality=quality, low=0, high=1, samples=samples, measured=samples >= 8)


@seeded
@given(pools, runs, st.sampled_from("pwb"), st.sampled_from([0, 60, 10**6]))
def test_rule_2_a_pass_never_lowers_a_score_and_a_failure_never_raises_it(
    pool, history, letter, wait
):
    # The eighth verdict makes a route measured, which changes its prior.
    route = record(history + "p" * (len(history) == 7), segment="tag")

    def now():
        scores = score_chain({**pool, "x": route}, now=START + wait, pool=pool, segments=["tag"])
        return scores["x"].quality, scores["x"].segments["tag"]

    before = now()
    record(letter, route, at=START + wait, segment="tag")
    for old, new in zip(before, now(), strict=True):
        assert (new - old) * (1 if letter == "p" else -1) >= -1e-6


@seeded
@given(pools)
def test_rule_4_a_route_with_no_verdict_scores_the_median_and_sits_in_the_middle(pool):
    scores = score_chain(
        {**pool, "new": Evidence(), "blocked": record("b" * 20)}, now=START, pool=[*pool, "new"]
    )
    del scores["blocked"]
    neutral = statistics.median([scores[name].quality for name in pool] or [0.5])
    assert scores["new"].quality == neutral
    ranked = order(scores, previous=["new"])
    for name in pool:
        quality = scores[name].quality
        if abs(quality - neutral) > MARGIN or len(pool) == 1:
            ahead = quality > neutral or quality == neutral >= 0.5
            assert (ranked.index(name) < ranked.index("new")) == ahead


def test_rule_4_old_evidence_fades():
    good = record("p" * 200)
    assert own_score(good, START).quality > 0.99
    assert own_score(good, START + 90 * 86_400).quality == pytest.approx(0.5, abs=0.01)


def test_a_dozen_verdicts_tell_right_from_mostly_right_from_weak():
    scores = scored(
        {"weak": record("wwwwwpwwwwww"), "mostly": record("pppw" * 3), "right": record("p" * 12)}
    )
    assert order(scores, previous=list(scores)) == ["right", "mostly", "weak"]
    assert too_weak(scores) == {"weak"}
    assert scores["mostly"].low < 0.75 < scores["mostly"].high


def test_two_breaches_cost_a_clean_leader_more_than_two_wrong_answers():
    def after(letters):
        evidence = record(letters, record("p" * 300), at=START + 60)
        return own_score(evidence, START + 60).quality

    assert after("bb") < after("ww") < after("")


def test_each_segment_leads_with_its_own_best_route():
    a, b = Evidence(), Evidence()
    for _ in range(10):
        record("w", record("p", a, segment="news"), segment="code")
        record("p", record("w", b, segment="news"), segment="code")
    scores = scored({"a": a, "b": b}, segments=["news", "code", "unseen"])
    assert order(scores, previous=["b"], segment="news") == ["a", "b"]
    assert order(scores, previous=["a"], segment="code") == ["b", "a"]
    assert scores["a"].segments["unseen"] == scores["a"].quality


def test_a_collapse_reaches_a_segment_that_has_no_fresh_verdicts():
    route = record("w" * 12, record("p" * 150, segment="news"), at=START + 3600)
    assert scored({"a": route}, START + 3600, segments=["news"])["a"].segments["news"] < 0.4


def test_rule_8_millions_of_reported_scores_still_follow_a_change():
    evidence = Evidence()
    observe_scores(evidence, at=START, total=9_000_000, count=10_000_000)
    assert own_score(evidence, START).quality == pytest.approx(0.9, abs=0.005)
    for _ in range(30):
        observe_scores(evidence, at=START, total=30, count=100)
    assert own_score(evidence, START).quality < 0.35


def test_evidence_survives_storage_and_stays_small():
    evidence = record("ppwpb" * 400, segment="news")
    stored = msgspec.json.encode(evidence)
    assert msgspec.json.decode(stored, type=Evidence) == evidence
    assert len(stored) < 6000


@settings(seeded, max_examples=300)
@given(st.data())
def test_rule_9_the_order_is_steady_and_never_far_from_the_scores(data):
    rows = st.tuples(st.integers(0, 25), st.sampled_from([10, 100, 100]), st.integers(0, 3))
    drawn = dict(zip("abcdefg", data.draw(st.lists(rows, max_size=7)), strict=False))
    scores = {name: score(0.95 + step / 1000, n) for name, (step, n, _) in drawn.items()}
    prefer = {name: liking for name, (_, _, liking) in drawn.items() if liking}
    ranked = order(scores, previous=data.draw(st.permutations(list(scores))), prefer=prefer)
    assert sorted(ranked) == sorted(scores)
    assert order(scores, previous=ranked, prefer=prefer) == ranked
    for place, name in enumerate(ranked):
        best = max(scores[other].quality for other in ranked[place:])
        assert best - scores[name].quality <= MARGIN + PREFER_WITHIN * bool(prefer) + 1e-9


def test_rule_9_a_route_keeps_its_place_until_clearly_beaten_or_less_preferred():
    close = {"a": score(0.990), "b": score(0.992)}
    assert order(close, previous=["a", "b"]) == ["a", "b"]
    assert why_ahead("a", "b", close) == "held"
    beaten = {"a": score(0.990), "b": score(0.998)}
    assert order(beaten, previous=["a", "b"]) == ["b", "a"]
    assert order(beaten, previous=["b", "a"], prefer={"a": 0}) == ["a", "b"]
    assert why_ahead("a", "b", beaten, prefer={"a": 0}) == "preferred"
    young = {**beaten, "a": score(0.990, samples=29)}
    assert order(young, previous=["a", "b"], prefer={"a": 0}) == ["b", "a"]


def test_the_weighted_formula_prefers_the_fast_hollow_route_and_we_do_not():
    _, weighted, _ = compare([("quick", 0.1, 0), ("slow", 0.65, 4000)], alpha=0.4)
    assert [p.route for p in weighted.order] == ["quick", "slow"]
    assert [p.score for p in weighted.order] == pytest.approx([0.04, -0.34])
    assert order({"quick": score(0.1), "slow": score(0.65)}, previous=["quick"])[0] == "slow"
