import json
import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controlplane.config.litellm import convert
from controlplane.config.reading import read_yaml
from routeproof_client.chain import Hop
from routeproof_client.litellm.deployments import Deployments
from routes.specs import ChainSpec, ProviderSpec, RouteSpec
from routes.validation import Invalid, plain
from tests.support.server import ROOT

CONFIG = """
model_list:
  - model_name: research
    litellm_params:
      model: openrouter/moonshotai/kimi-k2
      api_key: os.environ/OPENROUTER_API_KEY
      extra_body: {provider: {only: [groq]}, top_k: 40}
      input_cost_per_token: 1e-6
      output_cost_per_token: 0.000003
      rpm: 100
    model_info: {id: kimi-groq, max_input_tokens: 131072}
  - model_name: research
    litellm_params: {model: gpt-4o, api_key: sk-SECRET-one, timeout: 30}
  - model_name: research
    litellm_params: {model: openai/gpt-4o, api_key: sk-SECRET-two}
  - model_name: backup
    litellm_params: {model: anthropic/claude-sonnet-4-5, extra_headers: {x-team: SECRET-three}}
  - model_name: backup
    litellm_params: {model: azure/eu-4o, litellm_credential_name: eu}
  - model_name: local
    litellm_params: {model: openai/qwen, api_base: "http://127.0.0.1:9/v1/"}
  - model_name: aws
    litellm_params: {model: bedrock/claude, aws_secret_access_key: SECRET-four}
  - model_name: vectors
    litellm_params: {model: openai/text-embedding-3-small}
  - model_name: "groq/*"
    litellm_params: {model: "groq/*"}
  - model_name: in-address
    litellm_params: {model: openai/m, api_base: "https://me:SECRET-five@example.test/v1"}
  - model_name: in-query
    litellm_params: {model: openai/m, api_base: "https://example.test/v1?key=SECRET-six"}
  - model_name: in-body
    litellm_params: {model: openai/m, extra_body: {auth: {access_token: SECRET-seven}}}
credential_list:
  - credential_name: eu
    credential_values: {api_key: SECRET-eight, api_base: "https://eu.example.test/"}
router_settings:
  routing_strategy: latency-based-routing
  fallbacks: [{research: [backup, aws]}]
general_settings: {master_key: sk-SECRET-nine}
"""


def named(items):
    return {item["name"]: item for item in items}


def test_deployments_become_routes_and_groups_with_their_fallbacks_become_chains():
    config, _ = convert(read_yaml(CONFIG))
    assert named(config["routes"])["kimi-groq"] == {
        "name": "kimi-groq",
        "provider": "openrouter",
        "model": "moonshotai/kimi-k2",
        "extra_body": {"provider": {"only": ["groq"]}, "top_k": 40},
        "context_tokens": 131072,
        "price": {"input": 1.0, "output": 3.0},
    }
    backup = ["anthropic-claude-sonnet-4-5", "azure-eu-4o"]
    assert {chain["name"]: chain["routes"] for chain in config["chains"]} == {
        "research": ["kimi-groq", "openai-gpt-4o", *backup],
        "backup": backup,
        "local": ["127.0.0.1-9-qwen"],
    }
    for section, spec in ("providers", ProviderSpec), ("routes", RouteSpec), ("chains", ChainSpec):
        assert [spec.parse(item).dump() for item in config[section]] == config[section]


def test_no_literal_key_is_in_the_config_or_the_notes():
    config, notes = convert(read_yaml(CONFIG))
    assert "secret-" not in json.dumps([config, notes]).lower()
    providers = named(config["providers"])
    assert providers["openai"]["api_key_env"] == "LLM_OPENAI_API_KEY"
    assert providers["azure"]["api_key_header"] == "api-key"
    assert any("LLM_OPENAI_API_KEY" in note for note in notes)


def test_a_default_key_goes_only_to_its_own_providers_address():
    providers = named(convert(read_yaml(CONFIG))[0]["providers"])
    assert providers["anthropic"]["api_key_env"] == "ANTHROPIC_API_KEY"
    assert "api_key_env" not in providers["127.0.0.1-9"]


@pytest.mark.parametrize(
    "words",
    [
        "(aws) is left out: Routeproof cannot call LiteLLM's `bedrock`",
        "(vectors) is left out: it is not a chat model",
        "(groq/*) is left out: a wildcard",
        "(in-address) is left out",
        "(in-query) is left out",
        "(in-body) is left out",
        "probes do not use its rpm",
        "calls the same as route openai-gpt-4o",
        "lacks its fallback aws",
        "`routing_strategy` is not carried over",
    ],
)
def test_the_notes_say_what_was_not_carried_over(words):
    assert any(words in note for note in convert(read_yaml(CONFIG))[1])


def test_the_plugin_finds_each_imported_route_in_the_unchanged_config():
    model_list = plain(read_yaml(CONFIG))["model_list"][:6]
    model_list[4]["litellm_params"]["api_base"] = "https://eu.example.test/"
    config, _ = convert({"model_list": model_list})
    for number, deployment in enumerate(model_list):
        deployment.setdefault("model_info", {"id": f"made-by-litellm-{number}"})
    deployments, providers = Deployments(model_list), named(config["providers"])

    def found(route):
        provider = ProviderSpec.parse(providers[route["provider"]])
        hop = Hop(
            route=route["name"],
            provider=provider.name,
            protocol=provider.protocol,
            base_url=provider.base_url,
            model=route["model"],
            extra_body=route.get("extra_body", {}),
            timeout_ms=1,
            quality=0.5,
            measured=False,
        )
        return [id.removeprefix("made-by-litellm-") for id in deployments.ids("research", hop)]

    assert list(map(found, config["routes"])) == [["kimi-groq"], ["1", "2"], ["3"], ["4"], ["5"]]


@pytest.mark.parametrize("text", ["", "[]", "routes: []", "model_list: []", "model_list: [3]"])
def test_a_file_with_no_usable_deployment_is_refused(text):
    with pytest.raises(Invalid, match="model_list"):
        convert(read_yaml(text))


junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=4,
)
PARAMS = "model api_base api_key extra_body extra_headers custom_llm_provider input_cost_per_token"


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.dictionaries(st.sampled_from(PARAMS.split()), junk, max_size=2),
    st.dictionaries(st.sampled_from(["id", "mode", "max_input_tokens"]), junk),
    junk,
)
def test_a_deployment_of_any_shape_never_costs_the_sound_one(params, info, fallbacks):
    odd = {"litellm_params": {"model": "openrouter/m", **params}, "model_info": info}
    sound = {"litellm_params": {"model": "gpt-4o"}}
    model_list = [{"model_name": "odd", **odd}, {"model_name": "sound", **sound}]
    config, _ = convert({"model_list": model_list, "router_settings": {"fallbacks": fallbacks}})
    assert named(config["chains"])["sound"]["routes"] == ["openai-gpt-4o"]


def test_a_bare_no_is_false_as_it_is_to_litellm():
    text = """
    model_list:
      - model_name: no
        litellm_params:
          model: openai/local
          api_base: http://127.0.0.1:9/v1
          extra_body: {provider: {allow_fallbacks: no}, thinking: On, mode: "off"}
        model_info: {supports_vision: no}
      - model_name: plain
        litellm_params: {model: openai/other, api_base: "http://127.0.0.1:9/v1"}
        model_info: {supports_function_calling: NO}
    """
    config, _ = convert(read_yaml(text))
    first, second = config["routes"]
    body = {"provider": {"allow_fallbacks": False}, "thinking": True, "mode": "off"}
    assert first["extra_body"] == body
    assert "vision" not in first.get("capabilities", [])
    assert second["capabilities"] == ["streaming"]
    assert config["chains"][0]["name"] == "no"


def test_the_config_is_printed_as_utf_8_in_any_locale(tmp_path):
    done = subprocess.run(
        [sys.executable, ROOT / "manage.py", "import", "litellm", "-"],
        input="model_list: [{model_name: a, litellm_params: {model: openai/café}}]".encode(),
        env=os.environ | {"ROUTEPROOF_HOME": str(tmp_path), "PYTHONIOENCODING": "ascii"},
        capture_output=True,
        check=True,
    )
    assert "model: café" in done.stdout.decode()
