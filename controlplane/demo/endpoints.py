"""The simulated providers' HTTP endpoints."""

import asyncio
import re
from collections import Counter, defaultdict, deque

import msgspec
from aiohttp import web

from controlplane.demo import speaking
from controlplane.demo.agent import HOLLOW, Agent, Speech, Task, answer, speak
from controlplane.demo.behaviour import Behaviour, Dice
from controlplane.demo.hearing import Heard, hear
from evaluations.suites.capabilities import CheckSpec
from routeproof_client.verdicts import OUTCOME_OF, SCORED
from routeproof_client.wire.loose import Object, obj, parse, string

_PROTOCOLS = {
    "/v1/chat/completions": "openai-chat",
    "/v1/responses": "openai-responses",
    "/v1/messages": "anthropic",
}
_GEMINI = re.compile(r"/v1beta/models/(.+):(generateContent|streamGenerateContent)")
_JSON, _EVENTS = "application/json", "text/event-stream"


class Received(msgspec.Struct, frozen=True):
    path: str  # With its query.
    headers: dict[str, str]
    body: Object


class Endpoints:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.dice: dict[str, Dice] = {}
        self.requests: Counter[str] = Counter()
        self.probes: Counter[str] = Counter()
        self.received: dict[str, deque[Received]] = defaultdict(lambda: deque(maxlen=50))
        self._usual = Dice(Behaviour())

    async def __call__(self, request: web.BaseRequest) -> web.StreamResponse:
        path, data = request.path, await request.content.read()
        body = obj(parse(data))
        if protocol := _PROTOCOLS.get(path):
            model, stream = string(body.get("model")), bool(body.get("stream"))
            return await self._turn(request, protocol, model, stream, body, len(data))
        if found := _GEMINI.fullmatch(path):
            stream = found[2] == "streamGenerateContent"
            return await self._turn(request, "gemini", found[1], stream, body, len(data))
        section, _, model = path[1:].partition("/")
        if section == "search":
            return await self._search(request, model, body)
        if section == "_behaviour" and request.method == "POST":
            try:
                self.dice[model] = Dice(msgspec.json.decode(data, type=Behaviour))
            except msgspec.DecodeError as error:
                return _json({"error": str(error)}, 400)
            return _json(self.dice[model].behaviour)
        if section == "_requests":
            return _json({"requests": self.requests[model], "probes": self.probes[model]})
        if path == "/v1/models":
            return _json({"object": "list", "data": [{"id": name} for name in self.dice]})
        if path == "/v1beta/models":
            return _json({"models": [{"name": f"models/{name}"} for name in self.dice]})
        return _json({"error": {"message": "The simulator has nothing at this path."}}, 404)

    def _admit(
        self, request: web.BaseRequest, model: str, body: Object, task: Task, stream: bool
    ) -> tuple[Dice, str | None]:
        """Counts the request, and picks its fault. A probe's fate is settled on its first turn."""
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.requests[model] += 1
        self.probes[model] += not task.done
        self.received[model].append(Received(request.raw_path, headers, body))
        dice = self.dice.get(model, self._usual)
        key = dice.behaviour.key
        if key and not any(key in text for text in (*headers.values(), *request.query.values())):
            return dice, "auth"
        if task.done:
            return dice, task.carried
        name = task.case.name if task.case else None
        return dice, dice.fault(name, stream, isinstance(task.case, CheckSpec))

    async def _turn(
        self,
        request: web.BaseRequest,
        protocol: str,
        model: str,
        stream: bool,
        body: Object,
        size: int,
    ) -> web.StreamResponse:
        heard = hear(protocol, body)
        task = self.agent.task(heard)
        dice, fault = self._admit(request, model, body, task, stream)
        behaviour = dice.behaviour
        if refusal := _refusal(behaviour, heard, body, stream):
            status, error = speaking.error(protocol, "bad_request", refusal)
            return _json(error, status)
        if (failed := await _outage(request, protocol, dice, fault)) is not None:
            return failed

        own_fault = fault if fault and OUTCOME_OF[fault] in SCORED else None
        parallel = behaviour.parallel and "parallel_tools" not in behaviour.lacks
        cut = fault if fault in ("truncated", "content_filter") else None
        speech = Speech() if cut else speak(heard, task, own_fault, parallel)
        written = len(speech.text) + sum(len(c.name) + len(c.arguments) for c in speech.calls)
        tokens = (size // 4, written // 4 + 1) if behaviour.usage else None
        turn = speaking.Turn(model, speech.text, speech.calls, cut, tokens)
        if stream:
            data = b"".join(speaking.frames(protocol, turn))
        else:
            data = speaking.whole_body(protocol, turn)
        if fault == "broken_stream":
            return await _broken(request, data[: len(data) // 3], _EVENTS if stream else _JSON)
        return web.Response(body=data, content_type=_EVENTS if stream else _JSON)

    async def _search(
        self, request: web.BaseRequest, model: str, body: Object
    ) -> web.StreamResponse:
        asked = {**request.query, **body}
        heard = Heard()
        heard.say("user", string(asked.get("query") or asked.get("q")))
        task = self.agent.task(heard)
        dice, fault = self._admit(request, model, body, task, False)
        if (failed := await _outage(request, "http-json", dice, fault)) is not None:
            return failed
        if fault == "broken_stream":
            return await _broken(request, b'{"results": [', _JSON)
        snippet = HOLLOW if fault else answer(heard, task.case)
        results = [{"title": "A simulated result", "snippet": snippet}]
        return _json({"results": [] if fault == "empty_reply" else results})


def _refusal(behaviour: Behaviour, heard: Heard, body: Object, stream: bool) -> str | None:
    for field in behaviour.refuses:
        if field in body:
            return f"Unknown field `{field}`."
    used = {
        "tools": (heard.tools, "tools"),
        "structured_output": (heard.schema, "structured output"),
        "streaming": (stream, "streaming"),
        "vision": (heard.has_image, "images"),
    }
    for capability in behaviour.lacks:
        is_used, name = used.get(capability, (False, ""))
        if is_used:
            return f"This model does not support {name}."
    return None


async def _outage(
    request: web.BaseRequest, protocol: str, dice: Dice, fault: str | None
) -> web.StreamResponse | None:
    """Waits out the latency, then fails in any way that involves no model."""
    if delay := dice.delay_s():
        await asyncio.sleep(delay)
    if fault == "timeout":
        await asyncio.Event().wait()  # Until the caller hangs up.
    if fault == "unreachable" and request.transport:
        request.transport.close()
        return web.Response()
    if fault == "malformed_response":
        return web.Response(text="<html>Simulated maintenance.</html>", content_type="text/html")
    if fault is None or fault not in speaking.ERROR_FAULTS:
        return None
    status, error = speaking.error(protocol, fault)
    response = _json(error, status)
    if status == 429 and dice.behaviour.retry_after_s is not None:
        response.headers["Retry-After"] = f"{dice.behaviour.retry_after_s:g}"
    return response


async def _broken(request: web.BaseRequest, start: bytes, kind: str) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": kind})
    await response.prepare(request)
    await response.write(start)
    if request.transport:
        request.transport.close()
    return response


def _json(document: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(document), status=status, content_type=_JSON)
