"""Keeps probes moving in a process: ticks when there is cause, and hands the jobs on."""

import threading
import time
from collections.abc import Callable

from evaluations.desk import at_desk
from evaluations.running import run_job
from evaluations.scheduling import tick
from evaluations.settling import has_news

LEAST_REST_S = 0.02


class Dispatcher:
    def __init__(self, deliver: Callable[[int], object]) -> None:
        self.deliver = deliver
        self.ticking = threading.Lock()
        self.wanted = False

    def nudge(self) -> None:
        """Callers that arrive during a tick return at once, and share the next one."""
        self.wanted = True
        while self.wanted and self.ticking.acquire(blocking=False):
            try:
                self.wanted, started = False, time.monotonic()
                if (job_ids := at_desk(_tick_if_due)) is not None:
                    for job_id in job_ids:
                        self.deliver(job_id)
                    # Resting lets verdicts gather, and lets operators' decisions take the lock.
                    time.sleep(max(LEAST_REST_S, (time.monotonic() - started) / 2))
            finally:
                self.ticking.release()

    def run(self, job_id: int) -> None:
        run_job(job_id)
        self.nudge()


def _tick_if_due() -> list[int] | None:
    return tick() if has_news(or_probes_due=True) else None
