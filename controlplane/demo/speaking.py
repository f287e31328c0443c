"""Writes a simulated model's turn in each protocol, as one body or as a stream's events."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from routeproof_client.wire import Call
from routeproof_client.wire.loose import Object


class Turn(Struct, frozen=True):
    model: str
    text: str
    calls: list[Call]
    cut: str | None = None  # `truncated` or `content_filter`.
    tokens: tuple[int, int] | None = None

    def ending(self, stop: str, called: str, truncated: str, filtered: str) -> str:
        cuts = {"truncated": truncated, "content_filter": filtered}
        return cuts[self.cut] if self.cut else called if self.calls else stop

    def usage(self, field: str, sent: str, made: str, total: str = "") -> Object:
        if not self.tokens:
            return {}
        counts = {sent: self.tokens[0], made: self.tokens[1]}
        return {field: counts | ({total: sum(self.tokens)} if total else {})}


def _halves(text: str) -> list[str]:
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _chat(turn: Turn) -> Object:
    message: Object = {"role": "assistant", "content": turn.text or None}
    if turn.calls:
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in turn.calls
        ]
    finish = turn.ending("stop", "tool_calls", "length", "content_filter")
    return {
        "id": "chatcmpl-simulated",
        "object": "chat.completion",
        "created": 1,
        "model": turn.model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        **turn.usage("usage", "prompt_tokens", "completion_tokens", "total_tokens"),
    }


def _chat_events(turn: Turn) -> Iterator[Object]:
    body: Object = _chat(turn) | {"object": "chat.completion.chunk"}
    usage, choice = body.pop("usage", None), body["choices"][0]

    def chunk(delta: Object, finish: str | None = None) -> Object:
        return body | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant", "content": ""})
    for half in _halves(turn.text):
        yield chunk({"content": half})
    for index, call in enumerate(turn.calls):
        start: Object = {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": ""},
        }
        yield chunk({"tool_calls": [{"index": index, **start}]})
        for half in _halves(call.arguments):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
    yield chunk({}, choice["finish_reason"])
    if usage:
        yield body | {"choices": [], "usage": usage}


def _responses(turn: Turn) -> Object:
    output: list[Object] = []
    if turn.text:
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "content": content})
    for call in turn.calls:
        made = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
        output.append({"type": "function_call", "id": f"fc_{call.id}", **made})
    cut = turn.ending("", "", "max_output_tokens", "content_filter")
    return {
        "id": "resp_simulated",
        "object": "response",
        "created_at": 1,
        "model": turn.model,
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": cut} if cut else None,
        "output": [item | {"status": "completed"} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        **turn.usage("usage", "input_tokens", "output_tokens", "total_tokens"),
    }


def _responses_events(turn: Turn) -> Iterator[Object]:
    body = _responses(turn)
    yield {"type": "response.created", "response": body | {"status": "in_progress", "output": []}}
    for index, item in enumerate(body["output"]):
        is_call = item["type"] == "function_call"
        place = {"output_index": index, "item_id": item["id"]}
        empty = {**item, "arguments": ""} if is_call else {**item, "content": []}
        yield {"type": "response.output_item.added", "output_index": index, "item": empty}
        if not is_call:
            place["content_index"] = 0
            part = item["content"][0] | {"text": ""}
            yield {"type": "response.content_part.added", **place, "part": part}
        kind = "function_call_arguments" if is_call else "output_text"
        for half in _halves(item["arguments"] if is_call else turn.text):
            yield {"type": f"response.{kind}.delta", **place, "delta": half}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{body['status']}", "response": body}


def _decoded(call: Call) -> Any:
    """Where a protocol carries arguments as an object, broken ones can only go as text."""
    return call.value if call.parses else call.arguments


def _anthropic(turn: Turn) -> Object:
    content: list[Object] = [{"type": "text", "text": turn.text}] if turn.text else []
    content += [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": _decoded(call)}
        for call in turn.calls
    ]
    return {
        "id": "msg_simulated",
        "type": "message",
        "role": "assistant",
        "model": turn.model,
        "content": content,
        "stop_reason": turn.ending("end_turn", "tool_use", "max_tokens", "refusal"),
        "stop_sequence": None,
        **turn.usage("usage", "input_tokens", "output_tokens"),
    }


def _anthropic_events(turn: Turn) -> Iterator[Object]:
    body = _anthropic(turn)
    yield {"type": "message_start", "message": body | {"content": [], "stop_reason": None}}
    texts = [*filter(None, [turn.text]), *(call.arguments for call in turn.calls)]
    for index, (block, text) in enumerate(zip(body["content"], texts, strict=True)):
        is_text = block["type"] == "text"
        empty = {**block, "text": ""} if is_text else {**block, "input": {}}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        kind, field = ("text_delta", "text") if is_text else ("input_json_delta", "partial_json")
        for half in _halves(text):
            delta = {"type": kind, field: half}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": body["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": body.get("usage", {})}
    yield {"type": "message_stop"}


def _gemini(turn: Turn) -> Object:
    parts: list[Object] = [{"text": half} for half in _halves(turn.text)]
    parts += [{"functionCall": {"id": c.id, "name": c.name, "args": c.value}} for c in turn.calls]
    finish = turn.ending("STOP", "STOP", "MAX_TOKENS", "SAFETY")
    if not all(call.parses for call in turn.calls):
        parts, finish = [], "MALFORMED_FUNCTION_CALL"
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "modelVersion": turn.model,
        **turn.usage("usageMetadata", "promptTokenCount", "candidatesTokenCount"),
    }


def _gemini_events(turn: Turn) -> Iterator[Object]:
    body = _gemini(turn)
    content = body["candidates"][0]["content"]
    for part in content["parts"]:
        yield {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
    content["parts"] = [{"text": ""}]
    yield body


_WRITERS = {
    "openai-chat": (_chat, _chat_events),
    "openai-responses": (_responses, _responses_events),
    "anthropic": (_anthropic, _anthropic_events),
    "gemini": (_gemini, _gemini_events),
}


def whole_body(protocol: str, turn: Turn) -> bytes:
    return msgspec.json.encode(_WRITERS[protocol][0](turn))


def frames(protocol: str, turn: Turn) -> list[bytes]:
    written = []
    for number, event in enumerate(_WRITERS[protocol][1](turn)):
        if protocol == "openai-responses":
            event["sequence_number"] = number
        name = f"event: {event['type']}\n".encode() if "type" in event else b""
        written.append(b"%sdata: %s\n\n" % (name, msgspec.json.encode(event)))
    return [*written, b"data: [DONE]\n\n"] if protocol == "openai-chat" else written


_ERRORS = {
    "rate_limited": (429, "rate_limit_error", "Too many requests."),
    "server_error": (500, "api_error", "The server failed."),
    "auth": (401, "authentication_error", "The key was not recognised."),
    "quota": (402, "billing_error", "The account has no credit."),
    "bad_request": (400, "invalid_request_error", "The request was not accepted."),
    "unknown_model": (404, "not_found_error", "There is no such model."),
    "unsupported": (400, "invalid_request_error", "This model does not support tools."),
}
ERROR_FAULTS = frozenset(_ERRORS)


def error(protocol: str, fault: str, message: str = "") -> tuple[int, Object]:
    status, kind, usual = _ERRORS[fault]
    told = {"code": status} if protocol == "gemini" else {"type": kind}
    envelope = {"type": "error"} if protocol == "anthropic" else {}
    return status, {**envelope, "error": {**told, "message": f"{message or usual} (Simulated.)"}}
