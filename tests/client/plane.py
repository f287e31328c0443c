"""A scripted control plane, for a fixed order of misbehaving hops and for faults of its own."""

import hashlib
import threading

import msgspec

from routeproof_client.chain import Chain, Hop, encode
from routeproof_client.reports import Batch
from tests.client.scripted import Answer, Scripted, as_json

ORDER = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
PLAIN = {
    "model": "research",
    "messages": [{"role": "user", "content": "What is the status of order A-4417?"}],
}
OPTIONAL = {
    **PLAIN,
    "tools": [{"type": "function", "function": {"name": "lookup_order", "parameters": ORDER}}],
}
FORCED = {**OPTIONAL, "tool_choice": "required"}


def hop(route, url="http://127.0.0.1:9", **fields):
    usual = {
        "provider": route,
        "protocol": "openai-chat",
        "base_url": f"{url}/v1",
        "model": f"{route}-model",
        "timeout_ms": 60_000,
        "quality": 0.5,
        "measured": False,
        "capabilities": ("tools", "streaming"),
    }
    return Hop(route=route, **usual | fields)


def chain_of(*hops, **fields):
    ranked = tuple(msgspec.structs.replace(h, rank=rank) for rank, h in enumerate(hops, 1))
    usual = {"chain": "research", "version": 1, "status": "ok" if hops else "empty"}
    return Chain(hops=ranked, **usual | fields)


class Plane(Scripted):
    def __init__(self):
        super().__init__(self._answer)
        self.chain, self.batches = None, []
        self.fault = lambda seen: None  # An `Answer` from this replaces the right one.
        self._changed = threading.Event()

    def serve(self, *hops, **fields):
        self.chain = chain_of(*hops, **fields)
        self.wake()

    def wake(self):
        waiting, self._changed = self._changed, threading.Event()
        waiting.set()

    @property
    def polls(self):
        return [seen for seen in self.seen if "/current" in seen.path]

    @property
    def requests(self):
        return [request for batch in self.batches for request in batch.requests]

    @property
    def verdicts(self):
        return [[(a.route, a.reason) for a in request.attempts] for request in self.requests]

    def _etag(self):
        return self.chain and f'"{hashlib.sha256(encode(self.chain)).hexdigest()}"'

    def _answer(self, seen):
        changed = self._changed
        if "wait=" in seen.path and seen.headers["if-none-match"] == self._etag():
            changed.wait(15)
        if fault := self.fault(seen):
            return fault
        if seen.method == "POST":
            self.batches.append(msgspec.convert(seen.body, Batch))
            return as_json({}, 202)
        if seen.path == "/healthz":
            return as_json({})
        if not self.chain or f"/{self.chain.chain}/" not in seen.path:
            return as_json({}, 404)
        if seen.headers.get("if-none-match") == self._etag():
            return Answer(status=304)
        return Answer([encode(self.chain)], headers={"etag": self._etag()})
