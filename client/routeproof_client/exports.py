"""A chain in the config formats of gateways that cannot poll for it."""

from collections.abc import Callable
from typing import Any

from routeproof_client.chain import Chain, Hop
from routeproof_client.litellm.deployments import GEMINI_VERSION

# Given no key, LiteLLM sends OPENAI_API_KEY and Portkey sends the caller's own, to any address.
NO_KEY = "no-key"

_LITELLM_PREFIXES = {
    "openai-chat": "openai/",
    "openai-responses": "openai/responses/",
    "anthropic": "anthropic/",
    "gemini": "gemini/",
}
_PORTKEY_PROVIDERS = {"openai-chat": "openai", "anthropic": "anthropic", "gemini": "google"}
# Portkey passes on only the fields that it knows for a provider.
_PORTKEY_FIELDS = {"temperature", "top_p"}
_OPENROUTER_FIELDS = {"provider", "models", "transforms", "reasoning"}


def litellm(chain: Chain) -> dict[str, Any]:
    hops = _carried("litellm", chain)
    return {
        "model_list": [_deployment(chain, hop, order) for order, hop in enumerate(hops, 1)],
        # Retries would repeat a failed hop, and the default limit drops hops after the sixth.
        "router_settings": {"num_retries": 0, "max_fallbacks": len(hops)},
        # Stands in for a variable that is not set, ahead of OPENAI_API_KEY and its like.
        "litellm_settings": {"api_key": NO_KEY},
        "routeproof": _origin("litellm", chain),
    }


def portkey(chain: Chain) -> dict[str, Any]:
    return {
        "strategy": {"mode": "fallback"},
        "targets": [_target(hop) for hop in _carried("portkey", chain)],
        "routeproof": _origin("portkey", chain),
    }


FORMATS: dict[str, Callable[[Chain], dict[str, Any]]] = {"litellm": litellm, "portkey": portkey}


def losses(format: str, chain: Chain) -> list[str]:
    """What a gateway that runs this export will not do, a sentence each."""
    lost = [
        "Replies are not checked: prose in place of a tool call is passed on.",
        "Nothing is reported, so live breaches and latency do not reach the ranking.",
        "The file is fixed: a block takes effect only once it is exported and loaded again.",
        "Hops are not chosen for each request by budget, capabilities or context size.",
        "A timeout is not a total deadline: a route that keeps sending bytes can outlast it.",
    ]
    if chain.segments:
        lost.append("Segments are dropped: every request gets the same order.")
    if chain.explore:
        lost.append("No request explores, so little-known routes stay little known.")
    if chain.kind == "liveness":
        lost.append("Requests with tools are not refused, though this is a liveness chain.")
    if format == "portkey" and any(hop.api_key_env for hop in chain.hops):
        lost.append("Portkey takes literal keys: replace each ${NAME} on the gateway's side.")
    lost += [
        f"Route {hop.route} is left out: {obstacle}."
        for hop in chain.hops
        if (obstacle := _obstacle(format, hop))
    ]
    return lost


def _origin(format: str, chain: Chain) -> dict[str, Any]:
    return {
        "chain": chain.chain,
        "version": chain.version,
        "status": chain.status,
        "losses": losses(format, chain),
    }


def _carried(format: str, chain: Chain) -> list[Hop]:
    return [hop for hop in chain.hops if not _obstacle(format, hop)]


def _obstacle(format: str, hop: Hop) -> str | None:
    if hop.protocol not in (_LITELLM_PREFIXES if format == "litellm" else _PORTKEY_PROVIDERS):
        return f"the format has no place for the {hop.protocol} protocol"
    if hop.query:
        return "the format has no place for its provider's query parameters"
    if hop.extra_body and hop.protocol == "openai-responses":
        return "LiteLLM drops `extra_body` on the way to a Responses API, and with it any pinning"
    if hop.api_key_header and format == "portkey":
        return f"the format cannot send a key in the {hop.api_key_header} header"
    if format == "portkey":
        known = _PORTKEY_FIELDS | (_OPENROUTER_FIELDS if _as_openrouter(hop) else set())
        if dropped := sorted(hop.extra_body.keys() - known):
            return f"Portkey would call it without its {', '.join(dropped)}"
    return None


def _as_openrouter(hop: Hop) -> bool:
    fits = hop.protocol == "openai-chat" and hop.base_url.endswith("/v1")
    return fits and not _OPENROUTER_FIELDS.isdisjoint(hop.extra_body)


def _deployment(chain: Chain, hop: Hop, order: int) -> dict[str, Any]:
    key = f"os.environ/{hop.api_key_env}" if hop.api_key_env else NO_KEY
    params: dict[str, Any] = {
        "model": _LITELLM_PREFIXES[hop.protocol] + hop.model,
        "api_base": hop.base_url,
        "api_key": key,
        "order": order,
        "timeout": hop.timeout_ms / 1000,
    }
    header = hop.api_key_header
    if hop.protocol == "gemini":
        # Here GEMINI_API_KEY would still stand in for an unset `api_key`, but not for a header.
        header = header or "x-goog-api-key"
        params["api_base"] += "" if GEMINI_VERSION.search(hop.base_url) else "/v1beta"
    if header:
        params |= {"api_key": NO_KEY, "extra_headers": {header: key}}
    if hop.extra_body:
        params["extra_body"] = hop.extra_body
    return {"model_name": chain.chain, "litellm_params": params, "model_info": {"id": hop.route}}


def _target(hop: Hop) -> dict[str, Any]:
    provider = "openrouter" if _as_openrouter(hop) else _PORTKEY_PROVIDERS[hop.protocol]
    hosts = {
        "anthropic": f"{hop.base_url}/v1",
        "google": GEMINI_VERSION.sub("", hop.base_url),
        "openrouter": hop.base_url.removesuffix("/v1"),
    }
    return {
        "name": hop.route,
        "provider": provider,
        "api_key": f"${{{hop.api_key_env}}}" if hop.api_key_env else NO_KEY,
        "custom_host": hosts.get(provider, hop.base_url),
        "request_timeout": hop.timeout_ms,
        "override_params": {**hop.extra_body, "model": hop.model},
    }
