"""How long evidence and history are kept. Audit events and the evidence behind a block stay."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Max, QuerySet

from evaluations.models import Probe, ProbeTranscript, ReportBatch, Rollup
from routes.models import Served, Snapshot
from routes.pulse import decision

PASSES = timedelta(days=2)
PASS_TRANSCRIPTS = timedelta(hours=12)
FAILURES = timedelta(days=30)
FAILURES_A_ROUTE = 1_000  # A route that fails for ever must not fill the disk.
HAND_TESTS = FAILURES  # Whatever their outcome: somebody asked for them.
ROLLUPS = timedelta(days=397)  # 13 months.
LIVE_HOURS = timedelta(days=35)  # Hourly rollups of reports. The daily ones follow ROLLUPS.
SNAPSHOTS_A_CHAIN = 500
BATCH_IDS = timedelta(days=1)
MAX_BATCH_IDS = 2_000_000

ROWS_AT_ONCE = 500

Rows = QuerySet[Any, Any]


def expired(now: datetime) -> Iterator[Rows]:
    probes = Probe.objects.filter(kept=False)
    passes = probes.filter(outcome="pass", run="")
    yield passes.filter(at__lt=now - PASSES)
    yield probes.filter(at__lt=now - FAILURES, run="")
    yield probes.filter(at__lt=now - HAND_TESTS).exclude(run="")
    yield ProbeTranscript.objects.filter(probe__in=passes.filter(at__lt=now - PASS_TRANSCRIPTS))

    failures = probes.exclude(outcome="pass")
    counts = failures.values_list("route").annotate(count=Count("pk"))
    for route, _ in counts.filter(count__gt=FAILURES_A_ROUTE):
        yield beyond(FAILURES_A_ROUTE, failures.filter(route=route), "at")

    yield Rollup.objects.filter(span__in=(Rollup.HOUR, Rollup.DAY), start__lt=now - ROLLUPS)
    # By route, where the unique index leads straight to them past a year of probes' hours.
    live = Rollup.objects.filter(span=Rollup.DAY, source__startswith="live:")
    for route, source in live.values_list("route", "source").distinct():
        hours = Rollup.objects.filter(route=route, span=Rollup.HOUR, source=source)
        yield hours.filter(start__lt=now - LIVE_HOURS)

    for chain, version in Served.objects.values_list("chain", "version"):
        yield Snapshot.objects.filter(chain=chain, version__lte=version - SNAPSHOTS_A_CHAIN)

    counted = ReportBatch.objects.filter(body=None)
    yield counted.filter(at__lt=now - BATCH_IDS)
    if newest := ReportBatch.objects.aggregate(newest=Max("pk"))["newest"]:
        yield counted.filter(pk__lte=newest - MAX_BATCH_IDS)


def beyond(count: int, rows: Rows, column: str) -> Rows:
    """All but the `count` rows that are highest in this column."""
    edge = list(rows.order_by(f"-{column}").values_list(column, flat=True)[count : count + 1])
    return rows.filter(**{f"{column}__lte": edge[0]}) if edge else rows.none()


def discard(rows: Rows) -> None:
    """Finds them without the lock, and holds it only to delete a few hundred by their keys."""
    while keys := list(rows.values_list("pk", flat=True)[: 20 * ROWS_AT_ONCE]):
        for start in range(0, len(keys), ROWS_AT_ONCE):
            began = time.monotonic()
            with decision():
                doomed = rows.model._default_manager.filter(pk__in=keys[start:][:ROWS_AT_ONCE])
                if rows.model in (Probe, ProbeTranscript):
                    # A block may have taken one as evidence since it was found.
                    doomed = doomed.exclude(
                        **{"kept" if rows.model is Probe else "probe__kept": True}
                    )
                doomed.only("pk").delete()
            # SQLite's other writers look for a gap only every 100 ms once they have waited a while.
            time.sleep(max(0.02, 3 * (time.monotonic() - began)))
