"""Who may use the control plane, and which gateways do."""

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils import timezone

ROLES = ("gateway", "viewer", "operator", "admin")
_ROLE_CHOICES = [(role, role) for role in ROLES]


class User(AbstractBaseUser):
    USERNAME_FIELD = "username"

    username = models.CharField(max_length=150, unique=True)
    role = models.CharField(max_length=10, choices=_ROLE_CHOICES)

    objects = BaseUserManager["User"]()

    @property
    def actor(self) -> str:
        return f"user:{self.username}"


class Token(models.Model):
    is_authenticated = True  # DRF takes a token as the request's user.

    name = models.CharField(max_length=100)
    role = models.CharField(max_length=10, choices=_ROLE_CHOICES)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    @property
    def actor(self) -> str:
        return f"token:{self.name}"


class Gateway(models.Model):
    """One gateway's hold on one chain."""

    name = models.CharField(max_length=100)
    chain = models.CharField(max_length=100)
    client = models.CharField(max_length=100, default="")
    version = models.IntegerField(null=True)
    last_poll_at = models.DateTimeField(null=True)
    unapplied = models.JSONField(null=True)  # The reason, by route.

    class Meta:
        constraints = [models.UniqueConstraint("name", "chain", name="one_gateway_a_chain")]


class Channel(models.Model):
    """Somewhere to send alerts, added in the browser."""

    name = models.CharField(max_length=100, unique=True)
    scheme = models.CharField(max_length=40)  # The only part of the URL that is ever shown.
    sealed_url = models.TextField()  # See `routes.keys`.


class Incident(models.Model):
    """What people have been told of one problem."""

    PENDING, OPEN, CLEARING, OVER = "pending", "open", "clearing", "over"

    kind = models.CharField(max_length=40)
    subject = models.CharField(max_length=200)
    state = models.CharField(max_length=10, default=OVER)
    since = models.DateTimeField()  # When it entered that state.
    title = models.TextField(default="")
    path = models.TextField(default="")
    thread = models.CharField(max_length=32, default="")  # Shared by those announced together.
    resolved_at = models.DateTimeField(null=True)  # When its last recovery was announced.
    relapses = models.IntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint("kind", "subject", name="one_incident_a_problem")]


class Delivery(models.Model):
    """The outbox: one message to one channel."""

    channel = models.CharField(max_length=100)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    tone = models.CharField(max_length=10)  # A problem's severity, `resolved` or `test`.
    title = models.TextField()
    body = models.TextField()
    thread = models.CharField(max_length=32, default="")
    attempts = models.IntegerField(default=0)
    due_at = models.DateTimeField(null=True, db_index=True)  # Null once sent, or given up.
    sent_at = models.DateTimeField(null=True)
    error = models.TextField(default="")
