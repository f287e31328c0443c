"""One HTTP exchange under a wall-clock deadline and a size cap, callable from any thread.

Sockets live on one background event loop, where a deadline really cancels. Judging stays on the
caller's thread, so that one heavy reply does not hold up the others.
"""

import asyncio
import atexit
import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import aiohttp
from msgspec import Struct
from yarl import URL

from evaluations.probing.addresses import RefusedAddress, check_address, guarded_socket, proxy_for
from routeproof_client.verdicts import Verdict
from routeproof_client.wire import Reader

MAX_BYTES = 4 * 2**20
_SLICE = 16_384
_LINGER_S = 0.25  # How long a finished stream may take to close, so its connection can be reused.

ReaderFactory = Callable[[int, Mapping[str, str]], Reader]


class Request(Struct, frozen=True):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None = None


class Exchange(Struct):
    status: int | None = None
    headers: dict[str, str] = {}
    body: bytearray = bytearray()
    reader: Reader | None = None
    failure: Verdict | None = None  # The exchange itself failed, whatever its bytes say.
    lost: bool = False  # The connection dropped in the middle of the body.
    elapsed_s: float = 0.0
    first_output_s: float | None = None


def exchange(
    request: Request,
    deadline: float,
    reader_for: ReaderFactory | None = None,
    max_bytes: int = MAX_BYTES,
) -> Exchange:
    """`deadline` is on the clock of `time.monotonic`. Failures are returned, not raised."""
    network = _network()
    work = _Transfer(network.session, request, reader_for, max_bytes).run(deadline)
    return asyncio.run_coroutine_threadsafe(work, network.loop).result()


class _Transfer:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        request: Request,
        reader_for: ReaderFactory | None,
        max_bytes: int,
    ) -> None:
        self._session, self._request = session, request
        self._reader_for, self._max_bytes = reader_for, max_bytes
        self._result = Exchange()
        self._started = time.monotonic()

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    async def run(self, deadline: float) -> Exchange:
        result = self._result
        self._started = time.monotonic()
        try:
            async with asyncio.timeout(deadline - self._started) as timer:
                async with await self._open() as response:
                    await self._read(response, timer)
        except TimeoutError:
            if not (result.reader and result.reader.ended):
                said = f"The deadline passed after {self._elapsed():.1f} s of this turn."
                result.failure = Verdict("timeout", said)
        except RefusedAddress as error:
            result.failure = Verdict("bad_request", str(error))
        except aiohttp.ClientHttpProxyError as error:
            result.failure = Verdict("unreachable", f"The proxy answered HTTP {error.status}.")
        except aiohttp.ClientResponseError:
            result.failure = Verdict("malformed_response", "The answer is not valid HTTP.")
        except ValueError:
            said = "The address or a header cannot be sent. Check `base_url` and the key."
            result.failure = Verdict("bad_request", said)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            result.lost = result.status is not None
            if not result.lost:
                result.failure = Verdict("unreachable", str(error) or type(error).__name__)
        result.elapsed_s = result.elapsed_s or self._elapsed()
        return result

    async def _open(self) -> aiohttp.ClientResponse:
        request, url = self._request, URL(self._request.url)
        check_address(url.host or "")
        if proxy := proxy_for(url):
            # The proxy does the dialling, so check what the name means here, if it means anything.
            with suppress(OSError):
                for *_, address in await asyncio.get_running_loop().getaddrinfo(url.host, None):
                    check_address(str(address[0]))
        retried = False
        while True:
            connection = SimpleNamespace(reused=False)
            try:
                return await self._session.request(
                    request.method,
                    url,
                    headers=request.headers,
                    data=request.body,
                    allow_redirects=False,
                    proxy=proxy,
                    trace_request_ctx=connection,
                )
            except aiohttp.ClientConnectionError:
                # A server may close an idle connection just as we reuse it. That is no outage.
                if retried or not connection.reused:
                    raise
                retried = True

    async def _read(self, response: aiohttp.ClientResponse, timer: asyncio.Timeout) -> None:
        result = self._result
        result.status = response.status
        result.headers = {name.lower(): value for name, value in response.headers.items()}
        if self._reader_for:
            result.reader = self._reader_for(response.status, result.headers)
        reader = result.reader
        while chunk := await response.content.read(_SLICE):
            if result.elapsed_s:
                break
            result.body += chunk
            if len(result.body) > self._max_bytes:
                said = f"The reply is larger than {self._max_bytes / 2**20:.0f} MiB."
                result.failure = Verdict("malformed_response", said)
                return
            if reader:
                reader.feed(chunk)
                if result.first_output_s is None and reader.output_started:
                    result.first_output_s = self._elapsed()
                if reader.ended:
                    result.elapsed_s = self._elapsed()
                    timer.reschedule(asyncio.get_running_loop().time() + _LINGER_S)
            if len(chunk) == _SLICE:
                await asyncio.sleep(0)  # Buffered bytes never yield to other probes by themselves.


async def _note_reuse(session: Any, context: SimpleNamespace, params: Any) -> None:
    context.trace_request_ctx.reused = True


class _Network:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        # Name lookups block a thread each, and a slow one must not queue the rest.
        self.loop.set_default_executor(ThreadPoolExecutor(64, "probe-dns"))
        threading.Thread(target=self.loop.run_forever, name="probe-network", daemon=True).start()
        self.session = asyncio.run_coroutine_threadsafe(self._connect(), self.loop).result()
        atexit.register(self._close)

    async def _connect(self) -> aiohttp.ClientSession:
        trace = aiohttp.TraceConfig()
        trace.on_connection_reuseconn.append(_note_reuse)
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=guarded_socket),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            headers={"user-agent": "routeproof"},
            trace_configs=[trace],
            max_field_size=65_536,
        )

    def _close(self) -> None:
        if _networks.get(os.getpid()) is self:
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(self.session.close(), self.loop).result(1)


# By process: a forked child has no loop thread, and must not touch its parent's sockets.
_networks: dict[int, _Network] = {}
_starting: dict[int, threading.Lock] = {}


def _network() -> _Network:
    process = os.getpid()
    with _starting.setdefault(process, threading.Lock()):
        if process not in _networks:
            _networks[process] = _Network()
        return _networks[process]
