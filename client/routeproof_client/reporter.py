"""Sends reports in batches, off the path of requests."""

import threading
import time
import uuid
from collections import deque

import msgspec

from routeproof_client.link import Backoff, Link, log
from routeproof_client.reports import Batch, Request, Unapplied

QUEUE_SIZE = 10_000
BATCH_SIZE = 400  # Under the server's 5 MB even if every request has the most attempts.
INTERVAL_S = 1.0


class Reporter:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._queue: deque[Request] = deque(maxlen=QUEUE_SIZE)
        self._passed_over: dict[tuple[str, str], dict[str, str]] = {}
        self._told: list[Unapplied] = []
        self._unsent: Batch | None = None
        self._sending = threading.Lock()
        self._started = threading.Lock()
        self.dropped = 0

    def add(self, request: Request) -> None:
        """Never waits. A full queue loses its oldest report, since new evidence is worth more."""
        if len(self._queue) == QUEUE_SIZE:
            if not self.dropped:
                log.warning("Routeproof's report queue is full: the oldest reports are dropped.")
            self.dropped += 1
        self._queue.append(request)
        self._start()

    def passed_over(self, chain: str, api: str, reasons: dict[str, str]) -> None:
        """Records the routes of a chain that calls to one API cannot use, and why."""
        self._passed_over[chain, api] = reasons
        self._start()

    def flush(self, timeout_s: float) -> bool:
        """Whether everything queued has reached the control plane."""
        deadline = time.monotonic() + timeout_s
        if not self._sending.acquire(timeout=timeout_s):
            return False
        try:
            return self._send_all(deadline)
        except Exception as error:
            log.warning("Routeproof cannot send its reports: %s", type(error).__name__)
            return False
        finally:
            self._sending.release()

    def _start(self) -> None:
        if self._started.acquire(blocking=False):  # Never released, so there is one thread.
            threading.Thread(target=self._run, name="routeproof-reports", daemon=True).start()

    def _run(self) -> None:
        backoff = Backoff(self._link, "send reports")
        while not self._link.closed.wait(INTERVAL_S):
            try:
                with self._sending:
                    self._send_all(time.monotonic() + 10)
                backoff.succeeded()
            except Exception as error:  # Whatever it was, the next try may work.
                backoff.failed(error)
            backoff.wait()

    def _send_all(self, deadline: float) -> bool:
        while batch := self._unsent or self._next_batch():
            # Kept until it is acknowledged, and sent again under the same id, so it counts once.
            again, self._unsent = batch is self._unsent, batch
            if (left := deadline - time.monotonic()) <= 0:
                return False
            response = self._link.http.post(
                "/api/v1/reports",
                content=msgspec.json.encode(batch),
                headers={"Content-Type": "application/json"},
                timeout=left,
            )
            if response.status_code in (400, 413, 422):  # It would be refused every time.
                log.warning("Routeproof refused a batch of reports: %s", response.text[:300])
                self.dropped += len(batch.requests)
            else:
                response.raise_for_status()
            self._unsent, self._told = None, batch.unapplied
            if len(batch.requests) < BATCH_SIZE and not again:
                break  # What came since can wait for the next round.
        return True

    def _next_batch(self) -> Batch | None:
        requests = [self._queue.popleft() for _ in range(min(len(self._queue), BATCH_SIZE))]
        unapplied = self._unapplied()
        if not requests and unapplied == self._told:
            return None
        return Batch(uuid.uuid4().hex, self._link.gateway, requests, unapplied)

    def _unapplied(self) -> list[Unapplied]:
        """A hop that calls to any one API can use is applied."""
        chains: dict[str, dict[str, str]] = {}
        for (chain, _), reasons in self._passed_over.copy().items():
            so_far = chains.get(chain, reasons)
            chains[chain] = {route: why for route, why in so_far.items() if route in reasons}
        return [
            Unapplied(chain, route, why)
            for chain, reasons in chains.items()
            for route, why in reasons.items()
        ][:1_000]
