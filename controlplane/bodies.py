"""Reads each request's body before Django does, so that a slow or huge one ties up no thread."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from django.conf import settings

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Any, Any, Any], Awaitable[None]]
Headers = Sequence[tuple[bytes, bytes]]

RETRY = [(b"retry-after", b"5")]

UPLOAD_S = 60
# What one process may have in hand, uploading or waiting for a thread.
MAX_REQUESTS = 2_000
MAX_HELD_BYTES = 128 * 2**20
SMALL_BODY = 16_384  # Such as an operator's block, which gets in however many uploads there are.


def with_bounded_body(app: App) -> App:
    limit: int = settings.MAX_BODY_BYTES

    requests = held = 0

    async def counted(scope: Message, receive: Receive, send: Send) -> None:
        nonlocal requests, held
        body = bytearray()
        requests += 1
        try:
            await bounded(scope, receive, send, body)
        finally:
            requests, held = requests - 1, held - len(body)

    async def bounded(scope: Message, receive: Receive, send: Send, body: bytearray) -> None:
        nonlocal held
        more, busy = scope["method"] not in ("GET", "HEAD"), requests > MAX_REQUESTS
        try:
            async with asyncio.timeout(UPLOAD_S):
                while more and len(body) <= limit and not busy:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        return None
                    body += (part := message.get("body", b""))
                    held += len(part)
                    busy = held > MAX_HELD_BYTES and len(body) > SMALL_BODY
                    more = message.get("more_body", False)
        except TimeoutError:
            return await refuse(send, 408, f"The body did not arrive within {UPLOAD_S} seconds.")
        if len(body) > limit:
            return await refuse(send, 413, f"The body is over the limit of {limit // 2**20} MB.")
        if busy:
            return await refuse(send, 429, "Too many requests are in hand. Try again.", RETRY)
        if not scope["query_string"].isascii():
            return await refuse(send, 400, "The query must be percent-encoded.")

        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        # Without a length, Django would take a chunked body for an empty one. A header with an
        # underscore could pass for one that a proxy sets.
        framing = (b"content-length", b"transfer-encoding")
        headers = [h for h in scope["headers"] if h[0] not in framing and b"_" not in h[0]]
        headers.append((b"content-length", b"%d" % len(body)))
        return await app({**scope, "headers": headers}, replay, send)

    return counted


async def refuse(send: Send, status: int, detail: str, headers: Headers = ()) -> None:
    # With a body left unread the connection cannot be used again, and the client must know.
    await send_json(send, status, {"detail": detail}, [*headers, (b"connection", b"close")])


async def send_json(send: Send, status: int, body: object, headers: Headers = ()) -> None:
    await send_body(send, status, b"application/json", json.dumps(body).encode(), headers)


async def send_body(send: Send, status: int, kind: bytes, body: bytes, headers: Headers) -> None:
    headers = [(b"content-type", kind), *headers]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
