"""Rule 1: the hard predicates that a route must meet before a chain ranks it."""

from collections.abc import Collection, Iterable

from routeproof_client.chain import SkipReason
from routeproof_client.choice import holds_context
from routes.specs import ChainSpec, ProviderSpec, RouteSpec

Exclusion = tuple[SkipReason, str]  # And a sentence that says why.


def declared(provider: ProviderSpec, route: RouteSpec) -> list[str]:
    """Capabilities belong to models, so a plain HTTP API has none."""
    return [] if provider.protocol == "http-json" else route.capabilities


def missing_labels(route: RouteSpec, labels: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{key}: {value}" for key, value in labels if route.labels.get(key) != value]


def unmet(
    chain: ChainSpec, provider: ProviderSpec, route: RouteSpec, refuted: Collection[str] = ()
) -> Exclusion | None:
    if labels := missing_labels(route, chain.labels.items()):
        return "policy", f"The chain requires the label {', '.join(labels)}."
    for capability in chain.required:
        if capability not in declared(provider, route):
            return "missing_capability", f"The chain requires {capability}, which is not declared."
        if capability in refuted:
            return "missing_capability", f"The chain requires {capability}, which probes refuted."
    if not holds_context(route.context_tokens, chain.context_tokens):
        size = (
            f"this holds {route.context_tokens:,}" if route.context_tokens else "none is declared"
        )
        return "context", f"The chain needs a context of {chain.context_tokens:,} tokens; {size}."
    return None
