"""Blocks: making, lifting, and keeping them in force through edits. Callers hold `decision`."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from django.utils import timezone

from routes import audit
from routes.models import Block, Chain, Route
from routes.specs import ChainSpec


def by_route() -> dict[int, list[Block]]:
    blocks: dict[int, list[Block]] = {}
    for block in Block.active():
        blocks.setdefault(block.route_id, []).append(block)
    return blocks


def add(
    route: Route,
    *,
    source: str,
    actor: str,
    reason: str,
    chains: list[str] | None = None,
    suite: str = "",
    expires_at: datetime | None = None,
    evidence: dict[str, Any] | None = None,
) -> Block:
    block = Block.objects.create(
        route=route,
        endpoint=route.endpoint,
        source=source,
        actor=actor,
        reason=reason,
        chains=chains,
        suite=suite,
        expires_at=expires_at,
        evidence=evidence or {},
    )
    audit.record("route.blocked", route.name, actor=actor, reason=reason, after=_summary(block))
    return block


def lift(block: Block, *, actor: str, reason: str) -> None:
    block.lift(actor, reason)
    audit.record(
        "route.unblocked", block.route.name, actor=actor, reason=reason, before=_summary(block)
    )


def lift_former_names(route: Route, *, actor: str, reason: str) -> None:
    """Once an endpoint is unblocked, its removed routes must not block its next name."""
    left_behind = Block.active().filter(endpoint=route.endpoint, route__removed_at__isnull=False)
    for block in left_behind.select_related("route"):
        lift(block, actor=actor, reason=reason)


def lift_expired() -> list[Block]:
    expired = list(Block.active().filter(expires_at__lte=timezone.now()).select_related("route"))
    for block in expired:
        lift(block, actor=audit.SYSTEM, reason="The block expired.")
    return expired


def follow_endpoints(arrivals: Collection[Route]) -> None:
    """A route that is new at a blocked endpoint is blocked too, so a rename lifts nothing."""
    blocks = list(Block.active().select_related("route"))
    for block in blocks:
        renamed = block.route.removed_at is not None
        # A manual block may be about one account, and another provider has another key.
        any_provider = renamed or block.automatic
        heirs = [
            route
            for route in arrivals
            if route.pk != block.route_id
            and route.endpoint in (block.endpoint, block.route.endpoint)
            and (any_provider or route.spec.provider == block.route.spec.provider)
        ]
        for route in heirs:
            add(
                route,
                source=block.source,
                actor=block.actor,
                reason=block.reason,
                chains=block.chains,
                suite=block.suite,
                expires_at=block.expires_at,
                evidence={**block.evidence, "inherited_from": block.route.name},
            )
        if heirs and renamed and block.endpoint == block.route.endpoint:
            block.lift(audit.SYSTEM, f"The block moved to {heirs[0].name}, at the same endpoint.")


def follow_chains(chains: Collection[ChainSpec], created: Collection[str]) -> None:
    """A block keeps each chain that it has covered, through a change of suite or of name."""
    blocks = list(Block.active().filter(chains__isnull=False))
    removed = list(Chain.objects.exclude(removed_at=None)) if blocks else []
    for block in blocks:
        names = set(block.chains or ())
        former = [_job(chain.spec) for chain in removed if chain.name in names]
        covered = {
            chain.name
            for chain in chains
            if block.covers(chain) or (chain.name in created and _job(chain) in former)
        }
        if covered - names:
            block.chains = sorted(covered | names)
            block.save()


def _job(chain: ChainSpec) -> dict[str, Any]:
    """What a renamed chain still has in common with its former self."""
    return chain.model_dump(exclude={"name", "routes", "prefer"})


def _summary(block: Block) -> dict[str, Any]:
    return {
        "block": block.pk,
        "source": block.source,
        "chains": block.chains,
        "expires_at": block.expires_at and block.expires_at.isoformat(),
    }
