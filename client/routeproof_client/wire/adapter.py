"""What each protocol supplies: how to ask, and how to put an answer together."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from routeproof_client.verdicts import Verdict
from routeproof_client.wire.loose import Object, objects, string
from routeproof_client.wire.reply import Call, Reply


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: Object

    def declared(self, schema_field: str) -> Object:
        described = {"description": self.description} if self.description else {}
        return {"name": self.name, **described, schema_field: self.parameters}


class Message(Struct, frozen=True):
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: Sequence[Call] = ()  # An assistant's.
    answers: Call | None = None  # The call whose result a `tool` message holds.
    png: str = ""  # A user's image, in base64.

    @property
    def png_url(self) -> str:
        return f"data:image/png;base64,{self.png}"


class Prompt(Struct, frozen=True):
    messages: Sequence[Message]
    system: str = ""
    tools: Sequence[Tool] = ()
    schema: Object | None = None  # Asks for structured output.


class Assembler(ABC):
    """Builds one reply, from a whole body or from a stream's events."""

    def __init__(self) -> None:
        self.reply = Reply()
        self.text_started = False
        self.call_started = False
        self.reasoning_started = False
        self.finished = False  # The model's turn is known to be whole.
        self.ended = False  # Nothing more will follow.

    @abstractmethod
    def body(self, body: Object) -> None:
        """Leaves `finished` false if this is not a reply of the protocol."""

    @abstractmethod
    def event(self, event: Object) -> None: ...

    @abstractmethod
    def assemble(self) -> None:
        """Fills in the reply's text, reasoning, calls and echo."""

    def stop(self, why: str, reasons: Mapping[str, str]) -> None:
        """`reasons` maps the protocol's finish reasons to ours. An unknown one casts doubt."""
        self.finished = True
        reason = reasons.get(why.lower())
        if reason == "ok":
            return
        verdict = Verdict(reason or "server_error", f"The turn ended with `{why[:60]}`.")
        if reason:
            self.reply.failure = self.reply.failure or verdict
        else:
            self.reply.doubt = verdict


def stop_reasons(**words: str) -> dict[str, str]:
    return {word: reason for reason, listed in words.items() for word in listed.split()}


class Adapter(ABC):
    assembler: type[Assembler]
    history: str  # The request field that holds the conversation.

    @abstractmethod
    def url(self, base_url: str, model: str, stream: bool) -> str: ...

    def models_url(self, base_url: str) -> str:
        return f"{base_url}/models"

    def model_names(self, listing: Any) -> list[str]:
        entries = listing.get("data") if isinstance(listing, dict) else listing
        return [string(entry.get("id")) for entry in objects(entries)]

    def headers(self, key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def request(self, prompt: Prompt, model: str, max_tokens: int, stream: bool) -> Object:
        """As little as will do: sampling settings and `tool_choice` are errors on some models."""

    @abstractmethod
    def turns(self, messages: Sequence[Message]) -> list[Object]: ...

    def follow_up(self, request: Object, reply: Reply, results: Sequence[str]) -> Object:
        """The next request: the assistant's turn as it came, and a result for each call."""
        answers = [
            Message("tool", result, answers=call)
            for call, result in zip(reply.calls, results, strict=True)
        ]
        return {
            **request,
            self.history: [*request[self.history], *reply.echo, *self.turns(answers)],
        }

    @abstractmethod
    def offered(self, request: Object) -> dict[str, Any]:
        """The schema of each tool in a request, by name; None where it has none."""

    @abstractmethod
    def forces_call(self, request: Object) -> bool: ...
