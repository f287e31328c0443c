"""Pins: an order that an operator imposes for a while. Callers hold `decision`."""

from datetime import datetime
from typing import Any

from django.utils import timezone

from routeproof_client.chain import decode
from routeproof_client.choice import ranked_hops
from routes import audit
from routes.models import Chain, Pin, Snapshot
from routes.validation import Invalid


def order_at(chain: Chain, version: int | None) -> list[str]:
    """The order of an earlier version, or else today's."""
    snapshots = Snapshot.objects.filter(chain=chain).order_by("-version")
    snapshot = (snapshots if version is None else snapshots.filter(version=version)).first()
    if snapshot is None:
        raise Invalid(("version", f"`{chain.name}` has no version {version}."))
    return [hop.route for hop in ranked_hops(decode(snapshot.document))]


def place(chain: Chain, routes: list[str], *, actor: str, reason: str, expires_at: datetime) -> Pin:
    if old := Pin.active().filter(chain=chain).first():
        old.lift(actor, "A new pin replaced it.")
    pin = Pin.objects.create(
        chain=chain, routes=routes, actor=actor, reason=reason, expires_at=expires_at
    )
    before = old and _summary(old)
    audit.record(
        "chain.pinned", chain.name, actor=actor, reason=reason, before=before, after=_summary(pin)
    )
    return pin


def lift(pin: Pin, *, actor: str, reason: str) -> None:
    pin.lift(actor, reason)
    audit.record("chain.unpinned", pin.chain.name, actor=actor, reason=reason, before=_summary(pin))


def lift_expired() -> list[Pin]:
    expired = list(Pin.active().filter(expires_at__lte=timezone.now()).select_related("chain"))
    for pin in expired:
        lift(pin, actor=audit.SYSTEM, reason="The pin expired.")
    return expired


def _summary(pin: Pin) -> dict[str, Any]:
    return {"routes": pin.routes, "expires_at": pin.expires_at and pin.expires_at.isoformat()}
