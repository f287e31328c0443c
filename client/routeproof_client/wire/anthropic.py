"""Anthropic Messages."""

from collections.abc import Sequence
from typing import Any

from routeproof_client.verdicts import Verdict
from routeproof_client.wire.adapter import Adapter, Assembler, Message, Prompt, stop_reasons
from routeproof_client.wire.loose import Object, count, obj, objects, string
from routeproof_client.wire.reply import Call, made_up_id

_STOPS = stop_reasons(
    ok="end_turn tool_use stop_sequence",
    truncated="max_tokens model_context_window_exceeded pause_turn",
    content_filter="refusal",
    schema_violation="schema_enforcement_failed",
)
_DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class AnthropicAssembler(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[tuple[Object, dict[str, list[str]]]] = []
        self._at: dict[int | None, dict[str, list[str]]] = {}

    def body(self, body: Object) -> None:
        self._blocks = [(block, {}) for block in objects(body.get("content"))]
        self.finished = self.ended = isinstance(body.get("content"), list)
        self._close(body, body)

    def event(self, event: Object) -> None:
        kind, index = event.get("type"), count(event.get("index"))
        if kind == "content_block_delta":
            delta = obj(event.get("delta"))
            if index not in self._at:
                self._start(index, {"type": "thinking" if "thinking" in delta else "text"})
            for field in _DELTA_FIELDS:
                if piece := string(delta.get(field)):
                    self._at[index].setdefault(field, []).append(piece)
            self.text_started = self.text_started or bool(string(delta.get("text")).strip())
            self.reasoning_started |= "thinking" in delta
        elif kind == "content_block_start":
            self._start(index, obj(event.get("content_block")))
        elif kind == "message_start":
            self._close({}, obj(event.get("message")))
        elif kind == "message_delta":
            self._close(obj(event.get("delta")), event)
        elif kind == "message_stop":
            self.ended = True

    def _start(self, index: int | None, block: Object) -> None:
        self._at[index] = {}
        self._blocks.append((block, self._at[index]))
        self.call_started |= string(block.get("type")).endswith("tool_use")
        self.text_started |= bool(string(block.get("text")).strip())

    def _close(self, stop: Object, counted: Object) -> None:
        if why := string(stop.get("stop_reason")):
            self.stop(why, _STOPS)
        usage = obj(counted.get("usage"))
        if sent := sum(count(usage.get(field)) or 0 for field in _INPUT_COUNTS):
            self.reply.input_tokens = sent
        self.reply.output_tokens = count(usage.get("output_tokens")) or self.reply.output_tokens

    def assemble(self) -> None:
        reply = self.reply
        content = []
        for start, pieces in self._blocks:
            block = start | {f: string(start.get(f)) + "".join(p) for f, p in pieces.items()}
            arguments = block.pop("partial_json", None) or block.get("input")
            if block.get("type") == "tool_use":
                call_id = string(block.get("id")) or made_up_id(len(reply.calls))
                reply.calls.append(call := Call.of(call_id, string(block.get("name")), arguments))
                block |= {"id": call.id, "input": obj(call.value)}
            elif block.get("type") not in ("text", "thinking", "redacted_thinking"):
                reply.other_output = True
            # The API sends blank text blocks, and refuses to take them back.
            if block.get("type") != "text" or string(block.get("text")).strip():
                content.append(block)
        reply.text = "".join(string(block.get("text")) for block in content)
        reply.reasoning = "".join(string(block.get("thinking")) for block in content)
        reply.echo = [{"role": "assistant", "content": content}]
        if not self.ended:
            reply.doubt = Verdict("broken_stream", "The stream ended before `message_stop`.")


class Anthropic(Adapter):
    assembler = AnthropicAssembler
    history = "messages"

    def url(self, base_url: str, model: str, stream: bool) -> str:
        return f"{base_url}/v1/messages"

    def models_url(self, base_url: str) -> str:
        return f"{base_url}/v1/models?limit=1000"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}

    def request(self, prompt: Prompt, model: str, max_tokens: int, stream: bool) -> Object:
        messages = self.turns(prompt.messages)
        request: Object = {"model": model, "messages": messages, "max_tokens": max_tokens}
        if prompt.system:
            request["system"] = prompt.system
        if prompt.tools:
            request["tools"] = [tool.declared("input_schema") for tool in prompt.tools]
        if prompt.schema:
            request["output_config"] = {"format": {"type": "json_schema", "schema": prompt.schema}}
        if stream:
            request["stream"] = True
        return request

    def turns(self, messages: Sequence[Message]) -> list[Object]:
        turns: list[Object] = []
        for message in messages:
            role = "assistant" if message.role == "assistant" else "user"
            if not turns or turns[-1]["role"] != role:
                turns.append({"role": role, "content": []})
            turns[-1]["content"] += _blocks(message)
        return turns

    def offered(self, request: Object) -> dict[str, Any]:
        return {string(t.get("name")): t.get("input_schema") for t in objects(request.get("tools"))}

    def forces_call(self, request: Object) -> bool:
        return obj(request.get("tool_choice")).get("type") in ("any", "tool")


def _blocks(message: Message) -> list[Object]:
    if message.answers:
        return [{"type": "tool_result", "tool_use_id": message.answers.id, "content": message.text}]
    blocks: list[Object] = []
    if message.png:
        source = {"type": "base64", "media_type": "image/png", "data": message.png}
        blocks.append({"type": "image", "source": source})
    if message.text:
        blocks.append({"type": "text", "text": message.text})
    return blocks + [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": obj(call.value)}
        for call in message.calls
    ]
