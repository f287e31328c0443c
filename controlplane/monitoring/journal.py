"""Copies what an auditor would ask about into the log: audit events, and attempts to sign in."""

import logging
from typing import Any

from axes.signals import user_locked_out
from django.contrib.auth.signals import user_logged_in, user_login_failed
from django.db.models import Max
from django.dispatch import receiver
from django.http import HttpRequest

from controlplane.models import User
from routes.models import Event

log = logging.getLogger("routeproof.audit")


class Journal:
    """Follows the table, so that it also sees what commands and workers do."""

    def __init__(self) -> None:
        self.last = _newest()

    def follow(self) -> None:
        if (newest := _newest()) == self.last:
            return
        self.last = min(self.last, newest - 1)  # A restore takes ids back.
        # Events are written under one lock, so they commit in the order of their ids.
        new = Event.objects.filter(pk__gt=self.last).order_by("pk")
        for event in new.values("id", "action", "subject", "actor", "reason")[:1_000]:
            log.info(event["action"], extra={"fields": event})
            self.last = event["id"]


def _newest() -> int:
    return Event.objects.aggregate(last=Max("pk"))["last"] or 0


@receiver(user_logged_in)
def _signed_in(request: HttpRequest, user: User, **_: Any) -> None:
    _note("login.succeeded", request, user.username)


@receiver(user_login_failed)
def _failed(request: HttpRequest | None, credentials: dict[str, Any], **_: Any) -> None:
    _note("login.failed", request, credentials.get("username"))


@receiver(user_locked_out)
def _locked_out(request: HttpRequest, username: str | None, **_: Any) -> None:
    _note("login.throttled", request, username)


def _note(action: str, request: HttpRequest | None, name: str | None) -> None:
    # A name that is nobody's may be a password typed into the wrong box.
    known = name and "\0" not in name and User.objects.filter(username=name).exists()
    address = request and request.META.get("REMOTE_ADDR")
    fields = {"action": action, "subject": name if known else None, "address": address}
    log.info(action, extra={"fields": fields})
