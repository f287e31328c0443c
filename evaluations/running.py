"""Runs jobs. A thread pool and a Celery worker both call `run_job`."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from django.db import DatabaseError, connection
from django.utils import timezone

from evaluations.coverage import Coverage, coverage
from evaluations.jobs import LEASE
from evaluations.models import Job
from evaluations.probing.run import Target, run_probe
from evaluations.results import Result, pack_transcript
from evaluations.spend import HAND
from routeproof_client.verdicts import Verdict
from routes import keys
from routes.models import Block, Route

log = logging.getLogger(__name__)

_holders: set[str] = set()
_renewing = threading.Lock()


def run_job(job_id: int) -> None:
    """A job that is delivered twice runs once: it is claimed again before any money is spent."""
    holder, now = uuid.uuid4().hex, timezone.now()
    mine = Job.objects.filter(pk=job_id, state=Job.RUNNING, holder=holder)
    try:
        claimed = Job.objects.filter(pk=job_id, state=Job.SENT).update(
            state=Job.RUNNING, holder=holder, started_at=now, lease_until=now + LEASE
        )
        if not (claimed and (job := mine.first())):
            return
        with holding(holder):
            finished = _run(job, coverage())
            if finished:
                result, transcript = finished
                mine.update(
                    state=Job.DONE, result=msgspec.json.encode(result), transcript=transcript
                )
            else:
                mine.delete()
    except DatabaseError as error:
        log.warning("Probe %s was not saved, and will run again: %s", job_id, error)
    finally:
        release_connection()


def target_for(config: Coverage, route: Route) -> Target:
    provider = config.catalog.provider_of(route)
    return Target(
        provider=provider.spec,
        route=route.spec,
        key=keys.key_of(provider),
        secret_headers=keys.secret_headers(provider.spec),
        timeout_ms=route.spec.timeout_ms or config.catalog.probing.timeout_ms,
    )


def release_connection() -> None:
    """Hundreds of threads share a few pooled connections. SQLite's are cheaper to keep."""
    if connection.vendor != "sqlite" and not connection.in_atomic_block:
        connection.close()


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


def _run(job: Job, config: Coverage) -> tuple[Result, bytes | None] | None:
    """None where an edit or a block has overtaken the job."""
    route = next((r for r in config.catalog.routes.values() if r.pk == job.route_id), None)
    case = config.case(job.suite, job.case)
    if not route or not case or config.withheld(route, job.suite) or _overtaken_by_block(job):
        return None
    try:
        target = target_for(config, route)
    except keys.KeyProblem as problem:
        return Result(verdict=Verdict("auth", str(problem)), at=time.time()), None
    graders = _graders(config, job.suite)

    release_connection()
    done = run_probe(target, case, stream=job.stream, graders=graders)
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


def _overtaken_by_block(job: Job) -> bool:
    """Covers the moment between sending a job and running it, which a backlog can stretch."""
    blocks = Block.active().filter(route_id=job.route_id, chains__isnull=True, source="manual")
    return job.purpose != HAND and blocks.exists()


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
        if held := list(_holders):
            with suppress(DatabaseError):  # The leases lapse, and the jobs run again.
                Job.objects.filter(holder__in=held).update(lease_until=timezone.now() + LEASE)
            release_connection()
