"""The I/O for a relay, blocking and async. Every decision is in `relay` and `check`."""

import asyncio
import contextlib
import contextvars
import socket
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future

import httpx2

from routeproof_client.relay import FAULTS, Attempt, Relay


class SyncReply(httpx2.SyncByteStream):
    """One hop's reply: read until it may be passed on, then iterated by the caller."""

    def __init__(self, relay: Relay, attempt: Attempt) -> None:
        self._relay, self._attempt = relay, attempt
        self._chunks: Iterator[bytes] = iter(())
        self._ended = False

    def start(self, http: httpx2.Client) -> bool:
        """Socket timeouts restart with each byte and miss DNS, so a thread does the waiting."""
        attempt, reading = self._attempt, Future[None]()
        run = contextvars.copy_context().run
        threading.Thread(target=run, args=(self._read, http, reading), daemon=True).start()
        try:
            while not reading.done() and (left := attempt.time_left) > 0:
                with contextlib.suppress(TimeoutError):
                    reading.exception(left)
            reading.result(0)
            if attempt.complete or self._ended:
                attempt.conclude()
        except FAULTS as error:
            attempt.broke(error)
        finally:
            if not (usable := attempt.accepted or (reading.done() and not attempt.verdict)):
                self._hang_up(reading)
        return usable

    def _read(self, http: httpx2.Client, reading: Future[None]) -> None:
        attempt = self._attempt
        try:
            response = http.send(attempt.request(), stream=True)
            attempt.answered(response)
            self._chunks = response.iter_bytes()
            while not (attempt.verdict or attempt.complete or attempt.flowing or self._ended):
                self._next()
            reading.set_result(None)
        except BaseException as error:
            reading.set_exception(error)

    def _next(self) -> None:
        if (chunk := next(self._chunks, None)) is None:
            self._ended = True
        else:
            self._attempt.add(chunk, chunk)

    def _hang_up(self, reading: Future[None]) -> None:
        response = self._attempt.response
        if response and not reading.done() and not response.is_closed:
            with contextlib.suppress(OSError, KeyError, AttributeError):
                connection = response.extensions["network_stream"].get_extra_info("socket")
                socket.socket.shutdown(connection, socket.SHUT_RDWR)  # Wakes the thread.
        reading.add_done_callback(lambda _: self._disconnect())

    def __iter__(self) -> Iterator[bytes]:
        attempt = self._attempt
        while not attempt.verdict:
            yield from attempt.take()
            try:
                self._next()
                if attempt.complete or self._ended:
                    attempt.conclude()
            except FAULTS as error:
                attempt.broke(error)
        yield from self._relay.last_of(attempt)
        with contextlib.suppress(*FAULTS):
            yield from self._chunks  # Read to its end, the connection can be used again.

    def close(self) -> None:
        self._attempt.close()
        self._disconnect()

    def _disconnect(self) -> None:
        if self._attempt.response:
            self._attempt.response.close()


class AsyncReply(httpx2.AsyncByteStream):
    _chunks: AsyncIterator[bytes]

    def __init__(self, relay: Relay, attempt: Attempt) -> None:
        self._relay, self._attempt = relay, attempt

    async def start(self, http: httpx2.AsyncClient) -> bool:
        attempt, usable = self._attempt, False
        try:
            async with asyncio.timeout(attempt.time_left) as limit:
                response = await http.send(attempt.request(), stream=True)
                attempt.answered(response)
                self._chunks = response.aiter_bytes()
                while not (attempt.verdict or attempt.flowing):
                    limit.reschedule(asyncio.get_running_loop().time() + attempt.time_left)
                    await self._next()
            usable = attempt.accepted or not attempt.verdict
        except FAULTS as error:
            attempt.broke(error)
        finally:
            if not usable:
                await self._disconnect()
        return usable

    async def _next(self) -> None:
        if (chunk := await anext(self._chunks, None)) is not None:
            self._attempt.add(chunk, chunk)
        if chunk is None or self._attempt.complete:
            self._attempt.conclude()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        attempt = self._attempt
        while not attempt.verdict:
            for chunk in attempt.take():
                yield chunk
            try:
                await self._next()
            except FAULTS as error:
                attempt.broke(error)
        for chunk in self._relay.last_of(attempt):
            yield chunk
        with contextlib.suppress(*FAULTS):
            async for chunk in self._chunks:
                yield chunk

    async def aclose(self) -> None:
        self._attempt.close()
        await self._disconnect()

    async def _disconnect(self) -> None:
        if self._attempt.response:
            await self._attempt.response.aclose()
