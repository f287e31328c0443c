import json

import pytest

from routeproof_client.exports import FORMATS, losses
from tests.client.plane import chain_of, hop

PIN = {"provider": {"only": ["groq"]}}


def test_portkey_falls_back_in_order_with_pins_and_never_uses_the_callers_key():
    pinned = hop("kimi", extra_body=PIN, api_key_env="OPENROUTER_API_KEY", timeout_ms=4000)
    document = FORMATS["portkey"](chain_of(pinned, hop("local")))
    assert document["strategy"] == {"mode": "fallback"}
    first, second = document["targets"]
    assert first == {
        "name": "kimi",
        "provider": "openrouter",
        "api_key": "${OPENROUTER_API_KEY}",
        "custom_host": "http://127.0.0.1:9",
        "request_timeout": 4000,
        "override_params": {**PIN, "model": "kimi-model"},
    }
    assert (second["provider"], second["api_key"]) == ("openai", "no-key")


@pytest.mark.parametrize(
    ("format", "fields"),
    [
        ("litellm", {"protocol": "http-json"}),
        ("litellm", {"query": {"api-version": "1"}}),
        ("litellm", {"protocol": "openai-responses", "extra_body": PIN}),
        ("portkey", {"protocol": "openai-responses"}),
        ("portkey", {"api_key_header": "api-key"}),
        ("portkey", {"extra_body": {"chat_template_kwargs": {}}}),
    ],
)
def test_a_hop_that_the_format_would_call_differently_is_left_out_and_named(format, fields):
    chain = chain_of(hop("odd", **fields), hop("plain"))
    document = FORMATS[format](chain)
    assert document.pop("routeproof")["losses"] == losses(format, chain)
    assert any(loss.startswith("Route odd is left out") for loss in losses(format, chain))
    assert "odd" not in json.dumps(document)
    assert "plain-model" in json.dumps(document)


def test_rule_7_an_empty_chain_exports_as_empty():
    assert FORMATS["litellm"](chain_of())["model_list"] == []
    assert FORMATS["portkey"](chain_of())["targets"] == []
