"""Looks for problems from inside `serve`, so that alerts go out when workers are dead too."""

import threading
import time
import uuid

from django.db import DatabaseError, InterfaceError, connection

from controlplane import attention
from controlplane.alerts import channels, incidents, outbox
from controlplane.alerts.messages import Message
from evaluations.books import Books
from evaluations.models import Schedule
from routes.models import Event, Pulse

LOOK_EVERY_S = 2
REVIEW_EVERY_S = 30  # Even when nothing has changed, since silence is a problem too.
LONGEST_REST_S = 10
OUTAGE_AFTER_S = 15

# One cheap query that moves with nearly everything a problem depends on.
_STAMP = (
    f"SELECT (SELECT changes FROM {Pulse._meta.db_table}), "
    f"(SELECT MAX(id) FROM {Event._meta.db_table}), "
    f"(SELECT probed_at FROM {Schedule._meta.db_table})"
)


class Watch:
    def __init__(self, url: str) -> None:
        self.url = url
        self.outlets: dict[str, channels.Outlet] = {}
        self.stamp: object = None
        self.unsettled = False
        self.rest_until = self.review_by = 0.0
        self.answered_at = time.monotonic()
        self.outage = ""  # The thread of a database outage that is under way.
        self.told: set[str] = set()  # The channels that have heard of it.
        self.telling = threading.Lock()

    def look(self) -> None:
        try:
            self.outlets = channels.outlets()
            if self.outlets:
                self._review()
                outbox.send_due(self.outlets)
        except (DatabaseError, InterfaceError):
            if time.monotonic() - self.answered_at > OUTAGE_AFTER_S:
                self._tell_of_outage(away=True)
            raise
        self.answered_at = time.monotonic()
        if self.told:
            self._tell_of_outage(away=False)

    def _review(self) -> None:
        if (now := time.monotonic()) < self.rest_until:
            return
        with connection.cursor() as cursor:
            cursor.execute(_STAMP)
            stamp = cursor.fetchone()
        if stamp == self.stamp and not self.unsettled and now < self.review_by:
            return
        began, books = time.thread_time(), Books()
        self.unsettled = incidents.follow(
            attention.problems(books), self.outlets.values(), url=self.url, now=books.moment
        )
        # On a large installation, this keeps reviews to about a hundredth of a core.
        self.rest_until = now + min(LONGEST_REST_S, 100 * (time.thread_time() - began))
        self.stamp, self.review_by = stamp, now + REVIEW_EVERY_S

    def _tell_of_outage(self, *, away: bool) -> None:
        """The outbox is in the database, so this alone is sent, and retried, from memory."""
        if not self.telling.acquire(blocking=False):
            return
        if not self.told:
            self.outage = uuid.uuid4().hex
        title = "The database is not answering"
        body = "Gateways still get the chains as they were. Probes, reports and blocks must wait."
        message = Message("critical", title, f"{body}\n{self.url}/readyz", self.outage)
        if not away:
            body = f"This has ended.\n{self.url}/"
            message = Message("resolved", f"Resolved: {title}", body, self.outage)
        self.told &= self.outlets.keys()
        audience = [outlet for name, outlet in self.outlets.items() if (name in self.told) != away]

        def tell() -> None:
            try:
                taken = {outlet.name for outlet in audience if not outlet.send(message)}
                self.told ^= taken
                if len(taken) < len(audience):
                    time.sleep(REVIEW_EVERY_S)
            finally:
                self.telling.release()

        threading.Thread(target=tell, name="outage", daemon=True).start()
