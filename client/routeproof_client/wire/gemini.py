"""Gemini generateContent."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from routeproof_client.verdicts import Verdict
from routeproof_client.wire.adapter import Adapter, Assembler, Message, Prompt, stop_reasons
from routeproof_client.wire.loose import Object, count, obj, objects, parse, string
from routeproof_client.wire.reply import Call

_STOPS = stop_reasons(
    ok="stop",
    truncated="max_tokens continuation",
    content_filter="safety recitation blocklist prohibited_content spii language image_safety",
    invalid_json="malformed_function_call",
    unknown_tool="unexpected_tool_call",
    no_stop="too_many_tool_calls",
    bad_request="missing_thought_signature",
    malformed_response="malformed_response",
)
# Google's stand-in for the signature of a call that its model did not make.
_NO_SIGNATURE = "skip_thought_signature_validator"


class GeminiAssembler(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self._parts: list[Object] = []

    def body(self, body: Object) -> None:
        self.event(body)
        self.finished |= bool(self._parts)

    def event(self, event: Object) -> None:
        if usage := obj(event.get("usageMetadata")):
            made = [count(usage.get(f"{kind}TokenCount")) for kind in ("candidates", "thoughts")]
            self.reply.input_tokens = count(usage.get("promptTokenCount"))
            self.reply.output_tokens = sum(filter(None, made)) or None
        if blocked := string(obj(event.get("promptFeedback")).get("blockReason")):
            self.reply.failure = Verdict("content_filter", f"Prompt blocked: `{blocked[:60]}`.")
        candidate = next((c for c in objects(event.get("candidates")) if not c.get("index")), {})
        for part in objects(obj(candidate.get("content")).get("parts")):
            self._parts.append(part)
            self.call_started |= "functionCall" in part
            if part.get("thought"):
                self.reasoning_started = True
            elif string(part.get("text")).strip():
                self.text_started = True
        why = string(candidate.get("finishReason"))
        if why and why != "FINISH_REASON_UNSPECIFIED":
            self.stop(why, _STOPS)

    def assemble(self) -> None:
        reply, parts = self.reply, self._parts
        reply.text = "".join(string(p.get("text")) for p in parts if not p.get("thought"))
        reply.reasoning = "".join(string(p.get("text")) for p in parts if p.get("thought"))
        reply.calls = [
            Call.of(string(call.get("id")), string(call.get("name")), call.get("args"))
            for part in parts
            if (call := obj(part.get("functionCall")))
        ]
        reply.other_output = any("inlineData" in p or "executableCode" in p for p in parts)
        reply.echo = [{"role": "model", "parts": [p for p in parts if p != {"text": ""}]}]


class Gemini(Adapter):
    assembler = GeminiAssembler
    history = "contents"

    def url(self, base_url: str, model: str, stream: bool) -> str:
        action = "streamGenerateContent?alt=sse" if stream else "generateContent"
        name = model if model.startswith(("models/", "tunedModels/")) else f"models/{model}"
        return f"{_versioned(base_url)}/{quote(name, safe='/@')}:{action}"

    def models_url(self, base_url: str) -> str:
        return f"{_versioned(base_url)}/models?pageSize=1000"

    def model_names(self, listing: Any) -> list[str]:
        models = objects(obj(listing).get("models"))
        return [string(model.get("name")).removeprefix("models/") for model in models]

    def headers(self, key: str | None) -> dict[str, str]:
        return {"x-goog-api-key": key} if key else {}

    def request(self, prompt: Prompt, model: str, max_tokens: int, stream: bool) -> Object:
        config: Object = {"maxOutputTokens": max_tokens}
        request: Object = {"contents": self.turns(prompt.messages), "generationConfig": config}
        if prompt.system:
            request["systemInstruction"] = {"parts": [{"text": prompt.system}]}
        if prompt.tools:
            declared = [tool.declared("parametersJsonSchema") for tool in prompt.tools]
            request["tools"] = [{"functionDeclarations": declared}]
        if prompt.schema:
            config |= {"responseMimeType": "application/json", "responseJsonSchema": prompt.schema}
        return request

    def turns(self, messages: Sequence[Message]) -> list[Object]:
        turns: list[Object] = []
        previous = None
        for message in messages:
            if message.role != previous:
                role = "model" if message.role == "assistant" else "user"
                turns.append({"role": role, "parts": []})
            turns[-1]["parts"] += _parts(message)
            previous = message.role
        return turns

    def offered(self, request: Object) -> dict[str, Any]:
        return {
            string(function.get("name")): function.get("parametersJsonSchema")
            for tool in objects(request.get("tools"))
            for function in objects(
                tool.get("functionDeclarations") or tool.get("function_declarations")
            )
        }

    def forces_call(self, request: Object) -> bool:
        config = obj(obj(request.get("toolConfig")).get("functionCallingConfig"))
        return config.get("mode") == "ANY"


def _versioned(base_url: str) -> str:
    return base_url if re.search(r"[^/]/v\d\w*(/|$)", base_url) else f"{base_url}/v1beta"


def _named(call: Call) -> Object:
    return {"name": call.name, **({"id": call.id} if call.id else {})}


def _parts(message: Message) -> list[Object]:
    if message.answers:
        result = parse(message.text)
        response = result if isinstance(result, dict) else {"output": message.text}
        return [{"functionResponse": {**_named(message.answers), "response": response}}]
    parts: list[Object] = [{"text": message.text}] if message.text else []
    if message.png:
        parts.append({"inlineData": {"mimeType": "image/png", "data": message.png}})
    return parts + [
        {"functionCall": {**_named(c), "args": obj(c.value)}, "thoughtSignature": _NO_SIGNATURE}
        for c in message.calls
    ]
