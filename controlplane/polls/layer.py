"""Answers and holds polls from memory. Whatever it would have to refuse goes to the API."""

import asyncio
import signal
import threading
import time
from collections.abc import Iterable
from functools import cache
from typing import Any

from django.conf import settings
from django.db import connection
from django.urls import resolve

from controlplane.accounts import bearer_digest
from controlplane.bodies import RETRY, App, Message, Receive, Send, refuse
from controlplane.chores import repeat, surviving_outages
from controlplane.fleet import Sightings
from controlplane.models import Token
from controlplane.monitoring.health import with_health
from controlplane.polls.memory import Memory
from controlplane.polls.rendering import GZIP_FROM, Answer, Edition, read_query
from evaluations.assessing import assess
from evaluations.books import Books
from routes.pulse import changed
from routes.validation import Invalid

WATCH_EVERY_S = 0.05
FLUSH_EVERY_S = 1
WAKE_AT_ONCE = 32

_PREFIX, _SUFFIX = "/api/v1/chains/", "/current"
_NO_BODY = {"type": "http.response.body", "body": b""}


class PollLayer:
    def __init__(self, app: App) -> None:
        self.memory = Memory(lambda names: self.loop.call_soon_threadsafe(self._wake, names))
        self.app = with_health(app, self.memory)
        self.sightings = Sightings()
        self.waiters: dict[str, set[asyncio.Future[None]]] = {}
        self.waiting = 0
        self.stopping = False
        self.warm_up = cache(threading.Thread(target=_warm_up, name="warm", daemon=True).start)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._live(receive, send)
        path: str = scope["path"]
        if not (path.endswith(_SUFFIX) and path.startswith(_PREFIX) and scope["method"] == "GET"):
            return await self.app(scope, receive, send)
        name, headers = path[len(_PREFIX) : -len(_SUFFIX)], dict(scope["headers"])
        digest = bearer_digest(headers.get(b"authorization", b"")) or ""
        try:
            query, wait = read_query(scope["query_string"].decode("latin-1"))
        except Invalid:
            return await self.app(scope, receive, send)

        deadline = time.monotonic() + wait
        while found := self._find(digest, name):
            token, edition = found
            answer = edition.answer(query)
            self.sightings.note(token, name, edition.version, headers)
            held = answer.is_held(headers.get(b"if-none-match", b""))
            if not held or self.stopping or (left := deadline - time.monotonic()) <= 0:
                return await self._send(send, answer, held, headers)
            if self.waiting >= settings.MAX_WAITING_POLLS:
                detail = "Too many polls are waiting. Poll without `wait`, or add a web process."
                return await refuse(send, 429, detail, RETRY)
            if token.expires_at:
                left = min(left, token.expires_at.timestamp() - time.time())
            self.warm_up()
            await self._hold(name, left)
        return await self.app(scope, receive, send)

    def _find(self, digest: str, name: str) -> tuple[Token, Edition] | None:
        token, edition = self.memory.tokens.get(digest), self.memory.chains.get(name)
        if not token or (token.expires_at and token.expires_at.timestamp() <= time.time()):
            return None
        return (token, edition) if edition else None

    async def _send(
        self, send: Send, answer: Answer, held: bool, asked: dict[bytes, bytes]
    ) -> None:
        headers, body = answer.headers, answer.body
        if time.monotonic() > self.memory.fresh_until:
            headers = [*headers, (b"routeproof-stale", b"true")]
        if held:
            await send({"type": "http.response.start", "status": 304, "headers": headers})
            return await send(_NO_BODY)
        if len(body) >= GZIP_FROM and b"gzip" in asked.get(b"accept-encoding", b""):
            headers, body = [*headers, (b"content-encoding", b"gzip")], answer.zipped
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    async def _hold(self, name: str, seconds: float) -> None:
        waiter: asyncio.Future[None] = self.loop.create_future()
        waiters = self.waiters.setdefault(name, set())
        waiters.add(waiter)
        timer = self.loop.call_later(seconds, _release, waiter)
        self.waiting += 1
        try:
            await waiter
        finally:
            self.waiting -= 1
            timer.cancel()
            waiters.discard(waiter)

    def _wake(self, names: Iterable[str]) -> None:
        self._release_some([waiter for name in names for waiter in self.waiters.pop(name, ())])

    def _release_some(self, waiters: list[asyncio.Future[None]]) -> None:
        """A few in each turn of the loop, so that other polls are answered in between."""
        for _ in range(min(WAKE_AT_ONCE, len(waiters))):
            _release(waiters.pop())
        if waiters:
            self.loop.call_soon(self._release_some, waiters)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        self.loop = asyncio.get_running_loop()
        changed.connect(self._refresh_now)
        for number in (signal.SIGTERM, signal.SIGINT):
            self._stop_on(number)
        await asyncio.to_thread(self._load)
        repeat(self.memory.watch, every_s=WATCH_EVERY_S, name="watch")
        repeat(self.sightings.flush, every_s=FLUSH_EVERY_S, name="fleet")
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await send({"type": "lifespan.shutdown.complete"})

    def _stop_on(self, number: int) -> None:
        """The server waits for open requests before it ends the lifespan, which is too late."""
        servers_own = signal.getsignal(number)

        def handle(*arguments: Any) -> None:
            self.stopping = True
            self.loop.call_soon_threadsafe(lambda: self._wake(list(self.waiters)))
            if callable(servers_own):
                servers_own(*arguments)

        signal.signal(number, handle)

    def _load(self) -> None:
        surviving_outages(self.memory.watch)()
        connection.close()

    def _refresh_now(self, **_: Any) -> None:
        """Runs before a change made in this process is answered, so the next poll shows it."""
        self.memory.refresh()


@surviving_outages
def _warm_up() -> None:
    """Once gateways wait here, the first block must not wait for code and prices to load."""
    resolve(f"{_PREFIX}any{_SUFFIX}")
    books = Books()
    assess(books, [chain for chain in books.catalog.chains.values() if chain.spec.prefer])
    connection.close()


def _release(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
