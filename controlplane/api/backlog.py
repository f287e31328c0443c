"""Turns reports away while too many are waiting to be counted. Gateways send them again."""

import time

from django.db.models import Count, Sum
from django.db.models.functions import Length
from rest_framework.exceptions import Throttled
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle
from rest_framework.views import APIView

from evaluations.models import ReportBatch

MAX_BATCHES = 10_000
MAX_BYTES = 200 * 2**20
LOOK_EVERY_S = 1


def uncounted() -> tuple[int, int]:
    """How many batches, and their bytes."""
    waiting = ReportBatch.objects.filter(body__isnull=False)
    totals = waiting.aggregate(batches=Count("pk"), size=Sum(Length("body"), default=0))
    return totals["batches"], totals["size"]


class ReportBacklog(BaseThrottle):
    full, looked_at = False, -float(LOOK_EVERY_S)

    def allow_request(self, request: Request, view: APIView) -> bool:
        if time.monotonic() - ReportBacklog.looked_at > LOOK_EVERY_S:
            ReportBacklog.looked_at = time.monotonic()
            batches, size = uncounted()
            ReportBacklog.full = batches >= MAX_BATCHES or size >= MAX_BYTES
        if ReportBacklog.full:
            raise Throttled(5, "Reports are arriving faster than they can be counted.")
        return True
