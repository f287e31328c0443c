"""Probing on Celery. Redis only carries job ids, so losing it loses nothing."""

import logging
import os
import threading
from typing import Any

from celery import Celery, beat, signals
from django.conf import settings
from redis import Redis, RedisError

from controlplane.chores import warn_of_outage
from controlplane.shift import Shift

QUEUE = "routeproof"
TICK_S = 1
MAX_QUEUED = 5  # Beat sends no tick while this many messages wait for a worker.

_TIMEOUTS = {"socket_timeout": 10, "socket_connect_timeout": 3}

# Celery's Django support would close the connection pool between tasks.
app = Celery("routeproof", broker=settings.REDIS_URL, fixups=[])
app.conf.update(
    task_default_queue=QUEUE,
    task_ignore_result=True,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options=_TIMEOUTS,
    worker_enable_remote_control=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    beat_scheduler="controlplane.celery:Metronome",
    beat_schedule={"tick": {"task": "routeproof.tick", "schedule": TICK_S}},
)
shift = Shift(lambda job_id: app.send_task("routeproof.probe", [job_id]))


def _tick() -> None:
    _show_life()
    shift.nudge()


def _probe(job_id: int) -> None:
    _show_life()
    shift.run(job_id)


app.task(name="routeproof.tick")(_tick)
app.task(name="routeproof.probe")(_probe)


class Metronome(beat.Scheduler):  # type: ignore[misc]
    """Keeps nothing on disk: the database is the schedule."""

    def setup_schedule(self) -> None:
        super().setup_schedule()
        self.redis = Redis.from_url(settings.REDIS_URL, **_TIMEOUTS)

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        try:
            queued = self.redis.llen(QUEUE)
        except RedisError as error:
            return warn_of_outage("Redis", error)
        if queued < MAX_QUEUED:
            super().apply_entry(entry, producer)
        return _show_life()


def _show_life() -> None:
    if settings.HEARTBEAT_FILE:
        settings.HEARTBEAT_FILE.touch()


def _stop_promptly(**_: Any) -> None:
    """Celery by itself would wait for the slowest probe."""

    def stop() -> None:
        shift.end()
        logging.shutdown()
        os._exit(0)

    threading.Thread(target=stop, name="stop").start()


signals.worker_shutting_down.connect(_stop_promptly)
signals.setup_logging.connect(lambda **_: None, weak=False)  # Leaves Django's logging in place.
