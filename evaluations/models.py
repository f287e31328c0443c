"""Suites, work in hand, evidence and history, as stored."""

from django.db import models
from django.utils import timezone

from evaluations.suites.specs import SuiteSpec
from routes.models import Chain, Configured, Route


class Suite(Configured):
    spec_type = SuiteSpec
    spec: SuiteSpec


class Schedule(models.Model):
    """One row: the probe allowance, today's spend, and when there is next something to do."""

    allowance = models.TextField(default="{}")
    ledger = models.TextField(default="{}")
    wake_at = models.DateTimeField(default=timezone.now)
    ticked_at = models.DateTimeField(null=True)
    probed_at = models.DateTimeField(null=True)  # When a scheduled probe last came back.
    # Since when scheduled probes have been out, or overdue, with none coming back.
    waiting_since = models.DateTimeField(null=True)
    blind_since = models.DateTimeField(null=True)  # Most providers are failing together.


class Job(models.Model):
    """A probe that has not been counted yet. This table is the queue; Redis only delivers."""

    WAITING, SENT, RUNNING, DONE = "waiting", "sent", "running", "done"

    route = models.ForeignKey(Route, models.CASCADE, db_index=False)
    suite = models.CharField(max_length=100)
    case = models.CharField(max_length=100)
    stream = models.BooleanField()
    purpose = models.CharField(max_length=10)  # Why it runs, such as `routine` or `hand`.
    run = models.CharField(max_length=32, default="")  # Groups the probes of one hand test.
    local = models.BooleanField(default=False)  # A command will run it itself.
    reserved_usd = models.FloatField(default=0)
    state = models.CharField(max_length=10)
    lease_until = models.DateTimeField(null=True)
    holder = models.CharField(max_length=32, default="")
    started_at = models.DateTimeField(null=True)
    result = models.BinaryField(null=True)
    transcript = models.BinaryField(null=True)


class Probe(models.Model):
    route = models.ForeignKey(Route, models.CASCADE, related_name="probes", db_index=False)
    suite = models.CharField(max_length=100)
    case = models.CharField(max_length=100)
    purpose = models.CharField(max_length=10)
    run = models.CharField(max_length=32, default="")
    at = models.DateTimeField(db_index=True)  # When it started.
    outcome = models.CharField(max_length=12)
    reason = models.CharField(max_length=20)
    detail = models.TextField(default="")
    streamed = models.BooleanField(default=False)
    latency_ms = models.IntegerField(null=True)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    estimated = models.BooleanField(default=False)  # The provider gave no usage.
    cost_usd = models.FloatField(default=0)
    # The route's own score just afterwards, where this probe counted toward it.
    quality = models.FloatField(null=True)
    low = models.FloatField(null=True)
    high = models.FloatField(null=True)
    kept = models.BooleanField(default=False)  # Evidence behind a block never expires.

    class Meta:
        indexes = [
            models.Index(fields=["route", "at"]),
            models.Index(fields=["outcome", "at"]),
            models.Index(fields=["run"], name="hand_test_probes", condition=~models.Q(run="")),
        ]


class ProbeTranscript(models.Model):
    probe = models.OneToOneField(Probe, models.CASCADE, primary_key=True, related_name="transcript")
    data = models.BinaryField()  # See `evaluations.transcripts`.


class TrackRecord(models.Model):
    """All that probes have shown of one route on one suite."""

    route = models.ForeignKey(Route, models.CASCADE, db_index=False)
    suite = models.CharField(max_length=100)
    state = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint("route", "suite", name="one_track_a_suite")]


class AbilityRecord(models.Model):
    route = models.OneToOneField(Route, models.CASCADE, primary_key=True)
    state = models.TextField()


class LiveRecord(models.Model):
    """All that gateways have reported of one route in one chain."""

    chain = models.ForeignKey(Chain, models.CASCADE, db_index=False)
    route = models.ForeignKey(Route, models.CASCADE)
    state = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint("chain", "route", name="one_live_record_a_route")]


class ReportBatch(models.Model):
    """A batch's id, so that a repeat counts once, and its body until that has been counted."""

    gateway = models.CharField(max_length=100)
    batch_id = models.CharField(max_length=100)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    body = models.BinaryField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint("gateway", "batch_id", name="one_batch_an_id")]
        indexes = [
            models.Index(
                fields=["id"], name="uncounted_batches", condition=models.Q(body__isnull=False)
            )
        ]


class Rollup(models.Model):
    """An hour or a day of one route's verdicts from one source."""

    HOUR, DAY = 3_600, 86_400

    route = models.ForeignKey(Route, models.CASCADE, related_name="rollups", db_index=False)
    source = models.CharField(max_length=110)  # A suite, or `live:<chain>` for reports.
    span = models.IntegerField()
    start = models.DateTimeField()
    reasons = models.JSONField(default=dict)  # A count for each verdict reason.
    count = models.BigIntegerField(default=0)
    # These five are the standing figures at the last verdict in the span.
    quality = models.FloatField(null=True)
    low = models.FloatField(null=True)
    high = models.FloatField(null=True)
    p50_ms = models.IntegerField(null=True)
    p95_ms = models.IntegerField(null=True)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    cost_usd = models.FloatField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint("route", "span", "source", "start", name="one_rollup_a_span")
        ]
        indexes = [models.Index(fields=["span", "start"])]
