"""Runs jobs. A thread pool and a Celery worker both call `run_job`."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from django.db import DatabaseError, InterfaceError
from django.utils import timezone

from evaluations.coverage import Coverage, coverage
from evaluations.desk import at_desk
from evaluations.jobs import LEASE
from evaluations.models import Job
from evaluations.probing.run import Target, run_probe
from evaluations.results import Result, pack_transcript
from routeproof_client.verdicts import Verdict
from routes import keys
from routes.models import Route

log = logging.getLogger(__name__)

_holders: set[str] = set()
_renewing = threading.Lock()


def run_job(job_id: int) -> None:
    """A job that is delivered twice runs once: it is claimed again before any money is spent."""
    holder = uuid.uuid4().hex
    try:
        with holding(holder):
            if claimed := at_desk(lambda: _claim(job_id, holder)):
                finished = _run(*claimed)
                at_desk(lambda: _finish(job_id, holder, finished))
    except (DatabaseError, InterfaceError) as error:
        log.warning("Probe %s was not saved, and will run again: %s", job_id, error)


def target_for(config: Coverage, route: Route) -> Target:
    provider = config.catalog.provider_of(route)
    return Target(
        provider=provider.spec,
        route=route.spec,
        key=keys.key_of(provider),
        secret_headers=keys.secret_headers(provider.spec),
        timeout_ms=route.spec.timeout_ms or config.catalog.probing.timeout_ms,
    )


@contextmanager
def holding(holder: str) -> Iterator[None]:
    """Renews the lease of every job that carries this holder, for as long as the block runs."""
    _holders.add(holder)
    if _renewing.acquire(blocking=False):
        threading.Thread(target=_renew_leases, name="leases", daemon=True).start()
    try:
        yield
    finally:
        _holders.discard(holder)


def _claim(job_id: int, holder: str) -> tuple[Job, Coverage] | None:
    now, job = timezone.now(), Job.objects.filter(pk=job_id)
    if not job.filter(state=Job.SENT).update(
        state=Job.RUNNING, holder=holder, started_at=now, lease_until=now + LEASE
    ):
        return None
    return next(((claimed, coverage()) for claimed in job), None)


def _finish(job_id: int, holder: str, finished: tuple[Result, bytes | None] | None) -> None:
    """Does nothing if the lease has lapsed and the job has been given up or passed on."""
    mine = Job.objects.filter(pk=job_id, state=Job.RUNNING, holder=holder)
    if finished:
        mine.update(state=Job.DONE, result=msgspec.json.encode(finished[0]), transcript=finished[1])
    else:
        mine.delete()


def _run(job: Job, config: Coverage) -> tuple[Result, bytes | None] | None:
    """None where an edit has overtaken the job."""
    route = config.catalog.routes_by_id.get(job.route_id)
    case = config.case(job.suite, job.case)
    if not route or not case or config.withheld(route, job.suite):
        return None
    try:
        target = target_for(config, route)
    except keys.KeyProblem as problem:
        return Result(verdict=Verdict("auth", str(problem)), at=time.time()), None
    done = run_probe(target, case, stream=job.stream, graders=_graders(config, job.suite))
    result = Result(
        verdict=done.verdict,
        at=time.time(),
        streamed=done.streamed,
        owed_calls=bool(case.owed),
        segment=case.segment,
        latency_ms=done.latency_ms,
        input_tokens=done.input_tokens,
        output_tokens=done.output_tokens,
        estimated=done.estimated,
        cost_usd=done.cost_usd,
        retry_after_s=done.retry_after_s,
    )
    return result, pack_transcript(done.transcript)


def _graders(config: Coverage, suite: str) -> dict[str, Target]:
    graders = {}
    for name in config.suites[suite].graders if suite in config.suites else ():
        route = config.catalog.routes[name]
        if not config.withheld(route, suite):
            with suppress(keys.KeyProblem):  # The probe then says that its grader failed.
                graders[name] = target_for(config, route)
    return graders


def _renew_leases() -> None:
    while True:
        time.sleep(LEASE.total_seconds() / 4)
        if _holders:
            with suppress(DatabaseError, InterfaceError):  # They lapse, and the jobs run again.
                at_desk(_renew)


def _renew() -> None:
    Job.objects.filter(holder__in=list(_holders)).update(lease_until=timezone.now() + LEASE)
