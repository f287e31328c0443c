"""Further replies to the sample order case, of the kinds in `replies.jsonl`. Model-labelled."""

import json

from tests.probing.support import chat, delta, sse

ARGUMENTS = '{"order_id":"A-4417"}'
CALL = ("lookup_order", ARGUMENTS)
END = delta("tool_calls")
MORE = []


def add(name, reason, body, status=200, protocol="openai-chat"):
    stream = isinstance(body, str) and "data:" in body
    kind = "text/event-stream" if stream else "application/json"
    MORE.append(
        {
            "id": name,
            "protocol": protocol,
            "stream": stream,
            "status": status,
            "headers": {"content-type": kind},
            "body": body if isinstance(body, str) else json.dumps(body),
            "reason": reason,
        }
    )


def piece(name=None, arguments=None, **fields):
    return delta(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


def refusal(message, **fields):
    return {"error": {"message": message, **fields}}


A, B = ARGUMENTS[:12], ARGUMENTS[12:]
WHOLE = piece(*CALL, index=0, id="a")
for name, events in {
    "index-from-one": [piece(CALL[0], A, index=1, id="a"), piece(None, B, index=1)],
    "no-index": [piece(CALL[0], A, id="a"), piece(None, B)],
    "index-on-each-delta": [piece(CALL[0], A, index=0, id="a"), piece(None, B, index=1)],
    "new-id-each-delta": [piece(CALL[0], x, index=0, id=f"i{x}") for x in (A, B, "")],
    "name-in-pieces": [piece("lookup", index=0), piece("_order", ARGUMENTS, index=0)],
    "placeholder-first": [piece(CALL[0], "{}", index=0), piece(None, ARGUMENTS, index=0)],
    "placeholder-last": [WHOLE, piece(None, "{}", index=0)],
    "arguments-sent-again": [piece(CALL[0], A, index=0), piece(None, B, index=0), WHOLE],
    "two-calls-one-index": [WHOLE, piece(*CALL, index=0, id="b")],
    "two-calls-interleaved": [
        *(piece(CALL[0], A, index=n, id=f"i{n}") for n in (0, 1)),
        *(piece(None, B, index=n) for n in (0, 1)),
    ],
    "keep-alive-as-data": ["ping", WHOLE],
    "null-error": [WHOLE | {"error": None}],
}.items():
    add(name, "ok", sse(*events, END, "[DONE]"))
add("crlf-no-space", "ok", sse(WHOLE, END).replace("\n", "\r\n").replace("data: ", "data:"))
add("bom-and-single-newlines", "ok", "\ufeff" + sse(WHOLE, END).replace("\n\n", "\n"))
add("data-over-lines", "ok", sse(json.dumps(WHOLE, indent=1).replace("\n", "\ndata: "), END))
add("end-marker-alone", "ok", sse(WHOLE, "[DONE]"))
add("padded-body", "ok", "\n \n" + json.dumps(chat(calls=[CALL], finish=None)))
add("markup-rehearsed", "ok", chat(calls=[CALL], reasoning="<tool_call>lookup_order"))

for name, text in {
    "harmony": f"<|channel|>commentary to=functions.lookup_order<|message|>{ARGUMENTS}",
    "kimi": f"<|tool_calls_section_begin|>functions.lookup_order:0{ARGUMENTS}",
    "deepseek": "<｜tool▁calls▁begin｜>lookup_order",
    "invoke": '<function_calls><invoke name="lookup_order">',
    "llama": f"<function=lookup_order>{ARGUMENTS}</function>",
    "pythonic": '[lookup_order(order_id="A-4417")]',
    "fenced": f'Sure.\n```json\n{{"name": "lookup_order", "parameters": {ARGUMENTS}}}\n```',
}.items():
    add(f"leak-{name}", "tool_call_in_text", chat(text))
add("names-the-tool", "no_tool_call", chat("I could use lookup_order (if you like)."))
add("thought-only", "empty_reply", chat("<think>Hmm.</think>\n"))
add("array-arguments", "schema_violation", chat(calls=[(CALL[0], f"[{ARGUMENTS}]")]))
add("second-call-unknown", "unknown_tool", chat(calls=[CALL, ("refund", "{}")]))
add("extra-call", "unneeded_call", chat(calls=[CALL, ("list_warehouses", "null")]))
add("cut-then-end-marker", "broken_stream", sse(piece(CALL[0], A, index=0), "[DONE]"))
add("lost-event", "malformed_response", sse(piece(CALL[0], A, index=0), '{"choi', END))
add("error-event", "server_error", sse(delta(content="Hi")) + "event: error\ndata: gone\n\n")
add("no-resources", "server_error", chat("", finish="insufficient_system_resource"))
add("unknown-finish", "server_error", chat("", finish="preempted"))
add("refusal", "content_filter", chat(refusal="I cannot help."))
add("html-200", "malformed_response", "<html>Sign in</html>")
add("empty-200", "malformed_response", "")
add("no-choices", "malformed_response", {"choices": []})
AT_LIMIT = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 4096}}
add("limit-reached", "truncated", sse(piece(CALL[0], A, index=0), END, AT_LIMIT, "[DONE]"))

add("unparsed-500", "server_error", refusal("Failed to parse tool call arguments"), 500)
add("no-tools-400", "unsupported", refusal("library/gemma:2b does not support tools"), 400)
add("no-tools-404", "unsupported", refusal("No endpoints found that support tool use."), 404)
add("our-schema", "bad_request", refusal("Invalid schema for tools: oneOf is not supported"), 400)
add("per-day", "quota", refusal("Limit on tokens per day (TPD)", code="rate_limit_exceeded"), 429)
add("no-credit", "quota", refusal("Pay up."), 402)
add("flat-error", "auth", {"code": "Bad argument", "error": "Incorrect API key provided"}, 400)
add("listed-error", "rate_limited", [refusal("Slow down.", code=429)], 429)
add("limit-in-200", "rate_limited", refusal("Slow down.", code=429))
add("moderated", "content_filter", refusal("Your input was flagged."), 403)
add("azure", "unknown_model", refusal("Absent.", code="DeploymentNotFound"), 404)
add("groq-unparsed", "invalid_json", refusal("Failed to call.", code="tool_use_failed"), 400)
UNOFFERED = "Tool call validation failed: 'x' was not in request.tools"
add("groq-unoffered", "unknown_tool", refusal(UNOFFERED, code="tool_use_failed"), 400)


def anthropic(name, reason, *events):
    block = {"type": "tool_use", "id": "t", "name": "list_warehouses", "input": {}}
    start = {"type": "content_block_start", "index": 0, "content_block": block}
    add(f"anthropic-{name}", reason, sse(start, *events), protocol="anthropic")


def stops(why):
    return {"type": "message_delta", "delta": {"stop_reason": why}}, {"type": "message_stop"}


anthropic("no-deltas", "wrong_tool", *stops("tool_use"))
anthropic("cut", "broken_stream")
anthropic("enforced", "schema_violation", *stops("schema_enforcement_failed"))
anthropic("context", "truncated", *stops("model_context_window_exceeded"))
anthropic("overloaded", "server_error", {"type": "error", "error": {"type": "overloaded_error"}})
SPENT = refusal("No.", type="rate_limit_error", details={"error_code": "credits_required"})
add("anthropic-spent", "quota", SPENT, 429, "anthropic")

ITEM = {"type": "function_call", "call_id": "c", "name": CALL[0], "arguments": ""}
for name, reason, events in [
    (
        "deltas-only",
        "ok",
        [
            {"type": "response.output_item.added", "output_index": 0, "item": ITEM},
            {"type": "response.function_call_arguments.delta", "output_index": 0, "delta": CALL[1]},
            {"type": "response.completed", "response": {"output": []}},
        ],
    ),
    ("error", "rate_limited", [{"type": "error", "code": "rate_limit_exceeded", "message": "."}]),
    ("deadline", "truncated", [{"type": "response.incomplete", "response": {}}]),
]:
    add(f"responses-{name}", reason, sse(*events), protocol="openai-responses")

THOUGHT = {"candidates": [{"content": {"parts": [{"text": "Hmm.", "thought": True}]}}]}
for name, reason, body in [
    ("blocked", "content_filter", {"promptFeedback": {"blockReason": "OTHER"}}),
    ("undeclared", "unknown_tool", {"candidates": [{"finishReason": "UNEXPECTED_TOOL_CALL"}]}),
    ("unsigned", "bad_request", {"candidates": [{"finishReason": "MISSING_THOUGHT_SIGNATURE"}]}),
    ("bare-error", "server_error", sse(THOUGHT) + json.dumps(refusal("X", code=503), indent=2)),
    ("no-finish", "broken_stream", sse(THOUGHT)),
]:
    add(f"gemini-{name}", reason, body, protocol="gemini")
DAILY = refusal("Spent.", details=[{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}])
add("gemini-per-day", "quota", DAILY, 429, "gemini")
