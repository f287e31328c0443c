"""Keeps one chain current by long polls, with the last good copy on disk."""

import contextlib
import random
import threading
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from routeproof_client.chain import Chain, decode
from routeproof_client.errors import NotReady, UnknownChain
from routeproof_client.files import write_atomically
from routeproof_client.link import Backoff, Link, log

WAIT_S = (20, 28)  # Under the 30 s at which many proxies cut an idle request.
LONGEST_UNKNOWN_PAUSE_S = 30.0
FORGET_UNKNOWN_S = 600.0


class Feed:
    def __init__(
        self,
        link: Link,
        name: str,
        copy: Path | None,
        patience_s: float,
        *,
        held: Chain | None = None,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self._link, self._name, self._copy, self._on_change = link, name, copy, on_change
        self.held = held or self._read_copy()
        self._etag: str | None = None
        self._misses = 0  # Answers in a row that there is no such chain.
        self._backoff = Backoff(link, f"poll chain {name}")
        self._asked_at = time.monotonic()
        self._patient_until = self._asked_at + patience_s
        self._tried = threading.Event()
        self.running = True
        threading.Thread(target=self._run, name=f"routeproof-{name}", daemon=True).start()

    @property
    def starting(self) -> bool:
        """A copy may predate a block, so the first poll is worth a short wait."""
        return not self._tried.is_set() and time.monotonic() < self._patient_until

    def current(self) -> Chain:
        if self.starting:
            self._tried.wait(self._patient_until - time.monotonic())
        if chain := self.held:
            return chain
        self._asked_at = time.monotonic()
        if self._misses:
            raise UnknownChain(f"The control plane has no chain named {self._name}.")
        problem = self._backoff.problem or "the control plane has not answered yet"
        raise NotReady(f"Chain {self._name} is not ready: {problem}.")

    def _run(self) -> None:
        while not self._link.closed.is_set():
            if not self.held and time.monotonic() - self._asked_at > FORGET_UNKNOWN_S:
                break  # A mistyped name should not be polled for ever.
            pause = 0.0
            try:
                pause = self._poll()
                self._backoff.succeeded()
            except Exception as error:  # Whatever it was, the next poll may work.
                self._backoff.failed(error)
            self._tried.set()
            self._backoff.wait()
            self._link.closed.wait(pause)
        self.running = False

    def _poll(self) -> float:
        """Returns the seconds to pause before the next one."""
        began = time.monotonic()
        wait = random.randint(*WAIT_S) if self._etag else 0
        response = self._link.http.get(
            f"/api/v1/chains/{self._name}/current",
            params={"wait": wait} if wait else None,
            headers={"If-None-Match": self._etag} if self._etag else None,
            timeout=wait + 10,
        )
        if response.status_code == 404:
            # A load balancer with nothing behind it says 404 too, and that must not drop a chain.
            self._link.http.get("/healthz").raise_for_status()
            self._forget()
            return min(self._misses, LONGEST_UNKNOWN_PAUSE_S) * random.uniform(0.5, 1)
        if response.status_code != 304:
            chain = decode(response.raise_for_status().content)
            if chain.chain != self._name:
                raise ValueError("the answer was another chain")
            # A lower version is a restore and is taken, unless the server says that it is behind.
            stale = "Routeproof-Stale" in response.headers
            if stale and self.held and chain.version < self.held.version:
                raise ValueError("the control plane holds an older copy while its database is away")
            first, self._etag = not self._etag, response.headers.get("ETag")
            if chain != self.held:
                self._keep(chain, response.content)
                return 0
            if first and self._etag:
                return 0
        # Something between here and there may answer at once instead of holding the poll.
        return max(0, began + 1 - time.monotonic())

    def _keep(self, chain: Chain, document: bytes) -> None:
        self.held, self._misses = chain, 0
        self._on_change()
        if self._copy:
            try:
                self._copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_atomically(self._copy, document)
            except OSError as error:
                log.warning("Routeproof cannot keep chain %s on disk: %s", self._name, error)

    def _forget(self) -> None:
        self._misses += 1
        self.held = self._etag = None
        if self._copy:
            with contextlib.suppress(OSError):
                self._copy.unlink()

    def _read_copy(self) -> Chain | None:
        try:
            chain = decode(self._copy.read_bytes()) if self._copy else None
        except FileNotFoundError:
            return None
        except (OSError, ValueError, msgspec.DecodeError) as error:
            log.warning("Routeproof cannot use the copy of chain %s: %s", self._name, error)
            return None
        # Some file systems do not tell `Research` from `research`.
        return chain if chain and chain.chain == self._name else None
