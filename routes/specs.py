"""Providers, routes and chains as an operator writes them."""

import hashlib
import json
import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

import jmespath
from pydantic import AfterValidator, Field, field_validator, model_validator

from routes.validation import Amount, Count, Json, JsonObject, Line, Name, Share, Spec, one_of

BUILT_IN_SUITE = "tool-contract"
PROTOCOLS = ("openai-chat", "openai-responses", "anthropic", "gemini", "http-json")
CAPABILITIES = ("tools", "parallel_tools", "structured_output", "streaming", "vision")
TOKEN_FIELDS = ("max_tokens", "max_completion_tokens")

# People paste the address of a request where the SDK takes the address above it.
_REQUEST_PATHS = {
    "openai-chat": r"/chat/completions$",
    "openai-responses": r"/responses$",
    "anthropic": r"/v1(/messages)?$",
    "gemini": r"/models(/[^/]*)?$",
}
_CREDENTIAL = re.compile(
    r"auth(orization)?$|api.?key|secret|password|cookie|(^|[-_])(key|token|sig)$", re.IGNORECASE
)
_OWN_SETTINGS = ("ROUTEPROOF_", "DJANGO_", "CELERY_", "POSTGRES_", "PGPASS", "REDIS_")


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,99}", name) or re.search(
        r"(?=[A-Za-z0-9]*[a-z])(?=[A-Za-z0-9]*\d)[A-Za-z0-9]{24}", name
    ):
        raise ValueError("Give the name of a variable, such as OPENAI_API_KEY, not the key itself.")
    if name.upper().startswith(_OWN_SETTINGS):
        raise ValueError("This names one of Routeproof's own settings. Use another variable.")
    return name


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,100}", name):
        raise ValueError("A header's name is letters, digits, dots, underscores and hyphens.")
    return name


def _no_credentials(values: dict[str, str]) -> dict[str, str]:
    for name, value in values.items():
        if _CREDENTIAL.search(name):
            raise ValueError(
                f"`{name}` looks like a key, and config is shown and exported. Use `api_key_env` "
                "with `api_key_header` or `api_key_query`, or `headers_env`."
            )
        if not value.isprintable():
            raise ValueError(f"`{name}` must be one line of text.")
    return values


Variable = Annotated[Line, AfterValidator(_variable)]
HeaderName = Annotated[Line, AfterValidator(_header_name)]
Query = Annotated[dict[Line, Line], AfterValidator(_no_credentials)]
Capability = Annotated[
    str, one_of(*CAPABILITIES), Field(json_schema_extra={"enum": [*CAPABILITIES]})
]


class ProviderSpec(Spec):
    name: Name
    protocol: Annotated[str, one_of(*PROTOCOLS)] = Field(
        default="openai-chat", json_schema_extra={"enum": [*PROTOCOLS]}
    )
    base_url: Line
    api_key_env: Variable | None = None
    api_key_header: HeaderName | None = None  # The bare key goes here, as in Azure's `api-key`.
    api_key_query: HeaderName | None = None  # Or in this query parameter.
    headers: Annotated[dict[HeaderName, Line], AfterValidator(_no_credentials)] = {}
    headers_env: dict[HeaderName, Variable] = {}
    query: Query = {}
    concurrency: Count = 16

    @classmethod
    def _unknown_key(cls, key: str, known: set[str]) -> str:
        if key in ("api_key", "key"):
            return "Keep keys out of config: put it in a variable and name that in `api_key_env`."
        return super()._unknown_key(key, known)

    @field_validator("base_url")
    @classmethod
    def _usable_address(cls, value: str) -> str:
        url = urlsplit(value)
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("Give a full address that starts with https:// or http://.")
        if " " in value or not value.isprintable():
            raise ValueError("An address has no spaces.")
        if "@" in url.netloc:
            raise ValueError("Keep credentials out of the address: use `api_key_env`.")
        if url.query or url.fragment:
            raise ValueError("Move what follows `?` to `query`, and any key to `api_key_env`.")
        return f"{url.scheme}://{url.netloc.lower()}{url.path}"

    @model_validator(mode="after")
    def _address_as_the_sdk_takes_it(self) -> Self:
        if path := _REQUEST_PATHS.get(self.protocol):
            self.__dict__["base_url"] = re.sub(path, "", self.base_url.rstrip("/"))
        return self


class Price(Spec):
    """US dollars a million tokens, and for each request."""

    input: Amount = 0
    output: Amount = 0
    request: Amount = 0


class HttpRequest(Spec):
    """An `http-json` request. `{{prompt}}` in a value stands for the case's prompt."""

    method: Annotated[Literal["GET", "POST"], one_of("GET", "POST")] = "POST"
    path: Line = ""
    query: Query = {}
    body: Json = None

    @field_validator("path")
    @classmethod
    def _below_the_provider(cls, path: str) -> str:
        # Without the slash, a path could lengthen the host name and take the key elsewhere.
        return f"/{path}" if path and not path.startswith("/") else path


class RouteSpec(Spec):
    name: Name
    provider: Name
    model: Line = ""  # Required, except on `http-json`.
    capabilities: list[Capability] = ["tools", "streaming"]
    labels: dict[Line, Line] = {}
    extra_body: JsonObject = {}
    context_tokens: Count | None = None
    price: Price | None = None
    max_tokens: Count = 4096
    max_tokens_field: Annotated[str, one_of(*TOKEN_FIELDS)] | None = None
    timeout_ms: Annotated[Count, Field(le=600_000)] | None = None  # Else `probing.timeout_ms`.
    concurrency: Count = 4
    request: HttpRequest | None = None
    result: Line | None = None  # A JMESPath into the reply to `request`.

    @field_validator("extra_body")
    @classmethod
    def _only_additions(cls, body: dict[str, object]) -> dict[str, object]:
        for key in body:
            if key in ("model", "messages", "input", "contents", "tools", "stream"):
                raise ValueError(f"Remove `{key}`: each request sets it.")
            if re.fullmatch(r"(x.)?api.?key|authorization", key, re.IGNORECASE):
                raise ValueError(f"Remove `{key}`: `extra_body` is served to gateways.")
        return body

    @field_validator("result")
    @classmethod
    def _valid_jmespath(cls, path: str | None) -> str | None:
        if path is not None:
            jmespath.compile(path)
        return path


def endpoint_of(provider: ProviderSpec, route: RouteSpec) -> str:
    """Identifies what a route really calls, whatever it or its provider is named."""
    parts = [
        provider.protocol,
        provider.base_url,
        provider.query,
        route.model,
        route.extra_body,
        route.request and route.request.dump(),
        route.result,
    ]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


class ChainSpec(Spec):
    name: Name
    kind: Annotated[Literal["quality", "liveness"], one_of("quality", "liveness")] = "quality"
    routes: list[Name] | None = None  # None is every route.
    requires: list[Capability] | None = None
    suite: Name = BUILT_IN_SUITE
    labels: dict[Line, Line] = {}
    context_tokens: Count | None = None
    latency_budget_ms: Count | None = None
    rank_by: Annotated[Literal["probes", "reports"], one_of("probes", "reports")] = "probes"
    explore: Share = 0.05
    prefer: list[Name] | Literal["price"] | None = None

    @field_validator("prefer", mode="before")
    @classmethod
    def _price_or_names(cls, value: object) -> object:
        if value not in (None, "price") and not isinstance(value, list):
            raise ValueError("Give `price`, or a list of routes.")
        return value

    @model_validator(mode="after")
    def _liveness_is_plain(self) -> Self:
        judged = self.requires or self.suite != BUILT_IN_SUITE or self.rank_by != "probes"
        if self.kind == "liveness" and (judged or self.prefer):
            raise ValueError(
                "A liveness chain is pinged and ordered by latency: "
                "remove `requires`, `suite`, `rank_by` and `prefer`."
            )
        return self

    @property
    def required(self) -> list[str]:
        if self.requires is None:
            return [] if self.kind == "liveness" else ["tools"]
        return self.requires


class ProbingSpec(Spec):
    per_route_per_hour: Amount = 12
    daily_usd: Amount = 5
    timeout_ms: Annotated[Count, Field(le=600_000)] = 60_000  # For a whole probe.
    tolerated_breach_rate: Annotated[Share, Field(ge=0.001, le=0.3)] = 0.06
