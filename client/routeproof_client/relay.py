"""Turns the openai SDK's request into one for each hop, and a hop's reply into the SDK's."""

import contextlib
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

import httpx2
import msgspec

from routeproof_client.chain import Chain, Hop
from routeproof_client.check import Check, Contract
from routeproof_client.client import Routeproof
from routeproof_client.errors import RouteproofError, UnsupportedRequest
from routeproof_client.walk import ROUTE_HEADER, Walk
from routeproof_client.wire import ADAPTERS

FAULTS = (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError)

_PROTOCOLS = {"/chat/completions": "openai-chat", "/responses": "openai-responses"}
# Any other header of the caller's may hold a credential that is meant for one provider.
_FORWARDED = ("user-agent", "traceparent", "tracestate")
_OF_THE_BYTES = (b"content-encoding", b"content-length", b"transfer-encoding", b"set-cookie")
_UNREAD = ("messages", "input")


class Relay:
    walk: Walk

    def __init__(
        self,
        routeproof: Routeproof,
        request: httpx2.Request,
        translate: Callable[[RouteproofError, httpx2.Request], Exception],
    ) -> None:
        protocol = _PROTOCOLS.get(request.url.path)
        if request.method != "POST" or not protocol:
            raise UnsupportedRequest(
                f"A chain serves chat completions and responses, not {request.url.path}."
            )
        self._routeproof, self.request, self._translate = routeproof, request, translate
        self._began = time.monotonic()
        self._streaming = False
        # The conversation can be megabytes, and is passed on without being decoded.
        fields = msgspec.json.decode(request.content, type=dict[str, msgspec.Raw])
        self.body = {f: v if f in _UNREAD else msgspec.json.decode(v) for f, v in fields.items()}
        self.contract = Contract(protocol, self.body)
        self.timeout_s: float | None = request.extensions.get("timeout", {}).get("read")
        self.chain_name = str(self.body.get("model", ""))

    @contextlib.contextmanager
    def attempts(self, chain: Chain) -> Iterator[Iterator["Attempt"]]:
        """They are reported however the block ends, unless a stream is left to do that."""
        self.walk = self._routeproof.walk(
            chain, api=self.contract.protocol, obstacle=self._obstacle, uses=self.contract.uses
        )
        try:
            yield (Attempt(self, hop, self._routeproof.keys.of(hop)) for hop in self.walk.hops)
        finally:
            if not self._streaming:
                self.walk.finish()

    def _obstacle(self, hop: Hop) -> str | None:
        if hop.protocol != self.contract.protocol:
            return "other_protocol"
        return "no_key" if self._routeproof.keys.lacks(hop) else None

    def respond(
        self, attempt: "Attempt", stream: httpx2.SyncByteStream | httpx2.AsyncByteStream
    ) -> httpx2.Response:
        assert attempt.response
        headers = [h for h in attempt.response.headers.raw if h[0].lower() not in _OF_THE_BYTES]
        headers.append((ROUTE_HEADER.encode(), attempt.route.encode()))
        self._streaming = self.contract.stream
        body: Any = {"stream": stream} if self._streaming else {"content": b"".join(attempt.take())}
        response = httpx2.Response(200, headers=headers, request=self.request, **body)
        response.elapsed = timedelta(seconds=time.monotonic() - self._began)
        return response

    def last_of(self, attempt: "Attempt") -> list[bytes]:
        try:
            return attempt.take_last()
        except RouteproofError as error:
            raise self._translate(error, self.request) from None


class Attempt(Check[bytes]):
    def __init__(self, relay: Relay, hop: Hop, key: str | None) -> None:
        timeout_s = min(hop.timeout_ms / 1000, relay.timeout_s or float("inf"))
        super().__init__(relay.walk, relay.contract, hop.route, timeout_s)
        self._relay, self._hop, self.secret = relay, hop, key
        self.response: httpx2.Response | None = None
        # These only end a call that was given up on. The deadline is kept by the wall clock.
        self._limits: dict[str, float | None] = dict.fromkeys(
            ("connect", "read", "write", "pool"), timeout_s + 0.05
        )

    def request(self) -> httpx2.Request:
        hop, asked = self._hop, self._relay.request
        adapter = ADAPTERS[hop.protocol]
        headers = {name: asked.headers[name] for name in _FORWARDED if name in asked.headers}
        headers |= {"content-type": "application/json", "accept-encoding": "gzip"}
        if self.secret and hop.api_key_header:
            headers[hop.api_key_header] = self.secret
        else:
            headers |= adapter.headers(self.secret)
        # The route's own settings win: its pinning is what was measured, and may be a data policy.
        body = {**self._relay.body, **hop.extra_body, "model": hop.model}
        return httpx2.Request(
            "POST",
            adapter.url(hop.base_url, hop.model, self._contract.stream),
            params=hop.query or None,
            headers=headers,
            content=msgspec.json.encode(body),
            extensions={"timeout": self._limits},
        )

    def answered(self, response: httpx2.Response) -> None:
        self.response = response
        self._limits["read"] = self._relay.timeout_s
        self.open(response.status_code, {"content-type": response.headers.get("content-type", "")})

    def broke(self, error: Exception) -> None:
        if isinstance(error, httpx2.TimeoutException | TimeoutError):
            self.time_out()
        elif self.response is None:
            self.fail("unreachable", f"{type(error).__name__}: {error}")
        else:
            reason = "broken_stream" if self._contract.stream else "malformed_response"
            self.fail(reason, f"The connection was lost: {type(error).__name__}.")
