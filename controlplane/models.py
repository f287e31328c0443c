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
