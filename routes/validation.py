"""The field types and the base class behind every piece of config."""

import json
import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._:@+-]{0,99}"


class Invalid(Exception):
    """A request that was refused, with each problem as a place and what to do about it."""

    def __init__(self, *problems: tuple[str, str]) -> None:
        self.problems = problems
        super().__init__("\n".join(f"{at}: {text}" if at else text for at, text in problems))


class Written:
    """A number or boolean from a file that remembers its spelling, as `3.10` must."""

    def __init__(self, value: float | bool, text: str) -> None:
        self.value, self.text = value, text

    def __repr__(self) -> str:
        return self.text


def plain(value: Any) -> Any:
    """The same data with each `Written` as its value."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, str):
        return str(value)  # The reader marks some words with a subclass, which encoders refuse.
    return value.value if isinstance(value, Written) else value


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of an error message: the nearest known word, or else the choices."""
    choices = sorted(known)
    if close := get_close_matches(word, choices, n=1):
        return f"Did you mean `{close[0]}`?"
    more = ", ..." if len(choices) > 20 else ""
    return f"Choose from: {', '.join(choices[:20])}{more}." if choices else "There are none yet."


def one_of(*known: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        if value not in known:
            raise ValueError(f"`{value}` is not known. {suggest(str(value), known)}")
        return value

    return BeforeValidator(check)


def _as_text(value: Any) -> Any:
    if isinstance(value, Written):
        return value.text
    if isinstance(value, str) and "\x00" in value:
        raise ValueError("Remove the NUL character.")
    return json.dumps(value) if isinstance(value, int | float) else value


def _as_number(value: Any) -> Any:
    if isinstance(value := plain(value), bool):
        raise ValueError("Give a number.")
    return value


def _as_json(value: Any) -> Any:
    value = plain(value)
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    return value


def _as_name(value: str) -> str:
    if not re.fullmatch(NAME_PATTERN, value):
        raise ValueError(
            "A name is up to 100 letters, digits and `. _ : @ + -`, "
            "and starts with a letter or digit."
        )
    return value


Text = Annotated[str, Field(max_length=1_000_000), BeforeValidator(_as_text)]
Line = Annotated[str, Field(max_length=2_000), BeforeValidator(_as_text), AfterValidator(str.strip)]
Name = Annotated[Line, AfterValidator(_as_name)]
Count = Annotated[int, Field(ge=1, le=2_000_000_000), BeforeValidator(_as_number)]
Amount = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False), BeforeValidator(_as_number)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_as_number)]
Flag = Annotated[bool, BeforeValidator(plain)]
Json = Annotated[Any, BeforeValidator(_as_json)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(_as_json)]


class Spec(BaseModel):
    """Fields use the types above, which read a scalar as the field needs it."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _name_mistyped_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = {field.alias or name for name, field in cls.model_fields.items()}
        if unknown := [str(key) for key in data if key not in known]:
            raise ValueError(" ".join(cls._unknown_key(key, known) for key in unknown[:10]))
        return data

    @classmethod
    def _unknown_key(cls, key: str, known: set[str]) -> str:
        return f"Unknown key `{key[:60]}`. {suggest(key, known)}"

    @classmethod
    def parse(cls, data: Any) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise Invalid(
                *((_place(data, item["loc"]), _advice(item)) for item in error.errors()[:50])
            ) from None

    def dump(self) -> dict[str, Any]:
        """What a person would write: defaults are left out."""
        return self.model_dump(mode="json", exclude_defaults=True, by_alias=True)


def _place(data: Any, path: tuple[int | str, ...]) -> str:
    """`routes[kimi].price` rather than `routes.17.price`."""
    place = ""
    for step in path:
        if isinstance(step, int):
            data = data[step] if isinstance(data, list) and step < len(data) else None
            name = data.get("name") if isinstance(data, dict) else None
            place += f"[{name if isinstance(name, str) and name else step}]"
        else:
            data = data.get(step) if isinstance(data, dict) else None
            place += f".{step}"
    return place.removeprefix(".")


def _advice(error: Any) -> str:
    # The value itself is never repeated: it may be a key in the wrong place.
    if error["input"] is None and error["type"].endswith("_type"):
        return "This is empty. Give it a value, or remove it."
    plainer = {
        "missing": "This is required.",
        "model_type": "Give a mapping of keys to values.",
        "dict_type": "Give a mapping of keys to values.",
        "list_type": "Give a list, such as [a, b].",
    }
    message = plainer.get(error["type"]) or str(error["msg"]).removeprefix("Value error, ")
    return message if message.endswith((".", "?")) else f"{message}."
