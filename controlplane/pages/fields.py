"""The config forms: their fields, and the way from a spec to what is typed and back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from django.http import QueryDict

from controlplane.config.document import MODELS
from controlplane.config.reading import read_yaml, write_yaml
from evaluations.coverage import coverage
from routes.specs import BUILT_IN_SUITE, CAPABILITIES, PROTOCOLS
from routes.validation import Invalid

MORE = "more"  # Takes, as YAML, every setting that has no field of its own.


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    hint: str = ""
    # `members` is `many` with a choice of "all of them", which leaves the setting out.
    kind: Literal["text", "choice", "many", "members", "yaml"] = "text"
    placeholder: str = ""
    options: Sequence[str] = ()
    rows: int = 2


_NAME = Field("name", "Name", "Letters, digits and `. _ : @ + -`. It cannot change later.")
_FIELDS = {
    "provider": [
        _NAME,
        Field("protocol", "Protocol", kind="choice", options=PROTOCOLS),
        Field(
            "base_url",
            "Address",
            "The same value that the protocol's own SDK takes.",
            placeholder="https://openrouter.ai/api/v1",
        ),
        Field(
            "api_key_env",
            "Key variable",
            "The name of an environment variable that holds the key, where probes run. "
            "Leave it blank if you gave a key above, or if none is needed.",
        ),
        Field(
            MORE,
            "More settings",
            "YAML: `headers`, `headers_env`, `query`, "
            "`api_key_header`, `api_key_query`, `concurrency`.",
            "yaml",
        ),
    ],
    "route": [
        _NAME,
        Field("provider", "Provider", kind="choice"),
        Field(
            "model", "Model", "As the provider names it. Changing it restarts the route's evidence."
        ),
        Field(
            "capabilities",
            "Capabilities",
            "Probes verify or refute each one.",
            "many",
            options=CAPABILITIES,
        ),
        Field("context_tokens", "Context size in tokens"),
        Field("labels", "Labels", "YAML. A chain can require these.", "yaml", "retention: none"),
        Field(
            "extra_body",
            "Extra body",
            "YAML, added to each request. On OpenRouter, a route measures a mixture of hosts "
            "unless this pins one with `only`, or with `order` and `allow_fallbacks: false`.",
            "yaml",
            "provider: {only: [groq]}",
        ),
        Field(
            MORE,
            "More settings",
            "YAML: `price`, `max_tokens`, `max_tokens_field`, `timeout_ms`, `concurrency`, "
            "and for `http-json`, `request` and `result`.",
            "yaml",
            "price: {input: 1.00, output: 3.00}",
        ),
    ],
    "chain": [
        _NAME,
        Field("routes", "Routes", kind="members"),
        Field(
            "latency_budget_ms",
            "Latency budget in ms",
            "A route whose p95 is over this is skipped. Latency never changes the order.",
        ),
        Field("requires", "Required capabilities", kind="many", options=CAPABILITIES),
        Field("suite", "Suite", "The tasks that its routes are ranked on.", "choice"),
        Field(
            "rank_by",
            "Rank by",
            "`reports` ranks by the scores that your application gives.",
            "choice",
            options=("probes", "reports"),
        ),
        Field(
            "kind",
            "Kind",
            "A `liveness` chain requires nothing, is pinged, and orders by latency.",
            "choice",
            options=("quality", "liveness"),
        ),
        Field("context_tokens", "Required context size in tokens"),
        Field(
            "labels",
            "Required labels",
            "YAML. Only routes with all of these are ranked.",
            "yaml",
            "retention: none",
        ),
        Field(MORE, "More settings", "YAML: `prefer`, `explore`.", "yaml", "prefer: price"),
    ],
    "suite": [
        _NAME,
        Field(
            "cases",
            "Cases",
            "YAML. Every call in `calls` is owed, and its arguments are matched as a subset.",
            "yaml",
            rows=24,
        ),
    ],
    "probing": [
        Field(
            "per_route_per_hour",
            "Probes a route an hour",
            "On average: a first hop gets more. 0 stops scheduled probes.",
        ),
        Field("daily_usd", "Daily cap in US dollars", "A fifth of it is kept for bursts."),
        Field("timeout_ms", "Timeout of a whole probe in ms"),
        Field(
            "tolerated_breach_rate",
            "Tolerated breach rate",
            "From 0.001 to 0.3. A route that breaches clearly more often is blocked.",
        ),
    ],
}

# What a field shows where the config leaves the setting out.
_USUAL: dict[str, dict[str, Any]] = {
    "route": {"capabilities": ["tools", "streaming"]},
    "chain": {"requires": ["tools"]},
    "suite": {
        "cases": [
            {
                "name": "order-status",
                "prompt": "What is the status of order A-4417?",
                "tools": [
                    {
                        "name": "lookup_order",
                        "description": "Look up one order.",
                        "parameters": {
                            "type": "object",
                            "properties": {"order_id": {"type": "string"}},
                            "required": ["order_id"],
                        },
                    }
                ],
                "calls": [
                    {
                        "tool": "lookup_order",
                        "arguments": {"order_id": "A-4417"},
                        "result": {"status": "shipped"},
                    }
                ],
                "answer": {"contains": ["shipped"]},
            }
        ]
    },
}


def fields_of(kind: str) -> list[Field]:
    config = coverage()
    options = {
        "provider": list(config.catalog.providers),
        "routes": list(config.catalog.routes),
        "suite": [BUILT_IN_SUITE, *config.suites],
    }
    return [replace(f, options=options.get(f.name, f.options)) for f in _FIELDS[kind]]


def to_typed(kind: str, written: Mapping[str, Any]) -> dict[str, Any]:
    """`written` is the spec as a config file has it."""
    usual = {} if written.get("kind") == "liveness" else _USUAL.get(kind, {})
    rest = {**usual, **written}
    typed = {}
    for field in _FIELDS[kind]:
        value = rest if field.name == MORE else rest.pop(field.name, None)
        typed[field.name] = (write_yaml(value) if value else "") if field.kind == "yaml" else value
    return typed


def posted(kind: str, form: QueryDict) -> dict[str, Any]:
    typed: dict[str, Any] = {}
    for field in _FIELDS[kind]:
        listed = field.kind in ("many", "members")
        typed[field.name] = form.getlist(field.name) if listed else form.get(field.name, "")
        if field.kind == "members" and form.get(f"{field.name}_scope") == "all":
            typed[field.name] = None
    return typed


def to_data(kind: str, typed: Mapping[str, Any]) -> dict[str, Any]:
    """The spec as `apply` would have read it. Nothing but the YAML's syntax is checked here."""
    data: dict[str, Any] = {}
    for field in _FIELDS[kind]:
        value = typed[field.name]
        if field.kind == "yaml":
            try:
                value = read_yaml(value)
            except Invalid as error:
                raise Invalid((field.name, str(error))) from None
        if value is not None and not (isinstance(value, str) and not value.strip()):
            data[field.name] = value
    more = data.pop(MORE, {})
    if not isinstance(more, dict):
        raise Invalid((MORE, "Give a mapping of keys to values, one on each line."))
    if twice := sorted(more.keys() & typed.keys() - {MORE}):
        raise Invalid((MORE, f"`{twice[0]}` has a field of its own. Give it there."))
    if kind == "chain" and data["requires"] == (
        [] if data.get("kind") == "liveness" else ["tools"]
    ):
        del data["requires"]  # As a file would leave it, so that `apply` finds no difference.
    return data | more


def placed(kind: str, name: str, place: str, message: str) -> tuple[str, str]:
    """A problem, moved to the field where it was typed."""
    place = place.removeprefix(f"{kind}s[{name}]").lstrip(".")  # Checks that span the config.
    setting = re.split(r"[.\[]", place)[0]
    known = MODELS[kind].spec_type.model_fields if kind in MODELS else {}
    if setting in known and all(field.name != setting for field in _FIELDS[kind]):
        return MORE, f"`{place}`: {message}"
    return place, message
