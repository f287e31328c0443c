import pytest

from routeproof_client import NoEligibleRoute, ToolsRefused, UnsupportedRequest
from routeproof_client.chain import Skip
from routeproof_client.needs import Needs
from routeproof_client.reports import Unapplied
from routeproof_client.walk import pick_hops
from tests.client.plane import FORCED, PLAIN, chain_of, hop
from tests.client.scripted import completion, said, sound
from tests.support.waiting import until


@pytest.mark.parametrize(
    ("needs", "routes"),
    [
        ({}, ["slow", "seeing", "large"]),
        ({"budget_ms": 1000}, ["seeing", "large"]),
        ({"require": ["vision"]}, ["seeing"]),
        ({"context_tokens": 100_000}, ["large"]),
        ({"segment": "news"}, ["large", "slow"]),
    ],
)
def test_a_task_chooses_the_hops_for_its_requests(plane, routeproof, needs, routes):
    plane.serve(
        hop("slow", latency_ms=5000),
        hop("seeing", capabilities=("vision",)),
        hop("large", context_tokens=200_000),
        segments={"news": ("large", "slow")},
    )
    with routeproof.task(**needs):
        assert [hop.route for hop in routeproof.hops("research")] == routes


@pytest.mark.parametrize("needs", [{"budget_ms": 0}, {"segment": "a\nb"}, {"require": "vision"}])
def test_a_bad_need_is_refused_by_name(routeproof, needs):
    with pytest.raises(ValueError, match=next(iter(needs))), routeproof.task(**needs):
        pass


def test_rule_1_tools_and_streams_go_only_to_routes_that_have_them(plane, provider, routeproof):
    bare = provider(completion(content="Hello"))
    plane.serve(hop("bare", bare.url, capabilities=()), hop("able", provider(sound).url))
    chat = routeproof.openai().chat.completions
    chat.create(**FORCED)
    list(chat.create(**PLAIN, stream=True))
    assert not bare.seen
    assert said(chat.create(**PLAIN)) == ("Hello", "")


def test_rule_8_a_share_of_requests_tries_a_little_known_route_first():
    chain = chain_of(hop("best"), hop("new", explore=True), hop("newer", explore=True), explore=0.1)
    orders = [
        " ".join(hop.route for hop in pick_hops(chain, Needs(draw=(n + 0.5) / 1000), (), {}))
        for n in range(1000)
    ]
    assert {order: orders.count(order) for order in orders} == {
        "best new newer": 900,
        "new best newer": 50,
        "newer best new": 50,
    }


def test_rule_7_a_slow_route_is_served_when_the_gateway_can_call_no_other():
    slow = Skip("slow", "over_budget", hop("slow", latency_ms=9000, rank=2))
    chain = chain_of(hop("quick"), skipped=(slow,), budget_ms=1000)
    [served] = pick_hops(chain, Needs(), (), {"quick": "no_key"})
    assert (served.route, served.timeout_ms) == ("slow", 60_000)


def test_rule_10_tools_are_refused_on_a_liveness_chain(plane, provider, routeproof):
    quick = provider(completion(content="pong"))
    plane.serve(hop("quick", quick.url), kind="liveness")
    chat = routeproof.openai().chat.completions
    with pytest.raises(ToolsRefused):
        chat.create(**FORCED)
    assert not quick.seen
    assert said(chat.create(**PLAIN)) == ("pong", "")


def test_an_empty_chain_says_why_each_route_is_skipped(plane, routeproof):
    plane.serve(skipped=(Skip("quick", "blocked"),))
    with pytest.raises(NoEligibleRoute, match=r"quick \(blocked\)"):
        routeproof.openai().chat.completions.create(**PLAIN)


def test_a_hop_in_another_protocol_is_passed_over_until_the_chain_drops_it(
    plane, provider, routeproof
):
    claude, good = provider(sound), hop("good", provider(sound).url)
    plane.serve(hop("claude", claude.url, protocol="anthropic"), good)
    for _ in range(2):
        routeproof.openai().chat.completions.create(**FORCED)
        routeproof.flush()
        assert plane.batches[-1].unapplied == [Unapplied("research", "claude", "other_protocol")]
    assert not claude.seen
    plane.serve(good, version=2)
    until(lambda: routeproof.chain("research").version == 2)
    routeproof.openai().chat.completions.create(**FORCED)
    routeproof.flush()
    assert plane.batches[-1].unapplied == []


def test_another_api_is_refused_by_name(routeproof):
    with pytest.raises(UnsupportedRequest, match="/embeddings"):
        routeproof.openai().embeddings.create(model="research", input="a")
