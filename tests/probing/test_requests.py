import json
from collections.abc import Iterator
from random import Random

import pytest
from anthropic.types import message_create_params
from google.genai import types as genai
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params
from pydantic import TypeAdapter

from controlplane.demo.simulator import Behaviour
from evaluations.probing.run import ListingFailed, estimate_cost, list_models, run_probe
from evaluations.suites.builtin import CASE_NAMES, make_case
from evaluations.suites.capabilities import make_check
from routes.specs import CAPABILITIES, ProviderSpec, RouteSpec
from tests.probing.support import PROTOCOLS, REPLIES, chat, delta, order_case, sends, sse, target

SDK_TYPES = {
    "openai-chat": TypeAdapter(completion_create_params.CompletionCreateParams),
    "openai-responses": TypeAdapter(response_create_params.ResponseCreateParams),
    "anthropic": TypeAdapter(message_create_params.MessageCreateParams),
}
TWO_TURNS = order_case(answer={"contains": "shipped"})


def unrolled(value):
    """The SDKs type lists as iterables, which are checked only as they are read."""
    if isinstance(value, dict):
        return {key: unrolled(item) for key, item in value.items()}
    return [unrolled(item) for item in value] if isinstance(value, list | Iterator) else value


def assert_the_sdk_takes(protocol, body):
    if protocol != "gemini":
        # A field that the SDK does not know is dropped, and so shows as a difference.
        assert unrolled(SDK_TYPES[protocol].validate_python(body)) == body
        return
    fields = {
        "contents": list[genai.Content],
        "systemInstruction": genai.Content,
        "tools": list[genai.Tool],
        "generationConfig": genai.GenerationConfig,
    }
    for name, value in body.items():
        assert TypeAdapter(fields[name]).validate_json(json.dumps(value))


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("stream", [False, True])
def test_every_request_passes_the_vendors_sdk_types(simulator, protocol, stream):
    rng = Random(1)
    cases = [make_case(n, rng) for n in CASE_NAMES] + [make_check(c, rng) for c in CAPABILITIES]
    for case in cases:
        for turn in run_probe(target(simulator, protocol), case, stream=stream).transcript.turns:
            body = json.loads(turn.body)
            assert_the_sdk_takes(protocol, body)
            assert not {"temperature", "top_p", "tool_choice"} & body.keys()
    assert simulator.requests("m") > len(cases) + 10


def second_request(stage, sample):
    stage.play(sends(sample["body"], sample["status"], sample["headers"]), sends("", 500))
    run_probe(target(stage, sample["protocol"]), TWO_TURNS, stream=sample["stream"])
    return json.loads(stage.seen[1])


@pytest.mark.parametrize(
    "sample", [s for s in REPLIES if s["reason"] == "ok"], ids=lambda sample: sample["id"]
)
def test_the_second_turn_keeps_signatures_and_reasoning(stage, sample):
    body = second_request(stage, sample)
    for mark in ("c2lnbmF0dXJlLTAx", "reasoning_content", "has to come from the order system"):
        assert (mark in json.dumps(body)) == (mark in sample["body"])
    assert "shipped" in json.dumps(body)
    if sample["protocol"] != "openai-chat":  # Its imitators add fields that the SDK lacks.
        assert_the_sdk_takes(sample["protocol"], body)
    else:
        *_, said, result = body["messages"]
        assert result["tool_call_id"] == said["tool_calls"][0]["id"] == "call_01"
        assert json.loads(said["tool_calls"][0]["function"]["arguments"]) == {"order_id": "A-4417"}


def test_streamed_reasoning_details_go_back_whole_and_a_blank_id_is_made_up(stage):
    pieces = [{"text": "Look "}, {"text": "it up."}, {"signature": "sig"}]
    call = {"function": {"name": "lookup_order", "arguments": '{"order_id":"A-4417"}'}}
    body = sse(
        *(delta(reasoning_details=[{"type": "reasoning.text", "index": 0, **p}]) for p in pieces),
        delta("tool_calls", tool_calls=[call]),
    )
    sample = {"body": body, "status": 200, "headers": {}, "protocol": "openai-chat", "stream": True}
    *_, said, result = second_request(stage, sample)["messages"]
    assert [(d["text"], d["signature"]) for d in said["reasoning_details"]] == [
        ("Look it up.", "sig")
    ]
    assert said["tool_calls"][0]["id"] == result["tool_call_id"] != ""


@pytest.mark.parametrize("field", ["max_tokens", "stream_options"])
def test_a_refused_field_is_replaced_once_and_remembered(simulator, field):
    simulator.set(field, Behaviour(refuses=(field,)))
    route = target(simulator, model=field)
    assert [run_probe(route, order_case(), stream=True).verdict.reason for _ in "ab"] == ["ok"] * 2
    assert simulator.requests(field) == 3
    last = simulator.received(field)[-1].body
    assert last["max_completion_tokens" if field == "max_tokens" else "max_tokens"] == 4096


def test_a_token_field_that_the_operator_chose_is_kept(simulator):
    simulator.set("m", Behaviour(refuses=("max_completion_tokens",)))
    route = target(simulator, max_tokens_field="max_completion_tokens")
    assert run_probe(route, order_case(), stream=False).verdict.reason == "bad_request"
    assert simulator.requests("m") == 1


@pytest.mark.parametrize(
    ("protocol", "provider", "header", "value"),
    [
        ("openai-chat", {}, "authorization", "Bearer k3y"),
        ("openai-responses", {}, "authorization", "Bearer k3y"),
        ("anthropic", {}, "x-api-key", "k3y"),
        ("gemini", {}, "x-goog-api-key", "k3y"),
        ("openai-chat", {"api_key_header": "Api-Key"}, "api-key", "k3y"),
    ],
)
def test_the_key_goes_in_one_header(simulator, protocol, provider, header, value):
    run_probe(target(simulator, protocol, key="k3y\n", provider=provider), TWO_TURNS, stream=False)
    headers = simulator.received("m")[0].headers
    assert {name: text for name, text in headers.items() if "k3y" in text} == {header: value}


def test_headers_query_and_extra_body_are_added(simulator):
    provider = {"headers": {"X-Team": "a"}, "query": {"v": "1 & 2"}, "api_key_query": "key"}
    extra = {"generationConfig": {"seed": 1}}
    route = target(
        simulator, "gemini", key="a+b", provider=provider, extra_body=extra, max_tokens=99
    )
    assert run_probe(route, order_case(), stream=True).verdict.reason == "ok"
    (sent,) = simulator.received("m")
    assert sent.path.endswith("?alt=sse&v=1%20%26%202&key=a%2Bb")
    assert sent.headers["x-team"] == "a"
    assert sent.body["generationConfig"] == {"maxOutputTokens": 99, "seed": 1}


def test_cost_follows_the_usage_of_every_turn(stage):
    usage = {"usage": {"prompt_tokens": 100, "completion_tokens": 10}}
    call = chat(calls=[("lookup_order", '{"order_id":"A-4417"}')])
    stage.play(sends(call | usage), sends(chat("Shipped.") | usage))
    route = target(stage, price={"input": 2, "output": 30, "request": 0.01})
    result = run_probe(route, TWO_TURNS, stream=False)
    assert (result.input_tokens, result.output_tokens, result.estimated) == (200, 20, False)
    assert result.cost_usd == pytest.approx(0.0004 + 0.0006 + 0.02)


def test_missing_usage_is_estimated_and_an_unknown_model_is_priced_high(simulator):
    simulator.set("m", Behaviour(usage=False))
    result = run_probe(target(simulator, price=None), order_case(), stream=False)
    assert result.estimated and result.input_tokens > 50 and result.output_tokens > 5
    assert result.cost_usd == pytest.approx(
        result.input_tokens * 5e-6 + result.output_tokens * 25e-6
    )


def test_a_known_model_takes_its_listed_price():
    provider = ProviderSpec(name="p", base_url="https://api.openai.com/v1")
    small, unknown = (RouteSpec(name="r", provider="p", model=m) for m in ("gpt-4o-mini", "zzz"))
    assert 0 < estimate_cost(small, provider) < estimate_cost(unknown, provider) / 10


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_models_are_listed(simulator, protocol):
    for model in "ba":
        simulator.set(model, Behaviour())
    assert list_models(target(simulator, protocol).provider, None, {}) == ["a", "b"]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (sends({"error": {"message": "Bad key sk-12345678"}}, 401), r"refused the key.*\[redacted"),
        (sends("<html>", 200), "not a model list"),
        (sends("", 404), "Check `base_url`"),
    ],
)
def test_a_failed_listing_says_what_to_fix(stage, script, message):
    stage.play(script)
    with pytest.raises(ListingFailed, match=message):
        list_models(target(stage).provider, "sk-12345678", {})
