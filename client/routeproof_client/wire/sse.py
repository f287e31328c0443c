"""Server-sent events as model servers really write them."""

from typing import Any

from routeproof_client.wire.loose import NOT_JSON, parse

DONE: Any = object()


class EventSplitter:
    """Turns bytes, split anywhere, into each event's JSON, `DONE`, or `NOT_JSON` for a lost one."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._after_cr = False
        self._data: list[bytes] = []
        self._bare: list[bytes] = []
        self._is_error = False

    def feed(self, chunk: bytes) -> list[Any]:
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        lines = chunk.splitlines()
        rest = lines.pop() if lines and not chunk.endswith((b"\n", b"\r")) else b""
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += rest
        events: list[Any] = []
        for line in lines:
            self._read(line, events)
        return events

    def close(self) -> list[Any]:
        """What is left. A frame that the end cut in two is dropped."""
        events = self.feed(b"\n\n\n")
        events.append(parse(b"\n".join(self._bare)))  # Gemini writes an error with no `data:`.
        return [event for event in events if event is not NOT_JSON]

    def _read(self, line: bytes, events: list[Any]) -> None:
        if line.startswith(b"data:"):
            data = line[5:].strip()
            if data == b"[DONE]":
                self._end_frame(events)
                events.append(DONE)
            elif self._data or (event := parse(data)) is NOT_JSON:
                if self._data or data.startswith(b"{") or self._is_error:
                    self._data.append(data)
            else:
                events.append(self._wrapped(event))
        elif not line:
            self._end_frame(events)
        elif line.startswith(b"event:"):
            self._is_error = line[6:].strip() == b"error"
        elif line.startswith(b"error:"):
            events.append({"error": _error(line[6:])})
        elif not line.startswith((b":", b"id:", b"retry:")):
            self._bare.append(line)

    def _end_frame(self, events: list[Any]) -> None:
        if self._data:
            data = b"\n".join(self._data)
            events.append(self._wrapped(_error(data)) if self._is_error else parse(data))
            self._data = []
        self._is_error = False

    def _wrapped(self, event: Any) -> Any:
        if self._is_error and not (isinstance(event, dict) and "error" in event):
            return {"error": event}
        return event


def _error(data: bytes) -> Any:
    return data.decode(errors="replace") if (error := parse(data)) is NOT_JSON else error
