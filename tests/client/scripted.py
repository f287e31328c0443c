"""An HTTP server on loopback that answers as a test tells it to, however wrongly."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SSE = {"content-type": "text/event-stream"}
ARGUMENTS = '{"order_id": "A-4417"}'


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    body: dict | None


@dataclass
class Answer:
    """Each part is bytes to send, seconds to pause, or an event to wait for."""

    parts: object = ()
    status: int | None = 200  # None sends the parts as the whole response, head included.
    headers: dict = field(default_factory=lambda: {"content-type": "application/json"})


def as_json(document, status=200, **headers):
    return Answer([json.dumps(document).encode()], status, Answer().headers | headers)


def completion(finish="stop", **message):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", **message}}
    return as_json({"id": "c", "object": "chat.completion", "model": "m", "choices": [choice]})


def call(arguments=ARGUMENTS, name="lookup_order", index=0):
    function = {"name": name, "arguments": arguments}
    return {"index": index, "id": f"call{index}", "type": "function", "function": function}


def chunk(finish=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    event = {"id": "c", "object": "chat.completion.chunk", "model": "m", "choices": [choice]}
    return f"data: {json.dumps(event)}\n\n".encode()


def stream(*parts, finish="stop"):
    return Answer([*parts, *([chunk(finish), b"data: [DONE]\n\n"] if finish else [])], headers=SSE)


class Scripted:
    """`script` is an `Answer`, or a function from a `Seen` to one."""

    def __init__(self, script=None):
        self.script, self.seen = script, []
        self.hung_up = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        owner = self.server.owner
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        owner.seen.append(
            seen := Seen(self.command, self.path, headers, json.loads(body or "null"))
        )
        answer = owner.script(seen) if callable(owner.script) else owner.script
        try:
            if answer.status:
                self.send_response(answer.status)
                for name, value in answer.headers.items():
                    self.send_header(name, value)
                self.end_headers()
            for part in answer.parts:
                if isinstance(part, bytes):
                    self.wfile.write(part)
                elif isinstance(part, threading.Event):
                    part.wait(30)
                else:
                    time.sleep(part)
        except OSError:
            owner.hung_up.set()

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


def sound(seen):
    """A provider that makes the call if it is offered, and else says hello."""
    body = seen.body or {}
    message = {"tool_calls": [call()]} if "tools" in body else {"content": "Hello"}
    return stream(chunk(**message)) if body.get("stream") else completion(**message)


def said(reply):
    """The text and the call arguments of a reply, or of a list of its chunks."""
    if isinstance(reply, list):
        parts = [choice.delta for piece in reply for choice in piece.choices]
    else:
        parts = [reply.choices[0].message]
    text = "".join(part.content or "" for part in parts)
    return text, "".join(c.function.arguments or "" for p in parts for c in p.tool_calls or ())
