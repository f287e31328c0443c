"""Keeps every table bounded. docs/operations.md lists the limits."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from axes.models import AccessAttempt
from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import connection
from django.utils import timezone

from controlplane.models import Delivery, Gateway, Incident
from evaluations import retention
from evaluations.retention import Rows, beyond

SWEEP_EVERY_S = 900
SILENT_GATEWAYS = timedelta(days=7)
MAX_GATEWAYS = 200_000  # Pairs of gateway and chain.
ALERTS = timedelta(days=90)


def sweep() -> None:
    """Safe beside any other work, and on several servers at once."""
    for rows in _expired(timezone.now()):
        retention.discard(rows)
    connection.close()  # It might not last until the next sweep.


def _expired(now: datetime) -> Iterator[Rows]:
    yield from retention.expired(now)
    yield Gateway.objects.filter(last_poll_at__lt=now - SILENT_GATEWAYS)
    # Those that only report have no time to go by. Their next report brings them back.
    yield Gateway.objects.filter(last_poll_at=None)
    yield beyond(MAX_GATEWAYS, Gateway.objects.exclude(last_poll_at=None), "last_poll_at")
    yield Session.objects.filter(expire_date__lt=now)
    yield AccessAttempt.objects.filter(attempt_time__lt=now - settings.AXES_COOLOFF_TIME)
    yield Delivery.objects.filter(at__lt=now - ALERTS)
    yield Incident.objects.filter(state=Incident.OVER, since__lt=now - timedelta(days=1))
