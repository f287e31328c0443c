"""One model turn, whatever protocol carried it."""

from typing import Any

from msgspec import Struct

from routeproof_client.verdicts import Verdict
from routeproof_client.wire.loose import NOT_JSON, dump, parse


class Call(Struct, frozen=True):
    id: str
    name: str
    arguments: str  # JSON text, as the model wrote it.

    @classmethod
    def of(cls, id: str, name: str, arguments: Any) -> "Call":
        """Some servers send arguments already decoded, and blank ones mean none."""
        text = arguments if isinstance(arguments, str) else dump(arguments)
        return cls(id, name, "{}" if text.strip() in ("", "null") else text)

    @property
    def value(self) -> Any:
        """The decoded arguments, or `NOT_JSON`."""
        return parse(self.arguments)

    @property
    def parses(self) -> bool:
        return self.value is not NOT_JSON


class Reply(Struct, kw_only=True):
    text: str = ""
    reasoning: str = ""
    calls: list[Call] = []
    other_output: bool = False  # Audio, an image or a hosted tool's work: nothing that we judge.
    failure: Verdict | None = None  # Set where the turn did not end normally.
    doubt: Verdict | None = None  # It may have been cut short, so a fault in it gets this instead.
    streamed: bool = False
    input_tokens: int | None = None
    output_tokens: int | None = None  # Reasoning included.
    retry_after_s: float | None = None
    echo: list[dict[str, Any]] = []  # The turn as its protocol wants it back.


def made_up_id(position: int) -> str:
    """Nine letters and digits, which is the only form that Mistral takes."""
    return f"call{position:05d}"
