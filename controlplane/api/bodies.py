"""Request bodies, within stated limits."""

from collections.abc import Callable, Mapping
from typing import IO, Any, TypeVar

import msgspec
from rest_framework.parsers import BaseParser

from controlplane.config.reading import MAX_DEPTH, MAX_VALUES
from routes.validation import Invalid

T = TypeVar("T")


class BoundedJson(BaseParser):
    media_type = "application/json"

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        body = stream.read()
        # Counted before parsing, since each bracket may become an object in memory.
        if body.count(b"[") + body.count(b"{") + body.count(b",") > 2 * MAX_VALUES:
            raise Invalid(("", f"The body has over {MAX_VALUES:,} values."))
        data = decoded(msgspec.json.decode, body)
        level = [data]
        for _ in range(MAX_DEPTH + 1):
            level = [child for value in level for child in _children(value)]
        if level:
            raise Invalid(("", f"The body is nested more than {MAX_DEPTH} deep."))
        return data


def decoded(decode: Callable[[bytes], T], body: bytes) -> T:
    try:
        return decode(body.removeprefix(b"\xef\xbb\xbf"))
    except RecursionError:
        raise Invalid(("", f"The body is nested more than {MAX_DEPTH} deep.")) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Invalid(("", f"{error}.")) from None


def _children(value: Any) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
