"""One real LiteLLM proxy, set up as its doc page says, on simulated providers."""

import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import anthropic
import openai
import pytest
import yaml

from controlplane.demo.simulator import Behaviour, Simulator
from tests.client.plane import FORCED, OPTIONAL, ORDER, PLAIN
from tests.client.proxy import MASTER_KEY, Proxy, deployment, four_routes, in_parallel
from tests.client.scripted import SSE, Answer, Scripted, call, chunk, said, stream
from tests.client.snippets import shell, snippets
from tests.support.server import Site
from tests.support.waiting import until

pytestmark = pytest.mark.slow

PAGE = "docs/gateways/litellm.md"
FORCED_MESSAGE = {
    "max_tokens": 1000,
    "messages": PLAIN["messages"],
    "tools": [{"name": "lookup_order", "input_schema": ORDER}],
    "tool_choice": {"type": "any"},
}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with ExitStack() as stack:
        simulator = stack.enter_context(Simulator())
        odd = stack.enter_context(closing(Scripted(Answer(status=500))))
        site = stack.enter_context(Site(tmp_path_factory.mktemp("litellm")))
        address = simulator.base_url()
        simulator.set("prose", Behaviour(fault="no_tool_call"))
        config = yaml.safe_load(snippets(PAGE, "yaml")[0]) | {
            "model_list": [
                *four_routes(simulator, "forced", "optional", "stock"),
                *(deployment("pair", m, address, model_info={"id": m}) for m in ("one", "two")),
                *(deployment("apis", m, address, model_info={"id": m}) for m in ("prose", "sound")),
                # Under `openai/`, LiteLLM would send /v1/messages on to a Responses API.
                {
                    "model_name": "odd",
                    "litellm_params": {"model": "hosted_vllm/odd", "api_base": odd.url},
                    "model_info": {"id": "odd"},
                },
            ],
            "router_settings": {
                "routing_strategy": "latency-based-routing",
                "model_group_alias": {"nickname": "pair"},
            },
        }
        (site.folder / "litellm.yaml").write_text(yaml.safe_dump(config))
        steps = f"{snippets(PAGE, 'sh')[0]}\necho $ROUTEPROOF_TOKEN"
        token = shell(site, steps).split()[-1]
        ours = yaml.safe_load((site.folder / "routeproof.yaml").read_text())
        ours["chains"] = [chain for chain in ours["chains"] if chain["name"] != "stock"]
        ours["routes"].append({**ours["routes"][0], "name": "undeployed", "model": "undeployed"})
        next(c for c in ours["chains"] if c["name"] == "pair")["routes"].append("undeployed")
        site.apply(ours | {"probing": {"per_route_per_hour": 0}}, "--prune")
        site.serve()
        # LiteLLM's own fallback, which must not outlive the chain's word.
        config["router_settings"]["fallbacks"] = [{"pair": ["stock"]}, {"odd": ["stock"]}]
        settings = {"ROUTEPROOF_URL": site.url, "ROUTEPROOF_TOKEN": token}
        proxy = stack.enter_context(Proxy(site.folder, config, **settings))
        yield SimpleNamespace(simulator=simulator, site=site, proxy=proxy, odd=odd)


def messages_of(world):
    return anthropic.Anthropic(base_url=world.proxy.url, api_key=MASTER_KEY, max_retries=0).messages


def calls_in(times, proxy, body, **changes):
    return sum(in_parallel(lambda: bool(said(proxy.ask(**body | changes)[1])[1]), times))


def test_every_forced_request_gets_a_call_before_any_probe_streamed_and_not(world):
    assert world.site.hops("forced")[0].endswith("hollow")
    for streamed in True, False:
        assert calls_in(1, world.proxy, FORCED, model="forced", stream=streamed) == 1
    assert world.simulator.requests("a-hollow") >= 2
    for streamed in True, False:
        assert calls_in(200, world.proxy, FORCED, model="forced", stream=streamed) == 200
    until(lambda: any(r.endswith("hollow") for r in world.site.skips("forced")))


def test_stock_latency_routing_in_the_same_proxy_passes_hollow_replies_on(world):
    assert calls_in(50, world.proxy, FORCED, model="stock") < 50
    assert world.proxy.ask(**FORCED | {"model": "stock"})[0] is None


def test_once_probes_have_run_every_request_gets_a_call_under_auto(world):
    assert calls_in(1, world.proxy, OPTIONAL, model="optional") == 0
    world.site.run("probe", *world.site.hops("optional"))
    first = until(
        lambda: (top := world.site.hops("optional")[0]).endswith(("good", "slow")) and top
    )
    until(lambda: world.proxy.ask(**OPTIONAL | {"model": "optional"})[0] == first)
    assert calls_in(200, world.proxy, OPTIONAL, model="optional", tool_choice="auto") == 200


def test_rule_5_a_block_takes_effect_without_a_restart_and_no_fallback_undoes_it(world):
    def route(model="pair"):
        try:
            return world.proxy.ask(**FORCED | {"model": model})[0]
        except openai.APIStatusError as error:
            return error.status_code, "one (blocked)" in error.message

    assert route() == route("nickname") == "one"
    unapplied = {"undeployed": "no_deployment"}
    until(lambda: [g for g in world.site.listed("gateways") if g["unapplied"] == unapplied])
    for blocked, then in ("one", "two"), ("two", (503, True)):
        world.site.api.post(f"/routes/{blocked}/block", json={"reason": "test"}).raise_for_status()
        until(lambda: route() == then)  # noqa: B023


@pytest.mark.parametrize("streamed", [False, True])
def test_the_responses_and_messages_apis_are_checked_too(world, streamed):
    before = world.simulator.requests("prose")
    answer = world.proxy.client.responses.create(
        model="apis",
        input=PLAIN["messages"],
        tools=[{"type": "function", "name": "lookup_order", "parameters": ORDER}],
        tool_choice="required",
        stream=streamed,
    )
    answer = list(answer)[-1].response if streamed else answer
    assert [item.type for item in answer.output] == ["function_call"]

    messages, body = messages_of(world), FORCED_MESSAGE | {"model": "apis"}
    if streamed:
        with messages.stream(**body) as events:
            message = events.get_final_message()
    else:
        message = messages.create(**body)
    assert [list(b.input) for b in message.content if b.type == "tool_use"] == [["order_id"]]
    assert world.simulator.requests("prose") == before + 2


@pytest.mark.parametrize("streamed", [False, True])
def test_rule_3_a_dripping_hop_ends_at_the_requests_budget(world, streamed):
    world.odd.script = Answer([b"\n", 0.05] * 400, headers=SSE)
    began = time.monotonic()
    with pytest.raises(openai.APIStatusError, match="odd: timeout"):
        budget = {"Routeproof-Budget-Ms": "300"}
        world.proxy.ask(**PLAIN | {"model": "odd"}, stream=streamed, extra_headers=budget)
    assert time.monotonic() - began < 10  # The drip lasts 20 s.


def test_rule_6_a_cut_stream_is_no_breach_though_litellm_gives_it_an_ending(world):
    world.odd.script = stream(chunk(tool_calls=[call('{"order')]), finish=None)
    with pytest.raises(openai.APIStatusError, match="odd: broken_stream"):
        world.proxy.ask(**FORCED | {"model": "odd"}, stream=True)
    with pytest.raises(anthropic.APIStatusError, match="odd: broken_stream"):
        messages_of(world).create(**FORCED_MESSAGE, model="odd", stream=True)


def test_prose_streams_through_and_a_broken_call_after_it_does_not(world):
    world.odd.script = stream(chunk(content="Hello"), chunk(content=" there"))
    assert said(world.proxy.ask(**OPTIONAL | {"model": "odd"}, stream=True)[1])[0] == "Hello there"
    world.odd.script = stream(chunk(content="Looking."), chunk(tool_calls=[call("{}")]))
    chunks = []
    with pytest.raises(openai.APIError, match="odd: schema_violation"):
        body = OPTIONAL | {"model": "odd"}
        chunks.extend(world.proxy.client.chat.completions.create(**body, stream=True))
    assert said(chunks) == ("Looking.", "")


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ({"extra_headers": {"Routeproof-Budget-Ms": "soon"}}, "budget_ms"),
        ({"extra_body": {"api_key": "the-callers"}}, "its own key"),
    ],
)
def test_a_request_that_a_chain_cannot_take_is_a_400(world, extra, words):
    with pytest.raises(openai.BadRequestError, match=words):
        world.proxy.ask(**PLAIN | {"model": "odd"}, **extra)
