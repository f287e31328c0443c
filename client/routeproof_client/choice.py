"""Chooses the hops for one request. The server and every gateway run this same function."""

from collections.abc import Collection

from msgspec.structs import replace

from routeproof_client.chain import Chain, Hop, Skip, SkipReason, Status

UNBUDGETED_TIMEOUT_MS = 600_000  # As in the vendors' SDKs: a long reply must not fail every hop.
PATIENT_TIMEOUT_MS = 60_000


def choose(
    chain: Chain,
    *,
    budget_ms: int | None = None,
    require: Collection[str] = (),
    context_tokens: int | None = None,
    segment: str | None = None,
) -> Chain:
    """The chain as it applies to a request. Latency only ever removes hops; it never orders."""
    budget = budget_ms or chain.budget_ms
    ranked = ranked_hops(chain)
    skipped = [skip for skip in chain.skipped if not skip.hop]

    if (order := chain.segments.get(segment or "")) is not None:
        by_name = {hop.route: hop for hop in ranked}
        ranked = [by_name.pop(name) for name in order if name in by_name]
        ranked = [replace(hop, rank=rank) for rank, hop in enumerate(ranked, 1)]
        skipped += [Skip(name, "low_quality") for name in by_name]

    hops: list[Hop] = []
    reserve: list[Skip] = []
    for hop in ranked:
        if unmet := _unmet(hop, require, context_tokens):
            skipped.append(Skip(hop.route, unmet))
        elif hop.down:
            reserve.append(Skip(hop.route, "down", hop))
        elif is_over_budget(hop.latency_ms, budget):
            reserve.append(Skip(hop.route, "over_budget", hop))
        else:
            hops.append(replace(hop, timeout_ms=budget or UNBUDGETED_TIMEOUT_MS))

    status: Status = "degraded" if chain.breaching else "ok"
    if not hops:
        # A slow answer beats none. The other skips stand: a hollow answer is worse than none.
        hops = [
            replace(skip.hop, timeout_ms=_long_enough(skip.hop, budget))
            for skip in reserve
            if skip.hop
        ]
        reserve, status = [], "degraded" if hops else "empty"
    return replace(
        chain, status=status, budget_ms=budget, hops=tuple(hops), skipped=(*reserve, *skipped)
    )


def ranked_hops(chain: Chain) -> list[Hop]:
    """Every route that some request could use, best first."""
    hops = [*chain.hops, *(skip.hop for skip in chain.skipped if skip.hop)]
    return sorted(hops, key=lambda hop: hop.rank)


def is_over_budget(latency_ms: int | None, budget_ms: int | None) -> bool:
    return latency_ms is not None and budget_ms is not None and latency_ms > budget_ms


def holds_context(size: int | None, needed: int | None) -> bool:
    """A route of unknown size cannot be shown to hold the context, so it does not."""
    return not needed or (size or 0) >= needed


def _unmet(hop: Hop, require: Collection[str], context_tokens: int | None) -> SkipReason | None:
    if any(capability not in hop.capabilities for capability in require):
        return "missing_capability"
    return None if holds_context(hop.context_tokens, context_tokens) else "context"


def _long_enough(hop: Hop, budget_ms: int | None) -> int:
    return max(budget_ms or UNBUDGETED_TIMEOUT_MS, PATIENT_TIMEOUT_MS, 2 * (hop.latency_ms or 0))
