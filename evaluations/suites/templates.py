"""Cases with `{slots}` that take fresh random values on each run, so that no cache can answer."""

import re
from collections.abc import Callable
from functools import cached_property
from random import Random
from typing import Any

Value = str | int | float

_SLOT = re.compile(r"\{([a-z]+\d?)\}")
_LETTERS = "BCDFGHJKMNPQRTVWXZ"  # No vowels, so no words; nothing that looks like a digit.


def _code(prefix: str) -> Callable[[Random], Value]:
    return lambda rng: f"{prefix}{rng.randint(10_000, 99_999)}"


def _among(choices: str) -> Callable[[Random], Value]:
    return lambda rng: rng.choice(choices.split())


# A slot's name, less any digit at its end, is its kind. Numbers stay under 1,000, where every
# locale writes them alike.
_KINDS: dict[str, Callable[[Random], Value]] = {
    "order": _code("A-"),
    "sku": _code("KX"),  # Not "SKU", which a model may fairly take for a label and drop.
    "ticket": _code("T"),
    "customer": _code("C"),
    "invoice": _code("VB"),
    "job": _code("J"),
    "device": _code("D"),
    "error": _code("E"),
    "code": lambda rng: "".join(rng.choices(_LETTERS, k=2)) + str(rng.randint(1_000, 9_999)),
    "email": lambda rng: f"{rng.choice(['ana', 'li', 'omar'])}{rng.randint(100, 9999)}@example.com",
    "few": lambda rng: rng.randint(2, 9),
    "low": lambda rng: rng.randint(101, 449),
    "high": lambda rng: rng.randint(451, 549),
    "price": lambda rng: rng.randint(10, 89) + rng.choice([0.25, 0.75]),
    "date": lambda rng: f"2035-{rng.randint(1, 12):02d}-{rng.randint(13, 28)}",
    "city": _among("Oslo Lisbon Nairobi Osaka Quito Hanoi Dublin Madrid Toronto Helsinki"),
    "name": _among("Zoë Søren Łucja Inés Müller Çelik Renée Dvořák"),
    "tag": _among("billing login export mobile search upload invoice latency"),
    "priority": _among("low normal high urgent"),
    "colour": _among("red green blue yellow"),
}


class Template:
    """A case as data. A string that is one slot and nothing else takes that slot's type.

    Values that only tools give are drawn from those in the question. A model cannot work them
    out, but a simulated provider can rebuild the whole case from the request.
    """

    def __init__(self, case: dict[str, Any]) -> None:
        self.case = case
        said = [message.get("content", "") for message in case.get("messages", [])]
        self._question = question_of(case.get("system", ""), [*said, case["prompt"]])
        self._asked = list(dict.fromkeys(_SLOT.findall(self._question)))
        self._hidden = sorted(set(_SLOT.findall(repr(case))) - set(self._asked))

    def draw(self, rng: Random) -> dict[str, Any]:
        return self._filled(_drawn(self._asked, {}, rng))

    def recognise(self, question: str) -> dict[str, Any] | None:
        """The case that asks this question, if this template made it."""
        if not (found := self._pattern.fullmatch(question)):
            return None
        values = zip(_SLOT.findall(self._question), found.groups(), strict=True)
        return self._filled({slot: _typed(text) for slot, text in values})

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(r"(\S{1,40})".join(map(re.escape, _SLOT.split(self._question)[::2])))

    def _filled(self, asked: dict[str, Value]) -> dict[str, Any]:
        values = _drawn(self._hidden, asked, Random(repr(asked))) if self._hidden else asked
        # Tools are the same on every run.
        return {k: v if k == "tools" else _fill(v, values) for k, v in self.case.items()}


def question_of(system: str, messages: list[str]) -> str:
    """All that is said before the model's first turn, as one text."""
    return "\n".join(filter(None, (text.strip() for text in [system, *messages])))


def _drawn(slots: list[str], known: dict[str, Value], rng: Random) -> dict[str, Value]:
    values = dict(known)
    for slot in slots:
        draw = _KINDS[slot.rstrip("0123456789")]
        while (value := draw(rng)) in values.values():
            pass
        values[slot] = value
    return values


def _typed(text: str) -> Value:
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        return text
    return float(text) if "." in text else int(text)


def _fill(data: Any, values: dict[str, Value]) -> Any:
    if isinstance(data, dict):
        return {key: _fill(item, values) for key, item in data.items()}
    if isinstance(data, list):
        return [_fill(item, values) for item in data]
    if not isinstance(data, str) or "{" not in data:
        return data
    if whole := _SLOT.fullmatch(data):
        return values[whole[1]]
    return _SLOT.sub(lambda slot: str(values[slot[1]]), data)
