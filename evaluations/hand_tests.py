"""Tests that an operator asks for: each case once, now, whatever is blocked or spent."""

import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial

from django.conf import settings
from django.db.models import QuerySet
from msgspec import Struct

from evaluations.books import Books
from evaluations.coverage import OWN_SUITES, Coverage
from evaluations.desk import at_desk
from evaluations.jobs import LEASE, Slots, new_job, open_jobs, send_waiting
from evaluations.models import Job, Probe
from evaluations.settling import settle_in
from evaluations.spend import HAND
from routes import audit
from routes.catalog import named
from routes.models import Route
from routes.pulse import decision
from routes.specs import BUILT_IN_SUITE
from routes.validation import Invalid

MAX_WAITING = 50_000
BATCH_S = 0.02  # Verdicts that land this close together are counted in one transaction.


class HandTest(Struct, frozen=True):
    run: str
    total: int
    notes: list[str]  # What was left out, and why.


def start(*, routes: Sequence[str], suite: str | None, actor: str, local: bool = False) -> HandTest:
    """Queues the probes. The scheduler runs them, unless `local` says that `run_here` will."""
    run = uuid.uuid4().hex
    with decision():
        books = Books()
        chosen = [
            books.catalog.route(name) for name in dict.fromkeys(routes or books.catalog.routes)
        ]
        if suite:
            named("suite", suite, dict.fromkeys([*OWN_SUITES, *books.coverage.suites]))
        books.load(chosen)
        queues, notes = [], []
        for route in chosen:
            for name in [suite] if suite else books.coverage.suites_of(route) or [BUILT_IN_SUITE]:
                cases = books.coverage.runnable(route, name)
                queues.append([new_job(books, route, name, case, HAND) for case in cases])
                if not cases:
                    notes.append(_why_not(books.coverage, route, name))
        # Routes take each case side by side, so that one can be a witness for another.
        jobs = [q[i] for i in range(max(map(len, queues), default=0)) for q in queues if i < len(q)]
        if not jobs:
            raise Invalid(*(("", note) for note in notes or ["There are no routes to probe yet."]))
        if len(jobs) + Job.objects.count() > MAX_WAITING:
            raise Invalid(("", f"At most {MAX_WAITING:,} probes can wait. Test fewer at once."))
        for job in jobs:
            job.run, job.local, job.state = run, local, Job.WAITING
            job.holder, job.lease_until = (run, books.moment + LEASE) if local else ("", None)
        Job.objects.bulk_create(jobs)
        subject = chosen[0].name if len(chosen) == 1 else f"{len(chosen)} routes"
        audit.record("route.tested", subject, actor=actor, after={"run": run, "probes": len(jobs)})
        books.wake_scheduler()
        books.save()
    return HandTest(run, len(jobs), notes)


def progress(run: str) -> tuple[int, QuerySet[Probe]]:
    """How many probes are still to come, and those that have."""
    pending = Job.objects.filter(run=run).count()
    # Repeating the partial index's condition lets SQLite use it.
    probes = Probe.objects.exclude(run="").filter(run=run)
    return pending, probes.select_related("route").order_by("pk")


def run_here(test: HandTest) -> Iterator[Probe]:
    """Runs a local test in this process, and yields each probe once it has been counted."""
    from evaluations.running import holding, run_job

    last, running = 0, set[Future[None]]()
    advance = partial(_advance, test.run)
    pool = ThreadPoolExecutor(settings.PROBES_IN_FLIGHT, thread_name_prefix="probe")
    try:
        with holding(test.run):
            while True:
                running |= {pool.submit(run_job, job_id) for job_id in at_desk(advance)}
                pending, probes = progress(test.run)
                for probe in probes.filter(pk__gt=last):
                    last = probe.pk
                    yield probe
                if not pending:
                    return
                finished, running = wait(running, timeout=1, return_when=FIRST_COMPLETED)
                for future in finished:
                    future.result()
                time.sleep(BATCH_S)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        Job.objects.filter(run=test.run, state__in=[Job.WAITING, Job.SENT]).delete()


def _advance(run: str) -> list[int]:
    with decision():
        books = Books()
        settle_in(books)
        jobs = open_jobs(books)
        mine = [job for job in jobs if job.run == run and job.state == Job.WAITING]
        ids = send_waiting(books, mine, Slots(books, jobs, settings.PROBES_IN_FLIGHT))
        books.save()
    return ids


def _why_not(config: Coverage, route: Route, suite: str) -> str:
    if labels := config.withheld(route, suite):
        return (
            f"`{suite}` is not sent to `{route.name}`, which lacks the label {', '.join(labels)}."
        )
    return f"`{route.name}` declares none of the capabilities that `{suite}` tests."
