"""Makes a suite from JSON Lines of logged OpenAI chat requests and their good replies."""

from typing import Any

from evaluations.suites.matching import words
from evaluations.suites.specs import MAX_CASES, CaseSpec, SuiteSpec
from routeproof_client.wire import Call, read_reply
from routeproof_client.wire.loose import Object, dump, obj, objects, parse, string
from routes.validation import Invalid

F1_THRESHOLD = 0.3  # Two good answers to one question share fewer words than one expects.
_SHORT_ANSWER_WORDS = 3
_FREE_TEXT_WORDS = 5

_SYSTEM = ("system", "developer")
_PAIRS = (
    ("request", "response"),
    ("request_body", "response_body"),
    ("input", "output"),
    ("body", "response"),
)


class _Skip(Exception):
    """A sound line that cannot become a case."""


def cases_from_log(text: str, name: str = "imported") -> tuple[SuiteSpec, list[str]]:
    """The suite, and a note on each line that was skipped or loosened."""
    cases: list[CaseSpec] = []
    notes: list[str] = []
    first_seen: dict[str, int] = {}
    for number, line in _joined(_lines(text)):
        try:
            fields, loosened = _case(*_exchange(line))
            case = CaseSpec.parse({"name": f"line-{number}", **fields})
            question = dump([fields.get(key) for key in ("system", "messages", "prompt", "tools")])
            if first_seen.setdefault(question, number) != number:
                raise _Skip(f"it repeats the request of line {first_seen[question]}.")
        except (_Skip, Invalid) as why:
            notes.append(f"line {number}: skipped: {why}")
            continue
        cases.append(case)
        if loosened:
            notes.append(f"line {number}: free text is not matched in: {', '.join(loosened)}.")
        if len(cases) > MAX_CASES:
            raise Invalid((f"line {number}", f"A suite holds {MAX_CASES:,} cases. Take a sample."))
    if not cases:
        problem = "No line holds a chat request with a good reply."
        raise Invalid(("", problem), *(("", note) for note in notes[:10]))
    return SuiteSpec.parse({"name": name, "cases": cases}), notes


def _lines(text: str) -> list[tuple[int, Object]]:
    lines = []
    # Not `splitlines`: JSON strings may hold U+2028 and its kin unescaped.
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.removeprefix("\ufeff").strip():
            if not isinstance(document := parse(line), dict):
                raise Invalid((f"line {number}", "Give one whole JSON object on each line."))
            lines.append((number, document))
    return lines


def _joined(lines: list[tuple[int, Object]]) -> list[tuple[int, Object]]:
    """The Batch API keeps requests and replies on separate lines that share a `custom_id`."""
    asked = {string(line.get("custom_id")) for _, line in lines if "body" in line} - {""}
    replies, joined = {}, []
    for number, line in lines:
        if "body" not in line and string(line.get("custom_id")) in asked:
            replies[line["custom_id"]] = line
        else:
            joined.append((number, line))
    return [(n, replies.get(string(line.get("custom_id")), {}) | line) for n, line in joined]


def _opened(value: Any) -> Any:
    """Logs wrap a body in an envelope, or keep it as a string."""
    if isinstance(value, str) and isinstance(inner := parse(value), dict):
        value = inner
    return _opened(value["body"]) if "body" in obj(value) else value


def _exchange(line: Object) -> tuple[Object, list[Object]]:
    """The request, and the messages that answered it."""
    asked, answered = next(((line[a], line.get(b)) for a, b in _PAIRS if a in line), (line, None))
    request = _opened(asked)
    request = {**line, "messages": request} if isinstance(request, list) else obj(request)
    if not (messages := objects(request.get("messages"))):
        raise _Skip("it holds no request with `messages`.")
    if not (response := _opened(answered or line.get("response") or line.get("reply"))):
        if asked is not line or messages[-1].get("role") != "assistant":
            raise _Skip("it holds no reply.")
        # A fine-tuning line is a whole conversation. All that follows the user's last word is owed.
        last = max((n for n, m in enumerate(messages) if m.get("role") == "user"), default=0)
        return request | {"messages": messages[: last + 1]}, messages[last + 1 :]

    if isinstance(response, str):
        response = {"role": "assistant", "content": response}
    if "role" in obj(response):
        response = {"choices": [{"message": response}]}
    reply = read_reply("openai-chat", dump(response).encode())
    if reply.failure:
        raise _Skip(f"its reply is not a good one ({reply.failure.reason}).")
    return request, [reply.echo[0] | {"content": reply.text}]


def _case(request: Object, reply: list[Object]) -> tuple[Object, list[str]]:
    logged = objects(request["messages"])
    system = [_text(message) for message in logged if message.get("role") in _SYSTEM]
    messages = _turns([message for message in logged if message.get("role") not in _SYSTEM])
    prompt = messages.pop()["content"] if messages and messages[-1]["role"] == "user" else ""
    tools = [obj(tool.get("function")) for tool in objects(request.get("tools"))]
    tools += objects(request.get("functions"))

    turns = _turns(reply)
    calls = [call for turn in turns for call in turn["calls"]]
    said = turns[-1]["content"] if turns and not turns[-1]["calls"] else ""
    if not calls and not said.strip():
        raise _Skip("its reply is empty.")
    choice = request.get("tool_choice") or request.get("function_call") or "auto"
    if calls and choice != "auto":
        # Probes never force a call, so the case must ask for it in words.
        names = " and ".join(dict.fromkeys(call["tool"] for call in calls))
        system.append(f"Respond by calling {names}.")
    loosened = [f"{call['tool']}.{place}" for call in calls for place in _loosen(call["arguments"])]
    answer = _answer(said, obj(request.get("response_format"))) if said.strip() else None
    if answer and "schema" in answer:
        system.append(f"Answer only with JSON of this schema: {dump(answer['schema'])}")
    case = {
        "system": "\n\n".join(system),
        "messages": messages,
        "prompt": prompt,
        "tools": [_tool(tool) for tool in tools if tool and choice != "none"],
        "calls": calls,
        "answer": answer,
    }
    return case, loosened


def _tool(function: Object) -> Object:
    return {k: function[k] for k in ("name", "description", "parameters") if function.get(k)}


def _text(message: Object) -> str:
    content = message.get("content")
    if any(part.get("type") != "text" for part in objects(content)):
        raise _Skip("it holds an image, audio or a file.")
    return string(content) or "\n".join(string(part.get("text")) for part in objects(content))


def _turns(messages: list[Object]) -> list[Object]:
    """Messages as a case writes them, with each result beside its call."""
    turns: list[Object] = []
    waiting: list[tuple[Any, Object]] = []
    for message in messages:
        if message.get("role") in ("tool", "function"):
            if not waiting:
                raise _Skip("a tool's result answers no call.")
            ids, wanted = [call_id for call_id, _ in waiting], message.get("tool_call_id")
            result = parse(text := _text(message))
            _, call = waiting.pop(ids.index(wanted) if wanted in ids else 0)
            call["result"] = result if isinstance(result, dict | list) else text
            continue
        made = objects(message.get("tool_calls"))
        made += [{"function": message["function_call"]}] if message.get("function_call") else []
        waiting = [(call.get("id"), _call(obj(call.get("function")))) for call in made]
        turn = {"role": message.get("role"), "content": _text(message)}
        if waiting or turn["content"]:
            turns.append(turn | {"calls": [call for _, call in waiting]})
    return turns


def _call(function: Object) -> Object:
    call = Call.of("", string(function.get("name")), function.get("arguments"))
    if not isinstance(arguments := call.value, dict):
        raise _Skip(f"the arguments of `{call.name}` are not a JSON object.")
    return {"tool": call.name, "arguments": arguments}


def _loosen(arguments: Object) -> list[str]:
    """Removes what no other model would word the same way, and says where."""
    places = []
    for name, value in list(arguments.items()):
        if isinstance(value, dict):
            places += [f"{name}.{inner}" for inner in _loosen(value)]
        elif value is None:
            del arguments[name]
        elif _has_free_text(value):
            del arguments[name]
            places.append(name)
    return places


def _has_free_text(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_free_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and len(value.split()) >= _FREE_TEXT_WORDS


def _answer(said: str, response_format: Object) -> Object:
    if schema := obj(obj(response_format.get("json_schema")).get("schema")):
        return {"schema": schema}
    if isinstance(value := parse(said), dict):
        return {"schema": {"type": "object", "required": list(value)}}
    if len(words(said)) <= _SHORT_ANSWER_WORDS:
        return {"contains": [said.strip().rstrip(".!") or said]}
    return {"f1": {"reference": said, "threshold": F1_THRESHOLD}}
