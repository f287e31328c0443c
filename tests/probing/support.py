"""Targets, the sample case, and a loopback server that plays any bytes."""

import json
import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from evaluations.probing.run import Target
from evaluations.suites.specs import CaseSpec
from routes.specs import ProviderSpec, RouteSpec

PROTOCOLS = ["openai-chat", "openai-responses", "anthropic", "gemini"]

# Replies written from public bug reports, each with its source. The verdicts are model-labelled.
REPLIES = [
    json.loads(line)
    for line in Path(__file__).with_name("replies.jsonl").read_text("utf-8").splitlines()
]
TOOLS = {
    "lookup_order": {
        "type": "object",
        "properties": {"order_id": {"type": "string"}, "include_items": {"type": "boolean"}},
        "required": ["order_id"],
        "additionalProperties": False,
    },
    "list_warehouses": {"type": "object", "properties": {}, "additionalProperties": False},
}
ORDER = {
    "name": "order-status",
    "prompt": "What is the status of order A-4417?",
    "tools": [{"name": name, "parameters": schema} for name, schema in TOOLS.items()],
    "calls": [
        {"tool": "lookup_order", "arguments": {"order_id": "A-4417"}, "result": {"is": "shipped"}}
    ],
}


def order_case(**changes):
    return CaseSpec.parse(ORDER | changes)


def target(server, protocol="openai-chat", *, key=None, timeout_ms=30_000, provider=None, **route):
    provider = {"name": "p", "protocol": protocol, "base_url": server.base_url(protocol)} | (
        provider or {}
    )
    route = {"name": "r", "provider": "p", "model": "m", "price": {"input": 1, "output": 2}} | route
    return Target(ProviderSpec.parse(provider), RouteSpec.parse(route), key, {}, timeout_ms)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        stage = self.server
        script = stage.scripts[min(len(stage.seen), len(stage.scripts) - 1)]
        stage.seen.append(self.body)
        with suppress(OSError):
            script(self)

    do_GET = do_POST

    def begin(self, status=200, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *args):
        pass


class Stage(socketserver.ThreadingTCPServer):
    """Answers each request with the next script, and repeats the last."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.play()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def play(self, *scripts):
        self.scripts, self.seen = scripts, []

    def base_url(self, protocol=None):
        return f"http://127.0.0.1:{self.server_address[1]}"

    def handle_error(self, request, client_address):
        pass

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


def sends(body, status=200, headers=None):
    text = body if isinstance(body, str | bytes) else json.dumps(body)
    data = text if isinstance(text, bytes) else text.encode()

    def script(handler):
        handler.begin(status, {**(headers or {}), "content-length": str(len(data))})
        handler.wfile.write(data)

    return script


def chat(content=None, calls=(), finish="stop", **extra):
    """A Chat Completions body. Each call is a name and its arguments."""
    message = {"role": "assistant", "content": content, **extra}
    if calls:
        message["tool_calls"] = [
            {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": arguments}}
            for n, (name, arguments) in enumerate(calls)
        ]
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish}]}


def sse(*events):
    return "".join(f"data: {e if isinstance(e, str) else json.dumps(e)}\n\n" for e in events)


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}
