"""Watches one attempt: what of its reply may go to the caller yet, and the verdict on it."""

import time
from typing import Any, Generic, TypeVar

from routeproof_client.judge import NO_CALL_OWED, judge
from routeproof_client.needs import Needs
from routeproof_client.verdicts import Verdict
from routeproof_client.walk import Walk
from routeproof_client.wire import ADAPTERS, Reader
from routeproof_client.wire.errors import error_in
from routeproof_client.wire.loose import count, parse

MAX_REPLY_BYTES = 64 * 2**20
STALL_S = 60.0
_LIKE_A_CUT = ("invalid_json", "empty_reply")
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")

Piece = TypeVar("Piece")


class Contract:
    """What a request's body asks of the reply."""

    def __init__(self, protocol: str, body: dict[str, Any], *, mends_cuts: bool = False) -> None:
        """`mends_cuts` is for a gateway that gives a cut stream an ending which looks real."""
        self.protocol, self.mends_cuts = protocol, mends_cuts
        self.stream = bool(body.get("stream"))
        self.tools = ADAPTERS[protocol].offered(body)
        self.max_tokens = next((n for f in _TOKEN_LIMITS if (n := count(body.get(f)))), None)
        self._forced = ADAPTERS[protocol].forces_call(body)
        self._forbidden = body.get("tool_choice") in ("none", {"type": "none"})
        self.uses = ["tools"] if body.get("tools") or body.get("functions") else []
        self.uses += ["streaming"] if self.stream else []

    def owes_call(self, needs: Needs) -> bool:
        """No route can be blamed for a call that the request left it no way to make."""
        return bool(self.tools) and not self._forbidden and (self._forced or needs.expect_call)


class Check(Generic[Piece]):
    """It does no I/O, so the sync and async clients and the LiteLLM plugin all share it."""

    def __init__(self, walk: Walk, contract: Contract, route: str, timeout_s: float) -> None:
        self._walk, self._contract, self.route, self.timeout_s = walk, contract, route, timeout_s
        self._owed = contract.owes_call(walk.needs)
        self._began = self._heard_at = time.monotonic()
        self._first_output_at: float | None = None
        self._held: list[Piece] = []
        self._start: list[Any] = []
        self._size = 0
        self._is_prose: bool | None = None
        self.secret: str | None = None  # Providers quote a bad key in their errors.
        self.verdict: Verdict | None = None
        self.accepted = False
        self.open(200, {})

    def open(self, status: int, headers: dict[str, str]) -> None:
        self._succeeded = 200 <= status < 300
        self._reader = Reader(
            self._contract.protocol, status, headers, max_tokens=self._contract.max_tokens
        )

    @property
    def time_left(self) -> float:
        """The timeout runs to the first output. After it, a held stream must only keep moving."""
        if self._first_output_at is None:
            return self._began + self.timeout_s - time.monotonic()
        return self._heard_at + max(self.timeout_s, STALL_S) - time.monotonic()

    def add(self, piece: Piece, content: Any) -> None:
        """`content` is the piece's bytes, or the stream event that it stands for."""
        self._held.append(piece)
        self._size += len(content) if isinstance(content, bytes) else 200
        if self.verdict or self._size > MAX_REPLY_BYTES:
            return
        if self._is_prose is None:
            self._start.append(content)
        _feed(self._reader, content)
        if not isinstance(content, bytes) or not _is_keep_alive(content):
            self._heard_at = time.monotonic()
        if self._contract.stream and self._reader.output_started:
            self._first_output_at = self._first_output_at or self._heard_at
        if self._is_prose is None and self._reader.text_started:
            self._is_prose = self._starts_as_prose()

    @property
    def complete(self) -> bool:
        """More of the reply would not change the verdict."""
        return self._size > MAX_REPLY_BYTES or (self._contract.stream and self._reader.ended)

    @property
    def flowing(self) -> bool:
        """Whether what has come so far may go to the caller before there is a verdict."""
        if self._first_output_at is None or self._owed or self._reader.call_started:
            return False
        return not self._contract.tools or bool(self._is_prose)

    def take(self) -> list[Piece]:
        """The pieces that may go to the caller now."""
        if not (self.accepted if self.verdict else self.flowing):
            return []
        pieces, self._held = self._held, []
        return pieces

    def take_last(self) -> list[Piece]:
        """The rest of a judged stream. A part has gone out, so no other hop can take over."""
        self._walk.finish()
        if not self.accepted:
            raise self._walk.failure("The reply failed after a part of it was passed on")
        return self.take()

    def conclude(self) -> None:
        """Judges the reply, once it has ended."""
        if self.verdict:
            return
        if self._size > MAX_REPLY_BYTES:
            self.fail("malformed_response", f"The reply is over {MAX_REPLY_BYTES >> 20} MB.")
            return
        reply = self._reader.finish()
        verdict = judge(reply, self._contract.tools, owed=self._owed)
        if self._contract.mends_cuts and reply.streamed and verdict.reason in _LIKE_A_CUT:
            verdict = Verdict("broken_stream", f"It may have been cut. {verdict.detail}")
        # A text that stops at the caller's token limit, or a refusal, is still the answer.
        stopped = verdict.reason in ("truncated", "content_filter") and self._succeeded
        stopped = stopped and not (self._owed or reply.calls or self._is_error())
        accepted = stopped or verdict.outcome in ("pass", "unjudged")
        if accepted and reply.streamed != self._contract.stream:
            self.fail("malformed_response", "The reply ignored the request's `stream`.")
        else:
            self._record(verdict, accepted)

    def fail(self, reason: str, detail: str) -> None:
        self._record(Verdict(reason, detail), accepted=False)

    def time_out(self) -> None:
        if self._first_output_at is None:
            self.fail("timeout", f"No answer within {self.timeout_s * 1000:.0f} ms.")
        else:
            self.fail("broken_stream", "The stream stalled.")

    def close(self) -> None:
        """A stream that the caller stops reading shows the route's latency, and nothing else."""
        self._record(NO_CALL_OWED, accepted=False)
        self._walk.finish()

    def _record(self, verdict: Verdict, accepted: bool) -> None:
        if self.verdict:
            return
        if self.secret:
            verdict = Verdict(verdict.reason, verdict.detail.replace(self.secret, "[key]"))
        self.verdict, self.accepted = verdict, accepted
        latency_s = (self._first_output_at or time.monotonic()) - self._began
        self._walk.record(self.route, verdict, latency_s * 1000)

    def _is_error(self) -> bool:
        whole = b"".join(content for content in self._start if isinstance(content, bytes))
        return error_in(parse(whole)) is not None

    def _starts_as_prose(self) -> bool:
        """A call that leaks into the text starts as markup or JSON, so such a text is held."""
        if not self._contract.tools or self._owed:
            return True
        so_far = Reader(self._contract.protocol)
        for content in self._start:
            for part in content.splitlines(True) if isinstance(content, bytes) else [content]:
                if not so_far.text_started:
                    _feed(so_far, part)
        return not so_far.finish().text.lstrip().startswith(("<", "[", "{"))


def _feed(reader: Reader, content: Any) -> None:
    if isinstance(content, bytes):
        reader.feed(content)
    else:
        reader.feed_event(content)


def _is_keep_alive(content: bytes) -> bool:
    return b"data:" not in content and content.lstrip()[:1] in (b"", b":")
