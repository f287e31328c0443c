"""The turns exchanged with one route, with their timing, tokens and record."""

import time
from collections.abc import Mapping

import msgspec

from evaluations.probing import http_json
from evaluations.probing.dialect import Dialect, token_limit
from evaluations.probing.prices import cost, guess_tokens, price_of
from evaluations.probing.target import Target
from evaluations.probing.transcript import Turn
from evaluations.probing.transport import MAX_BYTES, Exchange, ReaderFactory, exchange
from routeproof_client.verdicts import Verdict
from routeproof_client.wire import ADAPTERS, Prompt, Reader, Reply
from routeproof_client.wire.loose import Object

_BYTES_A_STREAMED_TOKEN = 512
_MOST_BYTES = 64 * 2**20
_KEPT_HEADERS = ("content-type", "retry-after", "x-request-id", "request-id", "location")


class Conversation:
    def __init__(self, target: Target, stream: bool, deadline: float) -> None:
        self.turns: list[Turn] = []
        self.input_tokens = self.output_tokens = 0
        self.estimated = False
        self._target, self._stream, self._deadline = target, stream, deadline
        self._dialect = Dialect(target)
        self._request: Object = {}
        self._billed = 0

    @property
    def cost_usd(self) -> float:
        if not self._billed:
            return 0.0
        price = price_of(self._target.route, self._target.provider)
        return cost(price, self.input_tokens, self.output_tokens, self._billed)

    @property
    def latency_ms(self) -> int | None:
        return max((t.latency_ms for t in self.turns if t.latency_ms is not None), default=None)

    def ask(self, prompt: Prompt) -> Reply:
        provider, route = self._target.provider, self._target.route
        if provider.protocol == "http-json":
            return self._look_up(prompt.messages[-1].text)
        adapter = ADAPTERS[provider.protocol]
        self._request = adapter.request(prompt, route.model, route.max_tokens, self._stream)
        return self._send()

    def give(self, reply: Reply, results: list[str]) -> Reply:
        self.turns[-1].results = results
        adapter = ADAPTERS[self._target.provider.protocol]
        self._request = adapter.follow_up(self._request, reply, results)
        return self._send()

    def _send(self) -> Reply:
        provider = self._target.provider
        request = self._dialect.fitted(self._request)
        limit = token_limit(request)
        url = ADAPTERS[provider.protocol].url(
            provider.base_url, self._target.route.model, self._stream
        )

        def reader_for(status: int, headers: Mapping[str, str]) -> Reader:
            return Reader(provider.protocol, status, headers, max_tokens=limit)

        body = msgspec.json.encode(request)
        size = min(max(MAX_BYTES, (limit or 0) * _BYTES_A_STREAMED_TOKEN), _MOST_BYTES)
        done = self._exchange("POST", url, body, reader_for, size)
        if self._dialect.adapt(request, done.status, done.body):
            return self._send()
        if done.status == 200:
            self._dialect.remember()
        reply = done.reader.finish() if done.reader else Reply()
        if self._record("POST", url, body, done, reply):
            self._count(reply, len(body))
        return reply

    def _look_up(self, prompt: str) -> Reply:
        method, url, body = http_json.request(self._target, prompt)
        done = self._exchange(method, url, body, None, MAX_BYTES)
        reply = http_json.reply(self._target.route, done)
        self._record(method, url, body, done, reply)
        return reply

    def _exchange(
        self, method: str, url: str, body: bytes | None, reader: ReaderFactory | None, size: int
    ) -> Exchange:
        if not all(s.strip().isprintable() and s.isascii() for s in self._target.secrets):
            said = "The key holds a line break or another character that a header cannot carry."
            return Exchange(failure=Verdict("auth", said))
        if time.monotonic() >= self._deadline:
            return Exchange(failure=Verdict("timeout", "The deadline passed between turns."))
        return exchange(self._target.request(method, url, body), self._deadline, reader, size)

    def _record(
        self, method: str, url: str, body: bytes | None, done: Exchange, reply: Reply
    ) -> bool:
        """Settles the reply against how the exchange went. True if it may have been billed."""
        accepted = done.status is not None and done.status < 300
        if done.lost and accepted and not (done.reader and done.reader.ended):
            lost = Verdict("broken_stream", "The connection was lost in the middle of the reply.")
            reply.doubt = lost
            if reply.failure and reply.failure.reason == "malformed_response":
                reply.failure = lost
        reply.failure = done.failure or reply.failure

        failure = reply.failure
        timed_out = done.failure is not None and done.failure.reason == "timeout"
        generated = not failure or failure.outcome == "breach" or failure.reason == "truncated"
        waited = done.elapsed_s if timed_out else done.first_output_s or done.elapsed_s
        shown = self._target.shown(method, url, body)
        self.turns.append(
            Turn(
                route=self._target.route.name,
                method=method,
                url=shown.url,
                headers=shown.headers,
                variables=list(self._target.variables.values()),
                body=(body or b"").decode(),
                status=done.status,
                reply_headers={k: done.headers[k] for k in _KEPT_HEADERS if k in done.headers},
                raw_reply=done.body.decode(errors="replace"),
                text=reply.text,
                reasoning=reply.reasoning,
                calls=reply.calls,
                latency_ms=round(waited * 1000) if generated or timed_out else None,
            )
        )
        billed = generated or timed_out or (accepted and bool(reply.streamed or reply.input_tokens))
        self._billed += billed
        return billed

    def _count(self, reply: Reply, request_size: int) -> None:
        written = sum(len(call.name) + len(call.arguments) for call in reply.calls)
        written += len(reply.text) + len(reply.reasoning)
        # Some servers fill in zeros where they did not count.
        self.estimated |= not reply.input_tokens or bool(written and not reply.output_tokens)
        self.input_tokens += reply.input_tokens or guess_tokens(request_size)
        self.output_tokens += reply.output_tokens or guess_tokens(written)
