"""What `serve` does beside answering requests. It runs in the parent of the web processes."""

from concurrent.futures import ThreadPoolExecutor

from django.conf import settings

from controlplane.chores import repeat, surviving_outages
from evaluations.books import Books
from evaluations.dispatching import Dispatcher
from evaluations.edits import end_backoffs
from evaluations.settling import has_news, settle
from routes.pulse import decision

LOOK_EVERY_S = 0.25


def start() -> None:
    if settings.REDIS_URL:
        # Reports and expiries must not wait for a worker that may be gone.
        repeat(_settle_news, every_s=LOOK_EVERY_S, name="settle")
        return
    retry_failing_routes()
    pool = ThreadPoolExecutor(settings.PROBES_IN_FLIGHT + 1, thread_name_prefix="probe")
    dispatcher: Dispatcher = Dispatcher(lambda job_id: pool.submit(run, job_id))
    run = surviving_outages(dispatcher.run)
    repeat(dispatcher.nudge, every_s=LOOK_EVERY_S, name="dispatch")


def retry_failing_routes() -> None:
    """A prober that has just started may have been given the key that was missing."""
    with decision():
        books = Books()
        end_backoffs(books)
        books.save()


def _settle_news() -> None:
    if has_news():
        settle()
