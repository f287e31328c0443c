"""One check for each capability, and the ping that liveness chains use."""

import base64
import struct
import zlib
from random import Random
from typing import Any

from evaluations.suites.builtin import template
from evaluations.suites.specs import CaseSpec

_RGB = {"red": (230, 0, 0), "green": (0, 170, 0), "blue": (0, 0, 230), "yellow": (255, 230, 0)}
_SIDE = 96


class CheckSpec(CaseSpec):
    """A case with demands that an operator's cases cannot make."""

    png: str = ""  # In base64, shown with the prompt.
    response_schema: dict[str, Any] | None = None
    in_one_turn: bool = False
    must_stream: bool = False  # Where a stream is asked for, one whole body will not do.


def _stock(slot: str) -> dict[str, Any]:
    return {"tool": "get_stock", "arguments": {"sku": slot}}


def _record(**fields: Any) -> dict[str, Any]:
    closed = {"required": [*fields], "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}


_CHECKS: dict[str, dict[str, Any]] = {
    "tools": {
        "prompt": "Get the stock of {sku}.",
        "tools": ["get_stock"],
        "calls": [_stock("{sku}")],
    },
    "parallel_tools": {
        "prompt": "Get the stock of {sku1} and {sku2}. Make both calls at once, in this turn.",
        "tools": ["get_stock"],
        "calls": [_stock("{sku1}"), _stock("{sku2}")],
        "in_one_turn": True,
    },
    # The prompt does not name the fields, so only a route that applies the schema can pass.
    "structured_output": {
        "prompt": "Record this as JSON: we have {low} units of {sku}.",
        "response_schema": _record(item_sku={"type": "string"}, unit_count={"type": "integer"}),
        "answer": {"schema": _record(item_sku={"const": "{sku}"}, unit_count={"const": "{low}"})},
    },
    "streaming": {"prompt": "Say hello to visitor {code}.", "stream": True, "must_stream": True},
    "vision": {
        "prompt": "Name the colour of each half of this image, in two words. (Request {code})",
        "answer": {
            "contains": ["{colour1}", "{colour2}"],
            "excludes": ["{colour3}", "{colour4}"],
        },
    },
    "ping": {"prompt": "Reply with OK. (Ping {code})"},
}
TEMPLATES = {name: template({"name": name, **check}) for name, check in _CHECKS.items()}


def make_check(capability: str, rng: Random) -> CaseSpec:
    return check_from(TEMPLATES[capability].draw(rng))


def make_ping(rng: Random) -> CaseSpec:
    """Any reply that is not empty passes."""
    return make_check("ping", rng)


def check_from(case: dict[str, Any]) -> CheckSpec:
    if case["name"] == "vision":
        case = {**case, "png": _halves(*case["answer"]["contains"])}
    return CheckSpec.parse(case)


def _halves(left: str, right: str) -> str:
    row = b"\0" + b"".join(bytes(_RGB[colour]) * (_SIDE // 2) for colour in (left, right))
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", _SIDE, _SIDE, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(row * _SIDE),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + b"".join(framed)).decode()
