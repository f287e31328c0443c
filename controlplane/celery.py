"""Probing on Celery. Redis only carries job ids, so losing it loses nothing."""

from celery import Celery
from django.conf import settings

from controlplane.chores import surviving_outages
from evaluations.dispatching import Dispatcher

TICK_S = 1

# Celery's Django support would close the connection pool between tasks.
app = Celery("routeproof", broker=settings.REDIS_URL, fixups=[])
app.conf.update(
    task_default_queue="routeproof",
    task_ignore_result=True,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_timeout": 10, "socket_connect_timeout": 3},
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    beat_scheduler="celery.beat:Scheduler",  # In memory: the database is the schedule.
    beat_schedule={"tick": {"task": "routeproof.tick", "schedule": TICK_S}},
)

_dispatcher = Dispatcher(lambda job_id: app.send_task("routeproof.probe", [job_id]))


@app.task(name="routeproof.tick")  # type: ignore[untyped-decorator]
@surviving_outages
def tick() -> None:
    _dispatcher.nudge()


@app.task(name="routeproof.probe")  # type: ignore[untyped-decorator]
@surviving_outages
def probe(job_id: int) -> None:
    _dispatcher.run(job_id)
