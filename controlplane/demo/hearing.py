"""Reads a request in any of the four protocols, as a simulated model hears it."""

from typing import Any

from msgspec import Struct

from evaluations.suites.templates import question_of
from routeproof_client.wire import ADAPTERS
from routeproof_client.wire.loose import Object, obj, objects, string


class Heard(Struct, kw_only=True):
    system: str = ""
    texts: list[str] = []  # Of the user and the assistant.
    asked: int = 0  # How many of those run up to the user's last.
    answered: list[str] = []  # The ids of the calls that have had a result since then.
    tools: dict[str, Any] = {}
    choice: Any = None  # `tool_choice`, as it came.
    schema: Object | None = None
    has_image: bool = False

    @property
    def question(self) -> str:
        return question_of(self.system, self.texts[: self.asked])

    @property
    def chosen_tool(self) -> str | None:
        """The tool that is forced, or else the first; None where calls are ruled out."""
        choice = obj(self.choice)
        if "none" in (self.choice, choice.get("type"), string(choice.get("mode")).lower()):
            return None
        allowed = choice.get("allowedFunctionNames") or [None]
        forced = obj(choice.get("function")).get("name") or choice.get("name") or allowed[0]
        return forced or next(iter(self.tools), None)

    def say(self, role: Any, text: str) -> None:
        if role in ("system", "developer"):
            self.system += text
        elif text:
            self.texts.append(text)
            if role in ("user", None):
                self.asked, self.answered = len(self.texts), []


def hear(protocol: str, request: Object) -> Heard:
    adapter = ADAPTERS[protocol]
    choice = request.get("tool_choice") or obj(request.get("toolConfig")).get(
        "functionCallingConfig"
    )
    heard = Heard(tools=adapter.offered(request), choice=choice, schema=_schema(request))
    system = request.get("system") or request.get("instructions")
    for part in _parts(system or obj(request.get("systemInstruction")).get("parts")):
        heard.say("system", string(part.get("text")))

    history = request.get(adapter.history)
    for turn in [{"content": history}] if isinstance(history, str) else objects(history):
        if turn.get("role") == "tool" or turn.get("type") == "function_call_output":
            heard.answered.append(string(turn.get("tool_call_id") or turn.get("call_id")))
        elif turn.get("type") != "reasoning":
            for part in _parts(turn.get("content") or turn.get("parts")):
                if result := part.get("tool_use_id") or part.get("functionResponse"):
                    heard.answered.append(string(obj(result).get("id") or result))
                heard.has_image |= "inlineData" in part or "image" in string(part.get("type"))
                heard.say(turn.get("role"), string(part.get("text")))
    return heard


def _parts(content: Any) -> list[Object]:
    return [{"text": content}] if isinstance(content, str) else objects(content)


def _schema(request: Object) -> Object | None:
    holder = obj(request.get("response_format")).get("json_schema") or obj(
        request.get("text") or request.get("output_config")
    ).get("format")
    gemini = obj(request.get("generationConfig")).get("responseJsonSchema")
    return obj(obj(holder).get("schema") or gemini) or None
