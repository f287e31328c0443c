import pytest

from controlplane.demo.simulator import Behaviour
from tests.client.plane import FORCED
from tests.client.proxy import Proxy
from tests.client.snippets import shell, snippets

pytestmark = pytest.mark.slow

# More hops than LiteLLM's default limit on fallbacks, in every protocol.
PROVIDERS = {
    "keyless": {"protocol": "openai-chat"},
    "unset": {"protocol": "openai-chat", "api_key_env": "NOT_SET"},
    "header": {"protocol": "openai-chat", "api_key_env": "OWN_KEY", "api_key_header": "api-key"},
    "responses": {"protocol": "openai-responses"},
    "claude": {"protocol": "anthropic", "api_key_env": "NOT_SET"},
    "gemini": {"protocol": "gemini", "api_key_env": "OWN_KEY"},
    "gemini-keyless": {"protocol": "gemini"},
    "keyed": {"protocol": "openai-chat", "api_key_env": "OWN_KEY"},
}
DEFAULT_KEYS = dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"], "SECRET")


def test_the_export_boots_keeps_our_order_and_sends_no_default_key(site, simulator):
    pin = {"provider": {"only": ["groq"]}}
    site.apply(
        {
            "providers": [
                {"name": name, "base_url": simulator.base_url(spec["protocol"]), **spec}
                for name, spec in PROVIDERS.items()
            ],
            "routes": [
                {"name": n, "provider": n, "model": n, "extra_body": pin if n == "keyed" else {}}
                for n in PROVIDERS
            ],
            "chains": [{"name": "research"}],
            "probing": {"per_route_per_hour": 0},
        }
    )
    site.serve()
    order = site.hops("research")
    assert sorted(order) == sorted(PROVIDERS)
    access = {"ROUTEPROOF_URL": site.url, "ROUTEPROOF_TOKEN": site.token("gateway")}
    shell(site, snippets("docs/gateways/exports.md", "sh")[0], **access)

    with Proxy(site.folder, site.folder / "exported.yaml", OWN_KEY="own", **DEFAULT_KEYS) as proxy:
        for route in order:  # Each answers once all that are ahead of it fail.
            raw = proxy.client.chat.completions.with_raw_response.create(**FORCED)
            assert raw.headers["x-litellm-model-id"] == route
            assert raw.parse().choices[0].message.tool_calls
            simulator.set(route, Behaviour(fault="server_error"))
    first = {route: simulator.received(route)[0] for route in order}
    assert "SECRET" not in str(first)
    assert {route for route in order if "own" in str(first[route].headers)} == {
        "header",
        "gemini",
        "keyed",
    }
    assert first["keyed"].body["provider"] == pin["provider"]
