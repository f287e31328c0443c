"""Orders all decisions, and tells whoever serves them that something changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from django.db import transaction
from django.db.models import F
from django.dispatch import Signal

from routes.models import Pulse

changed = Signal()  # Sent in the deciding process, after the commit.


@contextmanager
def decision() -> Iterator[Pulse]:
    """A transaction that runs alone among decisions.

    Whoever publishes reads the blocklist under this lock, so a block cannot be overtaken by a
    ranking that began before it.
    """
    with transaction.atomic():
        yield Pulse.objects.select_for_update().get_or_create(pk=1)[0]


def announce(counter: Literal["changes", "access"]) -> None:
    Pulse.objects.update(**{counter: F(counter) + 1})
    transaction.on_commit(lambda: changed.send(None), robust=True)
