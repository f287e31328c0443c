"""Messages wait in the database until their channel takes them, in order."""

import logging
import threading
from collections.abc import Collection, Mapping
from dataclasses import asdict
from datetime import datetime, timedelta

from django.db import connection
from django.db.models import Min
from django.utils import timezone

from controlplane.alerts.channels import SEND_WITHIN_S, Outlet
from controlplane.alerts.messages import Message
from controlplane.chores import surviving_outages
from controlplane.models import Delivery

log = logging.getLogger("routeproof.alerts")

FIRST_RETRY = timedelta(seconds=5)
LONGEST_RETRY = timedelta(minutes=5)
GIVE_UP_AFTER = timedelta(days=1)
LEASE = timedelta(seconds=SEND_WITHIN_S + 15)


def post(message: Message, outlets: Collection[Outlet], now: datetime) -> None:
    Delivery.objects.bulk_create(
        Delivery(channel=outlet.name, at=now, due_at=now, **asdict(message)) for outlet in outlets
    )


def send_due(outlets: Mapping[str, Outlet]) -> None:
    """Only each channel's oldest message, so that a recovery never overtakes its alert."""
    unsent, now = Delivery.objects.filter(due_at__isnull=False), timezone.now()
    heads = [pk for _, pk in unsent.values_list("channel").annotate(first=Min("pk"))]
    for row in unsent.filter(pk__in=heads, due_at__lte=now) if heads else ():
        unclaimed = unsent.filter(pk=row.pk, due_at=row.due_at)
        if now - row.at > GIVE_UP_AFTER:
            unclaimed.update(due_at=None, error=row.error or "No server knew this channel.")
        elif row.channel in outlets and unclaimed.update(due_at=now + LEASE):
            # A thread each, so that a channel that hangs delays no other.
            sending = surviving_outages(_send)
            threading.Thread(target=sending, args=[row, outlets[row.channel]], daemon=True).start()


def send_test(outlet: Outlet, *, actor: str, url: str) -> str:
    """At once, and only once. Returns what went wrong, if anything."""
    body = f"Alerts from Routeproof will arrive here.\n{url}/alerts"
    message = Message("test", "Test alert", body)
    log.info("alert.tested", extra={"fields": {"channel": outlet.name, "actor": actor}})
    return _send(Delivery(channel=outlet.name, **asdict(message)), outlet)


def _send(row: Delivery, outlet: Outlet) -> str:
    connection.close()
    row.error = outlet.send(Message(row.tone, row.title, row.body, row.thread))
    now = timezone.now()
    wait = min(LONGEST_RETRY, FIRST_RETRY * 2 ** min(row.attempts, 10))
    row.attempts += 1
    row.due_at = now + wait if row.error and row.due_at else None
    row.sent_at = None if row.error else now
    fields = {"channel": row.channel, "title": row.title, "attempt": row.attempts}
    if row.error:
        log.warning("alert.failed", extra={"fields": fields | {"error": row.error}})
    else:
        log.info("alert.sent", extra={"fields": fields})
    row.save()
    connection.close()
    return row.error
