"""Reads an HTTP response, as its bytes arrive, into a `Reply`."""

from codecs import BOM_UTF8
from collections.abc import Mapping
from typing import Any

from routeproof_client.verdicts import Verdict
from routeproof_client.wire.adapter import Adapter
from routeproof_client.wire.anthropic import Anthropic
from routeproof_client.wire.chat import Chat
from routeproof_client.wire.errors import classify, error_in, retry_after
from routeproof_client.wire.gemini import Gemini
from routeproof_client.wire.loose import NOT_JSON, Object, excerpt, obj, parse
from routeproof_client.wire.reply import Reply
from routeproof_client.wire.responses import Responses
from routeproof_client.wire.sse import DONE, EventSplitter

ADAPTERS: dict[str, Adapter] = {
    "openai-chat": Chat(),
    "openai-responses": Responses(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
}
_TOO_DEEP = Verdict("malformed_response", "The reply is nested too deeply.")


class Reader:
    """Feed it the body, then finish it. No bytes make it raise; the caller caps their number.

    The body itself says whether it is a stream, since servers ignore `stream` and mislabel types.
    `max_tokens` is the limit that was sent: a turn that reached it is never held against the model.
    """

    def __init__(
        self,
        protocol: str,
        status: int = 200,
        headers: Mapping[str, str] | None = None,
        *,
        max_tokens: int | None = None,
    ) -> None:
        self._turn = ADAPTERS[protocol].assembler()
        self._status, self._headers, self._max_tokens = status, headers or {}, max_tokens
        self._body = bytearray()
        self._plain = not 200 <= status < 300
        self._splitter: EventSplitter | None = None
        self._events = 0
        self._error: Object | None = None

    @property
    def text_started(self) -> bool:
        """A stream has shown text other than white space."""
        return self._turn.text_started

    @property
    def call_started(self) -> bool:
        return self._turn.call_started

    @property
    def output_started(self) -> bool:
        """Text, a call or reasoning. Keep-alives and empty deltas are not output."""
        return self.text_started or self.call_started or self._turn.reasoning_started

    @property
    def ended(self) -> bool:
        """A stream has sent its last event or an error, so further bytes change nothing."""
        return self._turn.ended

    def feed(self, chunk: bytes) -> None:
        if self._splitter is None:
            self._body += chunk
            if self._plain or BOM_UTF8.startswith(self._body):
                return
            self._body = self._body.removeprefix(BOM_UTF8).lstrip()
            self._plain = self._body.startswith((b"{", b"["))
            if self._plain or not self._body:
                return
            self._splitter, chunk = EventSplitter(), bytes(self._body)
        elif len(self._body) < 1000:
            self._body += chunk  # Enough to quote, should it prove not to be a stream.
        for event in self._splitter.feed(chunk):
            self.feed_event(event)

    def feed_event(self, event: Any) -> None:
        """For a caller that holds a stream's events already decoded."""
        turn = self._turn
        if turn.ended:
            return
        turn.reply.streamed = True
        self._events += 1
        if event is DONE:
            turn.ended = True
        elif event is NOT_JSON:
            turn.reply.doubt = Verdict("malformed_response", "An event in the stream is not JSON.")
        elif error := error_in(event):
            self._error, turn.ended = error, True
        else:
            try:
                turn.event(obj(event))
            except RecursionError:
                turn.reply.failure = _TOO_DEEP

    def finish(self) -> Reply:
        """Call it once, when the body has ended or the connection was lost."""
        reply = self._turn.reply
        try:
            self._conclude(reply)
        except RecursionError:
            reply.failure = _TOO_DEEP
        if reply.failure:
            reply.retry_after_s = retry_after(self._headers, self._error)
        elif self._max_tokens and (reply.output_tokens or 0) >= self._max_tokens:
            reply.doubt = Verdict("truncated", f"The turn used all {self._max_tokens} tokens.")
        # Some chat templates write the opening tag themselves.
        if reply.text.lstrip().startswith("<think>") or "\n</think>\n" in reply.text:
            thought, _, reply.text = reply.text.partition("</think>")
            reply.reasoning += thought
        return reply

    def _conclude(self, reply: Reply) -> None:
        turn = self._turn
        for event in self._splitter.close() if self._splitter else ():
            self.feed_event(event)
        if not self._events:
            self._read_whole_body()
        turn.assemble()
        if self._error is not None:
            reply.failure = classify(self._status, self._error)
        elif not turn.finished and not reply.failure:
            self._unfinished(reply)

    def _read_whole_body(self) -> None:
        document = parse(self._body)
        self._error = error_in(document)
        if 200 <= self._status < 300:
            self._turn.body(obj(document))
        elif self._error is None:
            self._error = obj(document) or {"message": self._start()}

    def _unfinished(self, reply: Reply) -> None:
        labelled = any("event-stream" in value for value in self._headers.values())
        if not self._events and not labelled:
            said = self._start() or "an empty body"
            reply.failure = Verdict("malformed_response", f"Not a model's reply: {said}")
            return
        cut = Verdict("broken_stream", "The stream ended before the turn had finished.")
        # A proxy may close a cut stream with an end marker, so the marker proves no fault.
        if self._turn.ended and (reply.calls or reply.text):
            reply.doubt = cut
        else:
            reply.failure = cut

    def _start(self) -> str:
        return excerpt(self._body[:1000].decode(errors="replace"))


def read_reply(
    protocol: str,
    body: bytes,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    *,
    max_tokens: int | None = None,
) -> Reply:
    """The same for a body that is all at hand."""
    reader = Reader(protocol, status, headers, max_tokens=max_tokens)
    reader.feed(body)
    return reader.finish()
