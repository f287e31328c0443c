"""Says whether one turn kept the tool contract. Probes and gateways share this judge."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from routeproof_client.schemas import violation
from routeproof_client.verdicts import Verdict
from routeproof_client.wire.loose import NOT_JSON, excerpt, obj, parse
from routeproof_client.wire.reply import Call, Reply

OK = Verdict("ok")
NO_CALL_OWED = Verdict("no_call_owed")

_MARKUP = re.compile(
    r"<(\w{1,20}:)?(tool_calls?|tool_use|tool_code|toolcall|function_calls?)[ >]|<function[= ]"
    r"|<(\w{1,20}:)?invoke name=|\[TOOL_(CALLS|REQUEST)\]|[|｜]DSML[|｜]|<[|｜]tool[_▁]call"
    r"|<\|python_(tag|start)\|>|\bto=functions\.|<start_function_call>|\bfunctools\[",
    re.IGNORECASE,
)
_NAMED = re.compile(
    r"""["'](?:name|tool|tool_name|function|action)["']\s{0,9}:\s{0,9}["']([\w.-]{1,128})["']"""
)
_ARGUMENTS = re.compile(r"""["'](arguments|parameters|args|input|action_input)["']\s{0,9}:""")
_INVOKED = re.compile(r"([\w-]{1,128})(?:\((?:\)|\s{0,9}(?:\w{1,64}\s?=|[{\"']))|\s?\{\s{0,9}\")")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_SCANNED = 20_000  # Characters at each end of a text.


def judge(reply: Reply, tools: Mapping[str, Any], *, owed: bool) -> Verdict:
    """`tools` maps each offered name to its JSON Schema, or to None to leave it unchecked.

    Sound calls are `ok`. Whether they were the right ones is for a case to say.
    """
    if reply.failure:
        return reply.failure
    verdict = _judge_calls(reply.calls, tools) if reply.calls else _judge_prose(reply, tools, owed)
    return reply.doubt if reply.doubt and verdict.outcome == "breach" else verdict


def _judge_calls(calls: list[Call], tools: Mapping[str, Any]) -> Verdict:
    for call in calls:
        if not call.name:
            return Verdict("malformed_response", "A call came without a name.")
        if call.name not in tools:
            return Verdict(
                "unknown_tool", f"It called `{excerpt(call.name)}`, which is not offered."
            )
        if (arguments := call.value) is NOT_JSON:
            said = excerpt(call.arguments)
            return Verdict("invalid_json", f"The arguments of `{call.name}` are not JSON: {said}")
        if not isinstance(arguments, dict):
            return Verdict("schema_violation", f"The arguments of `{call.name}` are not an object.")
        if problem := violation(tools[call.name], arguments):
            return Verdict("schema_violation", f"`{call.name}` broke its schema: {problem}")
    return OK


def _judge_prose(reply: Reply, tools: Collection[str], owed: bool) -> Verdict:
    if reply.other_output:
        return NO_CALL_OWED
    text = reply.text.strip()
    # Reasoning may rehearse a call freely. It counts only where nothing else came of the turn.
    scanned = text or reply.reasoning
    if len(scanned) > 2 * _SCANNED:
        scanned = f"{scanned[:_SCANNED]}\n{scanned[-_SCANNED:]}"
    if tools and (_looks_like_call if owed or not text else _is_surely_call)(scanned, tools):
        return Verdict("tool_call_in_text", f"It wrote the call as text: {excerpt(scanned)}")
    if not text:
        return Verdict("empty_reply", "The reply holds no text and no call.")
    if owed:
        return Verdict("no_tool_call", f"A call was owed, and it answered: {excerpt(text)}")
    return NO_CALL_OWED


def _looks_like_call(text: str, tools: Collection[str]) -> bool:
    """The turn is a breach either way; this only picks the reason."""
    if _MARKUP.search(text) or (_NAMED.search(text) and _ARGUMENTS.search(text)):
        return True
    return any(name in tools for name in _NAMED.findall(text) + _INVOKED.findall(text))


def _is_surely_call(text: str, tools: Collection[str]) -> bool:
    """Prose was allowed here, and prose may quote a call or talk about one."""
    if not any(name in text for name in tools):
        return False
    if _MARKUP.search(_CODE.sub("", text)):
        return True
    document = parse(text)
    call = obj(document[0] if isinstance(document, list) and document else document)
    call = obj(call.get("function")) or call
    name = call.get("name")
    has_arguments = "arguments" in call or ("parameters" in call and "description" not in call)
    return isinstance(name, str) and name in tools and has_arguments
