"""Puts a chain behind the official `openai` SDK, in the place of its HTTP client."""

import contextlib
import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, Generic, TypeVar

import httpx2
import openai

from routeproof_client.client import Routeproof
from routeproof_client.drivers import AsyncReply, SyncReply
from routeproof_client.errors import RouteproofError
from routeproof_client.relay import Relay

# Nothing is sent to this address or with this key. Given, they keep the SDK from reading its own.
_SETTINGS: dict[str, Any] = {
    "base_url": "http://routeproof.invalid",
    "api_key": "unused",
    "max_retries": 0,
}
_LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)

Http = TypeVar("Http")


def sync_client(routeproof: Routeproof, http_options: dict[str, Any]) -> openai.OpenAI:
    return openai.OpenAI(**_SETTINGS, http_client=_SyncHttp(routeproof, http_options))


def async_client(routeproof: Routeproof, http_options: dict[str, Any]) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(**_SETTINGS, http_client=_AsyncHttp(routeproof, http_options))


class _Pool(Generic[Http]):
    """Connections to providers. A forked process makes its own, or replies would cross."""

    def __init__(self, make: Callable[..., Http], options: dict[str, Any]) -> None:
        self._make = partial(make, **{"limits": _LIMITS, **options, "follow_redirects": False})
        self._pid, self._http = os.getpid(), self._make()

    def get(self) -> Http:
        if self._pid != os.getpid():
            self._http, self._pid = self._make(), os.getpid()
        return self._http


class _SyncHttp(httpx2.Client):
    def __init__(self, routeproof: Routeproof, options: dict[str, Any]) -> None:
        super().__init__(transport=httpx2.BaseTransport(), trust_env=False)
        self._routeproof, self._pool = routeproof, _Pool(httpx2.Client, options)

    def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        with _as_sdk_errors(request):
            relay = Relay(self._routeproof, request, _sdk_error)
            with relay.attempts(self._routeproof.chain(relay.chain_name)) as attempts:
                for attempt in attempts:
                    reply = SyncReply(relay, attempt)
                    if reply.start(self._pool.get()):
                        return relay.respond(attempt, reply)
            raise relay.walk.failure()

    def close(self) -> None:
        self._pool.get().close()
        super().close()


class _AsyncHttp(httpx2.AsyncClient):
    def __init__(self, routeproof: Routeproof, options: dict[str, Any]) -> None:
        super().__init__(transport=httpx2.AsyncBaseTransport(), trust_env=False)
        self._routeproof, self._pool = routeproof, _Pool(httpx2.AsyncClient, options)

    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        with _as_sdk_errors(request):
            relay = Relay(self._routeproof, request, _sdk_error)
            with relay.attempts(await self._routeproof.async_chain(relay.chain_name)) as attempts:
                for attempt in attempts:
                    reply = AsyncReply(relay, attempt)
                    if await reply.start(self._pool.get()):
                        return relay.respond(attempt, reply)
            raise relay.walk.failure()

    async def aclose(self) -> None:
        await self._pool.get().aclose()
        await super().aclose()


@contextlib.contextmanager
def _as_sdk_errors(request: httpx2.Request) -> Iterator[None]:
    try:
        yield
    except RouteproofError as error:
        raise _sdk_error(error, request) from None


def _sdk_error(error: RouteproofError, request: httpx2.Request) -> Exception:
    """The same error, which an application's handlers for the SDK's errors also catch."""
    response = httpx2.Response(error.status_code, request=request)
    kind: type = type(error)
    both = _also_sdk_error(kind, error.status_code)(str(error), response=response, body=None)
    both.attempts = error.attempts
    return both  # type: ignore[no-any-return]


@cache
def _also_sdk_error(kind: type, status: int) -> Any:
    theirs = {400: openai.BadRequestError, 404: openai.NotFoundError, 429: openai.RateLimitError}
    bases = (kind, theirs.get(status, openai.InternalServerError))
    return type(kind.__name__, bases, {"__module__": kind.__module__})
