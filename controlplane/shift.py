"""One process's spell of probing, from its first job to handing back the unfinished ones."""

import time
from collections.abc import Callable

from django.utils import timezone

from controlplane.chores import surviving_outages
from evaluations.books import Books
from evaluations.dispatching import Dispatcher
from evaluations.edits import end_backoffs
from evaluations.models import Job, Schedule
from routes.pulse import decision

FINISH_WITHIN_S = 2


class Shift:
    def __init__(self, deliver: Callable[[int], object]) -> None:
        self.dispatcher = Dispatcher(deliver)
        self.in_hand: set[int] = set()
        self.nudge = surviving_outages(self.dispatcher.nudge)

    def begin(self) -> None:
        """A prober that has just started may have been given the key that was missing."""
        with decision():
            books = Books()
            end_backoffs(books)
            books.save()

    def run(self, job_id: int) -> None:
        self.in_hand.add(job_id)
        try:
            surviving_outages(self.dispatcher.run)(job_id)
        finally:
            self.in_hand.discard(job_id)

    def end(self) -> None:
        """Ends the leases of probes that are still out, so that they run again without delay."""
        deadline = time.monotonic() + FINISH_WITHIN_S
        self.dispatcher.ticking.acquire(timeout=FINISH_WITHIN_S)  # No more ticks here.
        time.sleep(0.05)  # Jobs from the last one reach their threads.
        while self.in_hand and time.monotonic() < deadline:
            time.sleep(0.05)
        if unfinished := list(self.in_hand):
            surviving_outages(_hand_back)(unfinished)


def _hand_back(job_ids: list[int]) -> None:
    now = timezone.now()
    with decision():
        Job.objects.filter(pk__in=job_ids).update(lease_until=now, holder="")
        Schedule.objects.update(wake_at=now)
