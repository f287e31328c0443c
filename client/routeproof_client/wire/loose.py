"""Reads JSON whose shape nobody has promised: a value of the wrong type counts as absent."""

from string import ascii_letters, digits
from typing import Any

import msgspec

Object = dict[str, Any]
NOT_JSON: Any = object()
_WORD = ascii_letters + digits + "_-+/=.%\\"


def parse(data: bytes | bytearray | str) -> Any:
    try:
        return msgspec.json.decode(data)
    except (ValueError, RecursionError):
        return NOT_JSON


def dump(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def obj(value: Any) -> Object:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Object]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 100_000_000 else None


def excerpt(text: str, limit: int = 200) -> str:
    """Whole words only, so that a cut never leaves part of a key that redaction would miss."""
    line = " ".join(text.split(maxsplit=limit)[:limit])
    if len(line) <= limit:
        return line
    return f"{line[:limit].rstrip(_WORD)}…"
