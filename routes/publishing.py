"""Turns a ranking into a numbered snapshot, when gateways would act differently on it."""

import hashlib
from datetime import datetime, timedelta

from django.utils import timezone
from msgspec.structs import replace

from routeproof_client.chain import Chain, Hop, decode, encode
from routeproof_client.choice import ranked_hops
from routes import audit
from routes.explaining import explain_status
from routes.models import Served, Snapshot
from routes.pulse import announce
from routes.ranking import Ranking

# Gateways hold latency against each request's budget, so real moves are published and noise is not.
LATENCY_SHARE = 0.2
LATENCY_MS = 100


def publish(served: Served, ranking: Ranking, *, cause: str, review_at: datetime) -> None:
    """Call under `decision`, with a ranking that was made under it."""
    old = decode(served.document) if served.document else None
    changed = old is None or _differs(old, ranking.chain)
    review_moved = not served.review_at or not timezone.now() < served.review_at <= review_at
    quality_moved = _follow_first_hop(served, ranking)
    if not (changed or review_moved or quality_moved or served.orders != ranking.orders):
        return
    served.orders, served.review_at = ranking.orders, review_at
    if changed:
        new = replace(ranking.chain, version=served.version + 1)
        document = encode(new)
        served.version, served.status, served.first_hop = new.version, new.status, _first(new)
        served.document = document.decode()
        served.digest = hashlib.sha256(document).hexdigest()[:32]
        Snapshot.objects.create(
            chain_id=served.chain_id,
            version=served.version,
            status=served.status,
            first_hop=served.first_hop,
            cause=audit.storable(cause),
            document=served.document,
        )
        if old:
            _record(old, new, cause)
        announce("changes")
    served.save()


def describe_changes(old: Chain, new: Chain) -> list[str]:
    """What became of each route between two versions."""
    before, after = _places(old), _places(new)
    lines = [f"status: {old.status} → {new.status}"] if old.status != new.status else []
    return lines + [
        f"{name}: {before.get(name, 'absent')} → {after.get(name, 'absent')}"
        for name in after | before
        if before.get(name) != after.get(name)
    ]


def _follow_first_hop(served: Served, ranking: Ranking) -> bool:
    """Keeps what it takes to see a drop in quality, which need not change the order."""
    first = ranking.candidates.get(_first(ranking.chain))
    score = first.standing.score if first and ranking.spec.kind == "quality" else None
    before = served.quality
    served.quality = round(score.quality, 2) if score and score.measured else None
    if score and score.measured:
        now = timezone.now()
        if score.low >= served.proven or now - served.proven_at > timedelta(days=1):
            served.proven, served.proven_at = score.low, now
    return served.quality != before


def _places(chain: Chain) -> dict[str, str]:
    hops = {hop.route: f"hop {place}" for place, hop in enumerate(chain.hops, 1)}
    return hops | {skip.route: skip.reason for skip in chain.skipped}


def _differs(old: Chain, new: Chain) -> bool:
    if replace(old, version=0, hops=(), skipped=()) != replace(new, hops=(), skipped=()):
        return True
    if _places(old) != _places(new):
        return True
    return any(map(_hop_differs, ranked_hops(old), ranked_hops(new)))


def _hop_differs(old: Hop, new: Hop) -> bool:
    was, now = old.latency_ms, new.latency_ms
    if (was is None) != (now is None):
        return True
    if (
        was is not None
        and now is not None
        and abs(now - was) > max(LATENCY_MS, LATENCY_SHARE * was)
    ):
        return True
    return replace(old, quality=new.quality, latency_ms=now, timeout_ms=new.timeout_ms) != new


def _record(old: Chain, new: Chain, cause: str) -> None:
    for action, key, before, after, reason in (
        ("chain.leader_changed", "first_hop", _first(old), _first(new), cause),
        ("chain.status_changed", "status", old.status, new.status, explain_status(new)),
    ):
        if before != after:
            audit.record(
                action,
                new.chain,
                actor=audit.SYSTEM,
                reason=reason,
                before={key: before, "version": old.version},
                after={key: after, "version": new.version},
            )


def _first(chain: Chain) -> str:
    return chain.hops[0].route if chain.hops else ""
