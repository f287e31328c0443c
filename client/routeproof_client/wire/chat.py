"""OpenAI Chat Completions, and the many servers that imitate it."""

from collections.abc import Sequence
from typing import Any

from routeproof_client.verdicts import Verdict
from routeproof_client.wire.adapter import Adapter, Assembler, Message, Prompt, stop_reasons
from routeproof_client.wire.chat_calls import CallDeltas
from routeproof_client.wire.errors import classify, error_in
from routeproof_client.wire.loose import Object, count, obj, objects, string
from routeproof_client.wire.reply import Call

_STOPS = stop_reasons(
    ok="stop tool_calls tool_call function_call eos eos_token end_turn stop_sequence tool_use",
    truncated="length model_length max_tokens",
    content_filter="content_filter safety sensitive refusal recitation prohibited_content",
    server_error="error network_error insufficient_system_resource aborted abort",
    invalid_json="malformed_function_call",
    unknown_tool="unexpected_tool_call",
)
_REASONING = ("reasoning_content", "reasoning", "reasoning_text")
_SIGNED = ("extra_content", "reasoning_opaque", "thinking_blocks")


class ChatAssembler(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self._text: list[str] = []
        self._parts: list[Object] = []  # Reasoning that came as parts of the content.
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[Object] = []
        self._kept: Object = {}
        self._calls = CallDeltas()

    def body(self, body: Object) -> None:
        choice = self._choice(body)
        if isinstance(message := choice.get("message"), dict):
            self.finished = True
            self._add(message, whole=True)
            self._kept = {name: value for name, value in message.items() if value not in (None, [])}

    def event(self, event: Object) -> None:
        choice = self._choice(event)
        if delta := obj(choice.get("delta")):
            self._add(delta, whole=False)
        elif not (self.text_started or self.call_started):
            self._add(obj(choice.get("message")), whole=True)

    def _choice(self, body: Object) -> Object:
        if usage := obj(body.get("usage") or obj(body.get("x_groq")).get("usage")):
            sent, made = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
            # Some servers count reasoning in the total alone.
            if sent is not None and made is not None:
                made = max(made, (count(usage.get("total_tokens")) or 0) - sent)
            self.reply.input_tokens, self.reply.output_tokens = sent, made
        choice = next((c for c in objects(body.get("choices")) if not c.get("index")), {})
        if "error" in choice and (error := error_in(choice)):
            self.reply.failure = classify(200, error)
        if why := string(choice.get("finish_reason")):
            native = string(choice.get("native_finish_reason"))
            if _STOPS.get(native.lower(), "ok") != "ok":
                why = native
            if _STOPS.get(why.lower(), "ok") != "ok" or self.reply.streamed or "message" in choice:
                self.stop(why, _STOPS)
        return choice

    def _add(self, delta: Object, whole: bool) -> None:
        content = delta.get("content")
        if isinstance(content, list):
            parts = objects(content)
            self._parts += [part for part in parts if part.get("type") == "thinking"]
            self.reasoning_started |= bool(self._parts)
            content = "".join(string(part.get("text")) for part in parts)
        if content and isinstance(content, str):
            self._text.append(content)
            self.text_started = self.text_started or not content.isspace()
        for name, value in delta.items():
            if name in _REASONING and isinstance(value, str):
                self._reasoning.setdefault(name, []).append(value)
                self.reasoning_started |= bool(value)
            elif not value:
                continue
            elif name == "tool_calls":
                self._add_calls(objects(value), whole)
            elif name == "reasoning_details":
                self._add_details(objects(value))
            elif name in _SIGNED:
                self._kept[name] = value
            elif name == "refusal":
                self.reply.failure = Verdict("content_filter", "The model refused the request.")
            elif name in ("audio", "images", "function_call"):
                self.reply.other_output = True

    def _add_calls(self, deltas: list[Object], whole: bool) -> None:
        for delta in deltas:
            self.call_started = True
            if delta.get("custom"):
                self.reply.other_output = True
            else:
                self._calls.add(delta, whole)

    def _add_details(self, pieces: list[Object]) -> None:
        """OpenRouter streams a signed block in pieces, and wants it back whole."""
        for piece in pieces:
            last = self._details[-1] if self._details else {}
            field = "summary" if piece.get("type") == "reasoning.summary" else "text"
            same = all(last.get(key) == piece.get(key) for key in ("type", "index"))
            if last and same and "data" not in piece and not last.get("signature"):
                text = string(last.get(field)) + string(piece.get(field))
                last.update({key: value for key, value in piece.items() if value}, **{field: text})
            else:
                self._details.append(dict(piece))

    def assemble(self) -> None:
        reply = self.reply
        reply.text = "".join(self._text)
        thoughts = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        inner = [piece for part in self._parts for piece in objects(part.get("thinking"))]
        in_parts = "".join(string(piece.get("text")) for piece in inner)
        reply.reasoning = max([in_parts, *thoughts.values()], key=len)

        content: Any = reply.text or None
        if in_parts:
            content = [{"type": "thinking", "thinking": [{"type": "text", "text": in_parts}]}]
            content += [{"type": "text", "text": reply.text}] if reply.text else []
        details = {"reasoning_details": self._details} if self._details else {}
        message = {"content": content, **thoughts, **details, **self._kept, "role": "assistant"}
        if made := self._calls.finish():
            reply.calls = [call for call, _ in made]
            message["tool_calls"] = [{**extra, **_written(call)} for call, extra in made]
        reply.echo = [message]


def _written(call: Call) -> Object:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


class Chat(Adapter):
    assembler = ChatAssembler
    history = "messages"

    def url(self, base_url: str, model: str, stream: bool) -> str:
        return f"{base_url}/chat/completions"

    def request(self, prompt: Prompt, model: str, max_tokens: int, stream: bool) -> Object:
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        messages = [*system, *self.turns(prompt.messages)]
        request: Object = {"model": model, "messages": messages, "max_tokens": max_tokens}
        if prompt.tools:
            request["tools"] = [
                {"type": "function", "function": tool.declared("parameters")}
                for tool in prompt.tools
            ]
        if prompt.schema:
            schema = {"name": "answer", "strict": True, "schema": prompt.schema}
            request["response_format"] = {"type": "json_schema", "json_schema": schema}
        if stream:
            request |= {"stream": True, "stream_options": {"include_usage": True}}
        return request

    def turns(self, messages: Sequence[Message]) -> list[Object]:
        turns = []
        for message in messages:
            turn: Object = {"role": message.role, "content": message.text}
            if message.answers:
                turn["tool_call_id"] = message.answers.id
            elif message.calls:
                turn["content"] = message.text or None
                turn["tool_calls"] = [_written(call) for call in message.calls]
            elif message.png:
                turn["content"] = [
                    {"type": "text", "text": message.text},
                    {"type": "image_url", "image_url": {"url": message.png_url}},
                ]
            turns.append(turn)
        return turns

    def offered(self, request: Object) -> dict[str, Any]:
        tools = [obj(t.get("function") or t.get("custom")) for t in objects(request.get("tools"))]
        return {string(tool.get("name")): tool.get("parameters") for tool in tools if tool}

    def forces_call(self, request: Object) -> bool:
        choice = request.get("tool_choice")
        if obj(choice).get("type") == "allowed_tools":
            choice = obj(obj(choice).get("allowed_tools")).get("mode")
        return choice in ("required", "any") or obj(choice).get("type") in ("function", "custom")
