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

UPLOAD_S = 60


def with_bounded_body(app: App) -> App:
    limit: int = settings.MAX_BODY_BYTES

    async def bounded(scope: Message, receive: Receive, send: Send) -> None:
        body, more = bytearray(), scope["method"] not in ("GET", "HEAD")
        try:
            async with asyncio.timeout(UPLOAD_S):
                while more and len(body) <= limit:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        return None
                    body += message.get("body", b"")
                    more = message.get("more_body", False)
        except TimeoutError:
            return await refuse(send, 408, f"The body did not arrive within {UPLOAD_S} seconds.")
        if len(body) > limit:
            return await refuse(send, 413, f"The body is over the limit of {limit // 2**20} MB.")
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

    return bounded


async def refuse(send: Send, status: int, detail: str, headers: Headers = ()) -> None:
    headers = [(b"content-type", b"application/json"), *headers]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": json.dumps({"detail": detail}).encode()})
