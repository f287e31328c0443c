"""The built-in `tool-contract` suite. Its cases are in `tool_contract.yaml`."""

from importlib.resources import files
from random import Random
from typing import Any

import yaml

from evaluations.suites.specs import CaseSpec, ToolSpec
from evaluations.suites.templates import Template

_SUITE = yaml.load(
    files("evaluations.suites").joinpath("tool_contract.yaml").read_bytes(), yaml.CSafeLoader
)


def _schema(shape: Any) -> dict[str, Any]:
    """A type's name, a list of one shape, a list of choices, or a mapping of required fields."""
    if isinstance(shape, str):
        return {"type": shape}
    if isinstance(shape, list):
        if len(shape) == 1:
            return {"type": "array", "items": _schema(shape[0])}
        return {"type": "string", "enum": shape}
    fields = {name: _schema(inner) for name, inner in shape.items()}
    return {"type": "object", "properties": fields, **({"required": [*fields]} if fields else {})}


TOOLS = {
    name: ToolSpec(name=name, description=description, parameters=_schema(shape))
    for name, (description, shape) in _SUITE["tools"].items()
}


def template(case: dict[str, Any]) -> Template:
    """Of a case that lists built-in tools by name."""
    tools = [TOOLS[name] for name in case.get("tools", [])]
    return Template({"system": _SUITE["system"] if tools else "", **case, "tools": tools})


TEMPLATES = {case["name"]: template(case) for case in _SUITE["cases"]}
CASE_NAMES = tuple(TEMPLATES)


def make_case(name: str, rng: Random) -> CaseSpec:
    return CaseSpec.parse(TEMPLATES[name].draw(rng))
