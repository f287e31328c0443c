"""Config, decisions and their audit trail, as stored."""

from functools import cached_property
from typing import Any, ClassVar, Self

from django.db import models
from django.utils import timezone

from routes.specs import ChainSpec, ProviderSpec, RouteSpec
from routes.validation import Spec


class Pulse(models.Model):
    """One row: the lock that orders every decision, and the counters that processes watch."""

    changes = models.BigIntegerField(default=0)  # Moves when a served chain changes.
    access = models.BigIntegerField(default=0)  # Moves when a token does.
    config = models.CharField(max_length=32, default="")  # Random, so a rollback cannot reuse it.
    probing = models.TextField(default="{}")


class Configured(models.Model):
    """A piece of config. It is kept as JSON text because PostgreSQL's jsonb reorders keys."""

    spec_type: ClassVar[type[Spec]]

    name = models.CharField(max_length=100, unique=True)
    spec_json = models.TextField()
    revision = models.IntegerField(default=0)
    # Removal keeps the row, so that history, blocks and version numbers outlive it.
    removed_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    @classmethod
    def current(cls) -> models.QuerySet[Self]:
        return cls._default_manager.filter(removed_at=None).order_by("name")

    @cached_property
    def spec(self) -> Any:
        return self.spec_type.model_validate_json(self.spec_json)


class Provider(Configured):
    spec_type = ProviderSpec
    spec: ProviderSpec

    sealed_key = models.TextField(default="")  # See `routes.keys`.


class Route(Configured):
    spec_type = RouteSpec
    spec: RouteSpec

    endpoint = models.CharField(max_length=32)


class Chain(Configured):
    spec_type = ChainSpec
    spec: ChainSpec


class Served(models.Model):
    """What gateways get for a chain right now."""

    chain = models.OneToOneField(Chain, models.CASCADE, primary_key=True, related_name="served")
    version = models.IntegerField(default=0)
    document = models.TextField(default="")
    digest = models.CharField(max_length=32, default="")
    status = models.CharField(max_length=10, default="")
    first_hop = models.CharField(max_length=100, default="")
    quality = models.FloatField(null=True)  # The first hop's, once it is measured.
    # The best quality that a first hop has surely had in the last day, and when.
    proven = models.FloatField(default=0)
    proven_at = models.DateTimeField(default=timezone.now)
    orders = models.JSONField(default=dict)  # By segment, without any pin: what keeps it steady.
    review_at = models.DateTimeField(null=True)  # When time alone may change it.


class Snapshot(models.Model):
    chain = models.ForeignKey(Chain, models.CASCADE, related_name="snapshots", db_index=False)
    version = models.IntegerField()
    at = models.DateTimeField(default=timezone.now, db_index=True)
    status = models.CharField(max_length=10)
    first_hop = models.CharField(max_length=100)
    cause = models.TextField()
    document = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint("chain", "version", name="one_snapshot_a_version")]


class Control(models.Model):
    """Something imposed on the ranking, with who did it and why, until it is lifted."""

    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=200)
    reason = models.TextField()
    expires_at = models.DateTimeField(null=True)
    lifted_at = models.DateTimeField(null=True, db_index=True)
    lifted_by = models.CharField(max_length=200, default="")
    lift_reason = models.TextField(default="")

    class Meta:
        abstract = True

    @classmethod
    def active(cls) -> models.QuerySet[Self]:
        return cls._default_manager.filter(lifted_at=None).order_by("pk")

    def lift(self, actor: str, reason: str) -> None:
        self.lifted_at, self.lifted_by, self.lift_reason = timezone.now(), actor, reason
        self.save()


class Block(Control):
    route = models.ForeignKey(Route, models.CASCADE, related_name="blocks")
    source = models.CharField(
        max_length=10, choices=[(source, source) for source in ("manual", "probes", "reports")]
    )
    chains = models.JSONField(null=True)  # The names of the chains covered; null is all of them.
    suite = models.CharField(max_length=100, default="")  # Also covers any chain that uses this.
    endpoint = models.CharField(max_length=32)  # As it was when blocked.
    evidence = models.JSONField(default=dict)

    @property
    def automatic(self) -> bool:
        return self.source != "manual"

    def covers(self, chain: ChainSpec) -> bool:
        if chain.kind == "liveness" and self.automatic:
            return False
        return self.chains is None or chain.name in self.chains or chain.suite == self.suite


class Pin(Control):
    chain = models.ForeignKey(Chain, models.CASCADE, related_name="pins")
    routes = models.JSONField()  # These go first, in this order.


class Event(models.Model):
    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.CharField(max_length=200)
    action = models.CharField(max_length=40)  # `<kind>.<what happened>`, such as `route.blocked`.
    subject = models.CharField(max_length=200)  # The name of the thing of that kind.
    reason = models.TextField(default="")
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)

    class Meta:
        indexes = [models.Index(fields=["subject", "at"]), models.Index(fields=["action", "at"])]

    @property
    def kind(self) -> str:
        return self.action.partition(".")[0]
