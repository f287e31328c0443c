"""Turns a LiteLLM proxy config into ours, and says what it could not carry over."""

import hashlib
import os
import re
from collections import defaultdict
from typing import Any
from urllib.parse import urlsplit

from controlplane.config.reading import as_yaml_1_1
from routeproof_client.exports import NO_KEY
from routeproof_client.litellm.deployments import (
    PROVIDERS,
    Endpoint,
    Unsupported,
    endpoint_of,
    identity,
)
from routes.specs import ChainSpec, ProviderSpec, RouteSpec
from routes.validation import NAME_PATTERN, Invalid, Written, plain

VARIABLE = "os.environ/"
_CARRIED = {
    *("model", "custom_llm_provider", "api_base", "base_url", "api_key", "extra_body"),
    *("extra_headers", "litellm_credential_name", "input_cost_per_token", "output_cost_per_token"),
}
_RANKING = {"order", "weight", "timeout", "stream_timeout", "num_retries", "max_retries"}
_SECRET_FIELD = re.compile(r"(key|secret|password|token|auth|authorization|credentials?)$", re.I)
_HARMLESS_FIELD = re.compile(r"(cache_key|(bos|eos|pad|stop)_token)$")
_NOT_CHAT = re.compile(r"embed|whisper|dall-e|rerank|moderation|gpt-image|(^|[-/])tts")
_PLACEHOLDERS = {NO_KEY, "none", "empty", "dummy", "fake", "fake-key", "not-needed", "ollama"}


def convert(document: Any) -> tuple[dict[str, Any], list[str]]:
    """Our config, and notes for the operator. Neither holds a key."""
    if not isinstance(document, dict) or not isinstance(document.get("model_list"), list):
        raise Invalid(
            ("model_list", "This is not a LiteLLM config: it has no list of deployments.")
        )
    document = as_yaml_1_1(document)  # It must mean to us what it means to LiteLLM.
    work = _Import(document)
    for number, deployment in enumerate(document["model_list"], 1):
        work.add(number, deployment)
    if not work.routes:
        reasons = [("model_list", note) for note in work.notes[:20]]
        raise Invalid(("model_list", "No deployment can be carried over."), *reasons)
    used = {route["provider"] for route in work.routes.values()}
    config = {
        "providers": [spec for spec in work.providers.values() if spec["name"] in used],
        "routes": list(work.routes.values()),
        "chains": work.chains(),
    }
    return config, list(dict.fromkeys([*work.notes, *_left_behind(document)]))


class _Import:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._credentials = {
            _text(entry.get("credential_name")): _mapping(entry.get("credential_values"))
            for entry in map(_mapping, _list(document.get("credential_list")))
        }
        self._groups: dict[str, list[str]] = defaultdict(list)
        self._provider_names: set[str] = set()
        self._variables: set[str] = set()
        # The plugin takes an id for the route of that name, so no other route may have it.
        self._route_names = {_id_of(deployment) for deployment in document["model_list"]}
        self._taken_ids: set[str] = set()
        self.providers: dict[str, dict[str, Any]] = {}
        self.routes: dict[tuple[str, ...], dict[str, Any]] = {}
        self.notes: list[str] = []

    def add(self, number: int, deployment: Any) -> None:
        group = _text(_mapping(deployment).get("model_name"))
        place = f"Deployment {number}" + (f" ({group[:100]})" if group else "")
        noted = len(self.notes)
        try:
            if not group:
                raise Unsupported("it has no `model_name`")
            route = self._route(place, deployment)
        except (ValueError, Invalid) as error:
            del self.notes[noted:]
            why = " ".join(str(error).split()).rstrip(".")
            self.notes.append(f"{place} is left out: {why}.")
        else:
            self._groups[group].append(route)

    def _route(self, place: str, deployment: dict[str, Any]) -> str:
        info = plain(_mapping(deployment.get("model_info")))
        params = _mapping(deployment.get("litellm_params"))
        params = self._credentials.get(_text(params.get("litellm_credential_name")), {}) | params
        if info.get("team_id"):
            raise Unsupported("it belongs to one team, and a chain serves every caller")
        mode = info.get("mode") or ("other" if _NOT_CHAT.search(str(params.get("model"))) else "")
        if mode and mode not in ("chat", "responses"):
            raise Unsupported("it is not a chat model")
        if _holds_secret(params.get("extra_body")):
            raise Unsupported("its `extra_body` holds a key or a variable, and gateways get that")
        fields = ("model", "api_base", "base_url")
        endpoint = endpoint_of(plain(params) | {f: self._filled(params.get(f)) for f in fields})
        if same := self.routes.get(identity(endpoint)):
            self.notes.append(f"{place} calls the same as route {same['name']}, and shares it.")
            return str(same["name"])

        provider = self._provider(place, endpoint, params)
        route = {
            "name": self._route_name(_id_of(deployment), provider, endpoint),
            "provider": provider,
            "model": endpoint.model,
            "extra_body": endpoint.extra_body,
            "context_tokens": info.get("max_input_tokens"),
            "price": _price(info | plain(params)),
        }
        if info.get("supports_function_calling") is False:
            route["capabilities"] = ["streaming"]
        elif info.get("supports_vision"):
            route["capabilities"] = ["tools", "streaming", "vision"]
        self.routes[identity(endpoint)] = RouteSpec.parse(route).dump()
        if others := sorted(str(key)[:40] for key in params if key not in _CARRIED | _RANKING):
            self.notes.append(f"{place}: probes do not use its {', '.join(others)}.")
        if _RANKING.intersection(params):
            self.notes.append(
                "Orders, weights, retries and timeouts are not carried over: quality sets the "
                "order, and a chain's `latency_budget_ms` sets each hop's timeout."
            )
        if endpoint.prefix == "openrouter" and "provider" not in endpoint.extra_body:
            self.notes.append(f"{place} is not pinned to a host, so it measures a mixture of them.")
        return str(route["name"])

    def _route_name(self, id: str, provider: str, endpoint: Endpoint) -> str:
        if re.fullmatch(NAME_PATTERN, id) and id not in self._taken_ids:
            self._taken_ids.add(id)
            return id
        return _unused(_slug(f"{provider}-{endpoint.model.rpartition('/')[2]}"), self._route_names)

    def _provider(self, place: str, endpoint: Endpoint, params: dict[str, Any]) -> str:
        spec: dict[str, Any] = {"protocol": endpoint.protocol, "base_url": endpoint.base_url}
        ProviderSpec.parse({"name": "check", **spec})  # Before any of the address is repeated.
        key, headers = _text(params.get("api_key")), _mapping(params.get("extra_headers"))
        # Only a digest of the keys is kept, to tell two accounts at one address apart.
        account = hashlib.sha256(repr((spec, key, headers)).encode()).hexdigest()
        if account in self.providers:
            return str(self.providers[account]["name"])

        usual_address, usual_variable = PROVIDERS[endpoint.prefix]
        is_usual = endpoint.base_url == usual_address or endpoint.prefix == "azure"
        host = endpoint.prefix if is_usual else urlsplit(endpoint.base_url).netloc
        name = _unused(_slug(host.replace(":", "-")), self._provider_names)
        if not key:
            # Not at another address: there LiteLLM's default would be some other provider's key.
            spec["api_key_env"] = usual_variable if is_usual else None
        elif key.lower() not in _PLACEHOLDERS:
            spec["api_key_env"] = self._variable(key, place, "its key", f"{name}_API_KEY")
        if endpoint.prefix == "azure":
            spec["api_key_header"] = "api-key"
        # Any header may hold a key, whatever it is called, so no value is copied.
        spec["headers_env"] = {
            header: self._variable(_text(value), place, f"its {header} header", f"{name}_{header}")
            for header, value in headers.items()
        }
        self.providers[account] = ProviderSpec.parse({"name": name, **spec}).dump()
        return name

    def _variable(self, value: str, place: str, what: str, proposal: str) -> str:
        if value.startswith(VARIABLE):
            return value.removeprefix(VARIABLE)
        name = re.sub(r"\W", "_", proposal).upper()[:90]
        name = _unused(f"LLM_{name}", self._variables, "_")
        self.notes.append(f"{place}: {what} is written in the file. Put it in the variable {name}.")
        return name

    def _filled(self, value: Any) -> str:
        if not (text := _text(value)).startswith(VARIABLE):
            return text
        name = text.removeprefix(VARIABLE)
        if _SECRET_FIELD.search(name):
            raise Unsupported("its model or address comes from a variable that is named as a key")
        given = _text(_mapping(self._document.get("environment_variables")).get(name))
        if filled := given or os.getenv(name):
            return filled
        raise Unsupported(f"it needs the variable {name[:60]}, which is not set here")

    def chains(self) -> list[dict[str, Any]]:
        fallbacks, for_all = _fallbacks(self._document)
        with_tools = {
            route["name"]
            for route in self.routes.values()
            if "tools" in route.get("capabilities", ["tools"])
        }
        chains = []
        for group in self._groups:
            if not re.fullmatch(NAME_PATTERN, group):
                self.notes.append(
                    f"Model {group[:100]} gets no chain, as a chain cannot have that name. "
                    "Rename it in LiteLLM with only letters, digits and `. _ : @ + -`."
                )
                continue
            groups = [group, *fallbacks.get(group, for_all)]
            self.notes += [
                f"Chain {group} lacks its fallback {other[:100]}, which has no route."
                for other in groups
                if other not in self._groups
            ]
            routes = list(dict.fromkeys(r for g in groups for r in self._groups.get(g, ())))
            requires: list[str] | None = None if with_tools.intersection(routes) else []
            chain = {"name": group, "routes": routes, "requires": requires}
            chains.append(ChainSpec.parse(chain).dump())
        return chains


def _settings(document: dict[str, Any]) -> dict[str, Any]:
    return _mapping(document.get("litellm_settings")) | _mapping(document.get("router_settings"))


def _fallbacks(document: dict[str, Any]) -> tuple[dict[str, list[str]], list[str]]:
    """The groups that each group falls back to, and those for a group that names none."""
    settings = _settings(document)
    fallbacks = {
        str(group): [_text(other) for other in _list(others)]
        for entry in _list(settings.get("fallbacks"))
        for group, others in _mapping(entry).items()
    }
    for_all = [_text(other) for other in _list(settings.get("default_fallbacks"))]
    return fallbacks, fallbacks.get("*", for_all)


def _left_behind(document: dict[str, Any]) -> list[str]:
    settings = _settings(document)
    replaced = ("routing_strategy", "context_window_fallbacks", "content_policy_fallbacks")
    notes = [
        f"`{name}` is not carried over: a chain tries its hops in order of quality."
        for name in (*replaced, "num_retries", "retry_policy", "allowed_fails", "cooldown_time")
        if name in settings
    ]
    if "model_group_alias" in settings:
        notes.append("Aliases get no chain of their own: the plugin gives them their model's.")
    if "include" in document:
        notes.append("The files under `include` were not read. Import each of them too.")
    return notes


def _price(values: dict[str, Any]) -> dict[str, float] | None:
    costs = {side: values.get(f"{side}_cost_per_token") for side in ("input", "output")}
    try:  # YAML reads `1e-6` as text.
        price = {side: round(float(c) * 1e6, 6) for side, c in costs.items() if c is not None}
    except (TypeError, ValueError):
        raise Unsupported("its cost per token is not a number") from None
    return price or None


def _holds_secret(value: Any, field: str = "") -> bool:
    if isinstance(value, dict):
        return any(_holds_secret(item, str(key)) for key, item in value.items())
    if isinstance(value, list):
        return any(_holds_secret(item, field) for item in value)
    named_so = bool(_SECRET_FIELD.search(field)) and not _HARMLESS_FIELD.search(field)
    return isinstance(value, str) and (named_so or value.startswith((VARIABLE, "Bearer ", "sk-")))


def _unused(name: str, taken: set[str], joint: str = "-") -> str:
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name}{joint}{number}"
    taken.add(free)
    return free


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._:@+-]+", "-", text).strip("._:@+-")[:90] or "provider"


def _id_of(deployment: Any) -> str:
    return _text(_mapping(_mapping(deployment).get("model_info")).get("id"))


def _text(value: Any) -> str:
    return str(value).strip() if isinstance(value, str | int | float | Written) else ""


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
