"""The object that an application holds: its chains, its reports and its keys."""

import asyncio
import atexit
import contextlib
import hashlib
import os
import re
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

import msgspec

from routeproof_client.chain import Chain, Hop
from routeproof_client.errors import NotReady, UnknownChain
from routeproof_client.feed import Feed
from routeproof_client.keys import Keys
from routeproof_client.link import Link
from routeproof_client.needs import Needs
from routeproof_client.reporter import Reporter
from routeproof_client.reports import Attempt, Request
from routeproof_client.task import Task
from routeproof_client.walk import Obstacle, Walk, passed_over, pick_hops

if TYPE_CHECKING:
    from openai import AsyncOpenAI, OpenAI

CHAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:@+-]{0,99}")
MAX_CHAINS = 500


class Routeproof:
    """Safe to share between threads and event loops, and to make before a fork.

    `keys` maps a provider's address to its key. The other arguments default to ROUTEPROOF_URL,
    ROUTEPROOF_TOKEN, ROUTEPROOF_GATEWAY (else the host's name) and ROUTEPROOF_CACHE_DIR.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        keys: Mapping[str, str | None] | None = None,
        gateway: str | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        ready_timeout_s: float = 3.0,
    ) -> None:
        self.keys = Keys(keys or {})
        self._link = Link(url, token, gateway)
        self._copies = _cache_dir(cache_dir) / hashlib.sha256(self._link.url.encode()).hexdigest()
        self._ready_timeout_s = ready_timeout_s
        self._task: ContextVar[Task | None] = ContextVar("routeproof_task", default=None)
        self._feeds: dict[str, Feed] = {}
        self._lock = threading.Lock()
        self._reporter = Reporter(self._link)
        _clients.add(self)

    def openai(self, **http_options: Any) -> "OpenAI":
        """The official SDK's client, with a chain's name as the model.

        `http_options`, such as `proxy` or `verify`, go to the `httpx2.Client` that calls the hops.
        """
        from routeproof_client import sdk

        return sdk.sync_client(self, http_options)

    def async_openai(self, **http_options: Any) -> "AsyncOpenAI":
        from routeproof_client import sdk

        return sdk.async_client(self, http_options)

    @contextlib.contextmanager
    def task(
        self,
        *,
        budget_ms: int | None = None,
        require: Collection[str] = (),
        context_tokens: int | None = None,
        segment: str | None = None,
        expect_call: bool = False,
    ) -> Iterator[Task]:
        """Applies to the requests made in the block, which are reported with the task's `score`."""
        needs = Needs.checked(
            {
                "budget_ms": budget_ms,
                "require": require,
                "context_tokens": context_tokens,
                "segment": segment,
                "expect_call": expect_call,
            }
        )
        task = Task(needs, self._queue)
        token = self._task.set(task)
        try:
            yield task
        finally:
            self._task.reset(token)
            task.end()

    def chain(self, name: str) -> Chain:
        """The chain as last served. Only the first use of a name waits, for its first poll."""
        return self._feed(name).current()

    async def async_chain(self, name: str) -> Chain:
        feed = self._feed(name)
        return await asyncio.to_thread(feed.current) if feed.starting else feed.current()

    def hops(self, chain: str) -> list[Hop]:
        """The hops for one request, in order, for a caller that makes the calls itself."""
        return pick_hops(self.chain(chain), self._needs(), (), {})

    def report(self, chain: str, attempts: Sequence[Attempt]) -> None:
        """Queues what came of such calls, in the order tried."""
        feed, task = self._feeds.get(chain), self._task.get()
        version = feed.held.version if feed and feed.held else None
        request = Request(chain, list(attempts), version, self._needs().segment)
        try:  # Checked here, as one bad report would have its whole batch refused.
            request = msgspec.json.decode(msgspec.json.encode(request), type=Request)
        except msgspec.ValidationError as error:
            raise ValueError(str(error)) from None
        (task.add if task else self._queue)(request)

    def walk(
        self,
        chain: Chain,
        *,
        api: str,
        obstacle: Obstacle,
        uses: Collection[str],
        needs: Needs | None = None,
    ) -> Walk:
        """For integrations: starts one request's walk. `obstacle` says why a hop is unusable."""
        unusable = passed_over(chain, obstacle)
        self._reporter.passed_over(chain.chain, api, unusable)
        needs, task = needs or self._needs(), self._task.get()
        hops = pick_hops(chain, needs, uses, unusable)
        return Walk(chain, hops, needs, task.add if task else self._queue)

    def observe(self, chain: Chain, needs: Needs, *, obstacle: Obstacle) -> Walk:
        """For integrations: a walk that only reports, as the gateway chooses its own hops."""
        self._reporter.passed_over(chain.chain, "shadow", passed_over(chain, obstacle))
        return Walk(chain, [], needs, self._queue)

    @property
    def dropped_reports(self) -> int:
        return self._reporter.dropped

    def flush(self, timeout_s: float = 5.0) -> bool:
        """Sends the queued reports now, and says whether they arrived."""
        return self._reporter.flush(timeout_s)

    def close(self) -> None:
        """Sends what is queued and stops polling. It also runs when the process exits."""
        if not self._link.closed.is_set():
            self._link.closed.set()
            _clients.discard(self)
            self.flush(2.0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _needs(self) -> Needs:
        return task.needs if (task := self._task.get()) else Needs()

    def _queue(self, request: Request) -> None:
        self._reporter.add(request)

    def _feed(self, name: str) -> Feed:
        if self._link.closed.is_set():
            raise NotReady("This Routeproof client is closed, so its chains are no longer current.")
        if (feed := self._feeds.get(name)) and feed.running:
            return feed
        if not CHAIN_NAME.fullmatch(name):
            raise UnknownChain(
                f"{name[:100]!r} cannot be a chain. Give a chain's name as the model."
            )
        with self._lock:
            last = self._feeds.get(name)
            if last and last.running:
                return last
            self._feeds = {n: f for n, f in self._feeds.items() if f.running or f.held}
            if not last and len(self._feeds) >= MAX_CHAINS:
                raise NotReady(f"This client already follows {MAX_CHAINS} chain names.")
            copy = self._copies / f"{quote(name)}.json"
            feed = self._feeds[name] = Feed(
                self._link, name, copy, self._ready_timeout_s, held=last.held if last else None
            )
            return feed

    def _after_fork(self) -> None:
        """Threads do not survive a fork, and the parent will send the reports that it queued."""
        self._link.after_fork()
        self._lock = threading.Lock()
        self._reporter = Reporter(self._link)
        for feed in self._feeds.values():
            feed.running = False


def _cache_dir(given: str | os.PathLike[str] | None) -> Path:
    user_cache = os.getenv("XDG_CACHE_HOME") or "~/.cache"
    folder = given or os.getenv("ROUTEPROOF_CACHE_DIR") or f"{user_cache}/routeproof-client"
    return Path(os.path.expanduser(folder)).absolute()


# Held until closed, so that a client which a script has let go still sends its reports at exit.
_clients: set[Routeproof] = set()


@atexit.register
def _close_all() -> None:
    for client in list(_clients):
        client.close()


def _restart_all() -> None:
    for client in list(_clients):
        client._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_all)
