"""Rule 1, and the capability checks behind it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controlplane.demo.simulator import Behaviour
from evaluations.books import Books
from evaluations.inspecting import route_report
from routes.requirements import unmet
from routes.specs import CAPABILITIES, ChainSpec, ProviderSpec, RouteSpec
from routes.validation import Invalid
from tests.support.suites import orders

capabilities = st.lists(st.sampled_from(CAPABILITIES), unique=True)
labels = st.dictionaries(st.sampled_from(["region", "retention"]), st.sampled_from(["a", "b"]))
sizes = st.none() | st.integers(1, 5)


def report(name):
    books = Books()
    return route_report(books, books.catalog.route(name))


@settings(derandomize=True, max_examples=200)
@given(capabilities, capabilities, capabilities, labels, labels, sizes, sizes)
def test_rule_1_a_route_is_ranked_exactly_when_it_meets_every_predicate(
    needs, has, refuted, wanted, carried, needed, size
):
    chain = ChainSpec(name="c", requires=needs, labels=wanted, context_tokens=needed)
    route = RouteSpec(name="r", provider="p", capabilities=has, labels=carried, context_tokens=size)
    meets = (
        set(needs) <= set(has) - set(refuted)
        and wanted.items() <= carried.items()
        and (needed is None or (size is not None and size >= needed))
    )
    provider = ProviderSpec(name="p", base_url="http://127.0.0.1")
    assert (unmet(chain, provider, route, refuted) is None) == meets


def test_rule_1_a_route_that_lacks_a_requirement_is_neither_served_nor_probed(world, simulator):
    fit = {"labels": {"retention": "none"}, "context_tokens": 64_000}
    routes = [
        {"name": "fit", **fit},
        {"name": "toolless", **fit, "capabilities": ["streaming"]},
        {"name": "retains", "context_tokens": 64_000},
        {"name": "small", **fit, "context_tokens": 8_000},
    ]
    world.set_up(routes, chain={"labels": {"retention": "none"}, "context_tokens": 32_000})
    world.run(600)

    assert world.hops() == ["fit"]
    assert world.skips() == {
        "toolless": "missing_capability",
        "retains": "policy",
        "small": "context",
    }
    assert [simulator.requests(name) for name in world.skips()] == [0, 0, 0]
    assert world.chain(query="require=vision").status == "empty"
    assert world.skips(query="context_tokens=100000")["fit"] == "context"


def test_rule_1_an_operators_suite_goes_only_to_routes_with_its_chains_labels(world, simulator):
    config = world.set_up(
        [{"name": "eu", "labels": {"region": "eu"}}, "us"],
        suites=[orders()],
        chain={"suite": "orders", "labels": {"region": "eu"}},
    )
    world.apply({**config, "chains": [{"name": "anywhere", "suite": "orders"}]})
    world.run(300)
    world.test_by_hand(suite="orders")
    with pytest.raises(Invalid, match="lacks the label region: eu"):
        world.test_by_hand("us", suite="orders")

    assert world.probes("eu", suite="orders") > 8
    assert world.probes("us", suite="orders") == 0
    assert world.probes("us", suite="tool-contract") > 0


def test_rule_1_a_grader_must_have_the_labels_too(world):
    suite = orders()
    suite["cases"][0]["answer"] = {"rubric": {"grader": "us", "criteria": "It says shipped."}}
    with pytest.raises(Invalid, match="grader `us` would see these cases"):
        world.set_up(
            [{"name": "eu", "labels": {"region": "eu"}}, "us"],
            suites=[suite],
            chain={"suite": "orders", "labels": {"region": "eu"}},
        )


def test_a_failed_optional_capability_is_refuted_never_blocked_and_rechecked(world, simulator):
    simulator.set("claims", Behaviour(lacks=("vision", "parallel_tools", "structured_output")))
    everything = list(CAPABILITIES)
    routes = [{"name": name, "capabilities": everything} for name in ("able", "claims")]
    world.set_up(routes, chain={"requires": ["tools", "vision"]})
    assert set(report("able").capabilities.values()) == {"declared"}
    world.run(300)

    assert set(report("able").capabilities.values()) == {"verified"}
    refuted = {name for name, state in report("claims").capabilities.items() if state == "refuted"}
    assert refuted == {"vision", "parallel_tools", "structured_output"}
    assert world.skips() == {"claims": "missing_capability"}
    assert not world.blocked()

    simulator.set("claims", Behaviour())
    world.run(3 * 3600, until=lambda: "claims" in world.hops())
    assert "claims" in world.hops()


def test_a_route_that_refuses_tools_is_refuted_and_not_blocked(world, simulator):
    simulator.set("refuses", Behaviour(fault="unsupported"))
    world.set_up(["good", "refuses"])
    world.run(900)

    assert world.skips() == {"refuses": "missing_capability"}
    assert not world.blocked()


@pytest.mark.parametrize("fault", ["no_tool_call", "broken_stream", "bad_request"])
def test_a_route_that_fails_only_when_streamed_keeps_serving_plain_requests(
    world, simulator, fault
):
    simulator.set("half", Behaviour(fault=fault, only="streamed"))
    world.set_up(["good", "half"])
    world.run(2 * 3600)

    assert report("half").only_mode == "plain"
    assert not world.blocked()
    assert "half" in world.hops()
    assert world.skips(query="require=streaming") == {"half": "missing_capability"}


def test_a_route_that_answers_only_when_streamed_is_shown_as_such(world, simulator):
    simulator.set("half", Behaviour(fault="bad_request", only="plain"))
    world.set_up(["half"])
    world.run(3600)

    assert report("half").only_mode == "streamed"
    assert world.explained()["half"].measured
