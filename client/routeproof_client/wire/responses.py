"""OpenAI Responses."""

from collections.abc import Sequence
from typing import Any

from routeproof_client.verdicts import Verdict
from routeproof_client.wire.adapter import Adapter, Assembler, Message, Prompt, stop_reasons
from routeproof_client.wire.errors import classify
from routeproof_client.wire.loose import Object, count, obj, objects, string
from routeproof_client.wire.reply import Call, made_up_id

_CUTS = stop_reasons(truncated="max_output_tokens max_tokens", content_filter="content_filter")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesAssembler(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self._output: list[Object] = []
        self._done: list[Object] = []
        self._open: dict[int | None, tuple[Object, list[str]]] = {}
        self._text: list[str] = []

    def body(self, body: Object) -> None:
        usage = obj(body.get("usage"))
        self.reply.input_tokens = count(usage.get("input_tokens"))
        self.reply.output_tokens = count(usage.get("output_tokens"))
        self._output = objects(body.get("output"))
        status = body.get("status")
        if status in ("failed", "cancelled") or body.get("error"):
            self.reply.failure = classify(200, obj(body.get("error")))
        elif status == "incomplete":
            why = string(obj(body.get("incomplete_details")).get("reason")) or "incomplete"
            self.stop(why, {why.lower(): "truncated", **_CUTS})
        elif status in ("completed", None):
            self.finished = self.ended or isinstance(body.get("output"), list)

    def event(self, event: Object) -> None:
        kind, index = event.get("type"), count(event.get("output_index"))
        if kind == "response.output_text.delta":
            self._text.append(delta := string(event.get("delta")))
            self.text_started = self.text_started or bool(delta.strip())
        elif kind == "response.function_call_arguments.delta" and index in self._open:
            self._open[index][1].append(string(event.get("delta")))
        elif kind == "response.function_call_arguments.done" and index in self._open:
            self._open[index][1][:] = [string(event.get("arguments"))]
        elif kind == "response.output_item.added":
            if (item := obj(event.get("item"))).get("type") == "function_call":
                self._open[index] = (item, [])
            self.call_started |= string(item.get("type")).endswith("_call")
        elif kind == "response.output_item.done":
            self._done.append(item := obj(event.get("item")))
            if item.get("type") == "function_call":
                self._open.pop(index, None)
                self.call_started = True
        elif kind in _LAST_EVENTS:
            self.ended = True
            self.body({**obj(event.get("response")), "status": kind.removeprefix("response.")})
        elif string(kind).startswith("response.reasoning"):
            self.reasoning_started = True

    def _items(self) -> list[Object]:
        """The closing snapshot may list less than was streamed, and the other way round."""
        if len(self._output) > len(self._done):
            return self._output
        done = [item.get("call_id") for item in self._done]
        return self._done + [
            {**item, "arguments": "".join(pieces) or item.get("arguments"), "status": "completed"}
            for item, pieces in self._open.values()
            if item.get("call_id") not in done
        ]

    def assemble(self) -> None:
        reply = self.reply
        texts, thoughts = [], []
        for item in self._items():
            parts = objects(item.get("content"))
            if item.get("type") == "function_call":
                call_id = string(item.get("call_id")) or made_up_id(len(reply.calls))
                call = Call.of(call_id, string(item.get("name")), item.get("arguments"))
                reply.calls.append(call)
                item = {**item, "call_id": call.id, "arguments": call.arguments}
            elif item.get("type") == "reasoning":
                thoughts += [string(p.get("text")) for p in parts + objects(item.get("summary"))]
            elif item.get("type") == "message":
                texts.append(
                    string(item.get("content")) or "".join(string(p.get("text")) for p in parts)
                )
                if any(part.get("type") == "refusal" for part in parts):
                    reply.failure = Verdict("content_filter", "The model refused the request.")
            else:
                reply.other_output = True
            if item.get("status") == "incomplete":
                reply.doubt = Verdict("truncated", "An item of the output is incomplete.")
            reply.echo.append(item)
        reply.text = "\n".join(texts) or "".join(self._text)
        reply.reasoning = "\n".join(thoughts)


class Responses(Adapter):
    assembler = ResponsesAssembler
    history = "input"

    def url(self, base_url: str, model: str, stream: bool) -> str:
        return f"{base_url}/responses"

    def request(self, prompt: Prompt, model: str, max_tokens: int, stream: bool) -> Object:
        request: Object = {
            "model": model,
            "input": self.turns(prompt.messages),
            "max_output_tokens": max_tokens,
            "store": False,  # An operator's cases are not for the provider to keep.
        }
        if prompt.system:
            request["instructions"] = prompt.system
        if prompt.tools:
            request["tools"] = [
                {"type": "function", **tool.declared("parameters"), "strict": False}
                for tool in prompt.tools
            ]
        if prompt.schema:
            schema = {"name": "answer", "strict": True, "schema": prompt.schema}
            request["text"] = {"format": {"type": "json_schema", **schema}}
        if stream:
            request["stream"] = True
        return request

    def turns(self, messages: Sequence[Message]) -> list[Object]:
        items: list[Object] = []
        for message in messages:
            if message.answers:
                answer = {"call_id": message.answers.id, "output": message.text}
                items.append({"type": "function_call_output", **answer})
            elif message.text or message.png:
                content: Any = message.text
                if message.png:
                    image = {"type": "input_image", "image_url": message.png_url, "detail": "auto"}
                    content = [{"type": "input_text", "text": message.text}, image]
                items.append({"type": "message", "role": message.role, "content": content})
            items += [
                {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments}
                for c in message.calls
            ]
        return items

    def offered(self, request: Object) -> dict[str, Any]:
        tools = objects(request.get("tools"))
        tools += [inner for tool in tools for inner in objects(tool.get("tools"))]  # Namespaces.
        return {string(t.get("name") or t.get("type")): t.get("parameters") for t in tools}

    def forces_call(self, request: Object) -> bool:
        choice = request.get("tool_choice")
        if obj(choice).get("type") == "allowed_tools":
            choice = obj(choice).get("mode")
        return choice == "required" or obj(choice).get("type") in ("function", "custom")
