"""What `serve` does beside answering requests. It runs in the parent of the web processes."""

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from django.conf import settings

from controlplane import housekeeping
from controlplane.alerts import watch
from controlplane.chores import repeat, surviving_outages
from controlplane.monitoring.journal import Journal
from evaluations.settling import has_news, settle

if TYPE_CHECKING:
    from controlplane.shift import Shift

LOOK_EVERY_S = 0.25


class Background:
    def __init__(self, url: str) -> None:
        self.url = url
        self.journal = Journal()
        self.shift: Shift | None = None

    def start(self) -> None:
        repeat(self.journal.follow, every_s=2, name="journal")
        repeat(watch.Watch(self.url).look, every_s=watch.LOOK_EVERY_S, name="alerts")
        repeat(housekeeping.sweep, every_s=housekeeping.SWEEP_EVERY_S, name="sweep", after_s=5)
        if settings.REDIS_URL:
            # Reports and expiries must not wait for a worker that may be gone.
            repeat(_settle_news, every_s=LOOK_EVERY_S, name="settle")
        else:
            self._probe()

    def stop(self) -> None:
        if self.shift:
            self.shift.end()
        surviving_outages(self.journal.follow)()

    def _probe(self) -> None:
        from controlplane.shift import Shift  # It brings in the prober, which Celery users skip.

        pool = ThreadPoolExecutor(settings.PROBES_IN_FLIGHT + 1, thread_name_prefix="probe")
        shift: Shift = Shift(lambda job_id: pool.submit(shift.run, job_id))
        self.shift = shift
        surviving_outages(shift.begin)()
        repeat(shift.nudge, every_s=LOOK_EVERY_S, name="dispatch")


def _settle_news() -> None:
    if has_news():
        settle()
