"""The chain document that the control plane serves and gateways act on."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

Status = Literal["ok", "degraded", "empty"]
SkipReason = Literal[
    "blocked", "missing_capability", "policy", "context", "low_quality", "over_budget", "down"
]


class Hop(Struct, frozen=True, kw_only=True):
    route: str
    provider: str
    protocol: str
    base_url: str
    model: str
    extra_body: dict[str, Any] = {}
    timeout_ms: int
    quality: float
    measured: bool
    latency_ms: int | None = None  # The p95 that is held against budgets; None while unknown.
    capabilities: tuple[str, ...] = ()
    context_tokens: int | None = None
    rank: int = 0  # Its place by quality, among hops and the skips that a request can undo.
    down: bool = False
    explore: bool = False  # Little is known of it, so exploring requests try it first.
    query: dict[str, str] = {}
    api_key_header: str | None = None  # Set where the key does not go in the protocol's header.
    api_key_env: str | None = None  # A name for exports to refer to. Never a key.


class Skip(Struct, frozen=True):
    route: str
    reason: SkipReason
    hop: Hop | None = None  # Present for `over_budget` and `down`.


class Chain(Struct, frozen=True, kw_only=True):
    chain: str
    version: int
    status: Status
    kind: Literal["quality", "liveness"] = "quality"
    budget_ms: int | None = None
    explore: float = 0.0  # The share of requests that try a little-known route first.
    breaching: bool = False  # Routes breach, and no witness shows that it is their fault.
    hops: tuple[Hop, ...] = ()
    segments: dict[str, tuple[str, ...]] = {}
    skipped: tuple[Skip, ...] = ()


def to_document(chain: Chain) -> dict[str, Any]:
    """On the wire, a skip carries its hop's fields beside its reason."""
    document: dict[str, Any] = msgspec.to_builtins(chain)
    document["skipped"] = [
        {"route": skip["route"], "reason": skip["reason"], **(skip["hop"] or {})}
        for skip in document["skipped"]
    ]
    return document


def encode(chain: Chain) -> bytes:
    return msgspec.json.encode(to_document(chain))


def decode(data: bytes | str) -> Chain:
    """Raises `msgspec.DecodeError` for anything that is not a chain."""
    document = msgspec.json.decode(data, type=dict[str, Any])
    document["skipped"] = [
        {**skip, "hop": skip if "base_url" in skip else None}
        for skip in msgspec.convert(document.get("skipped", []), list[dict[str, Any]])
    ]
    return msgspec.convert(document, Chain)
