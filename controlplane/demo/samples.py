"""Makes a value that fits a JSON Schema of the ordinary kind."""

import math
from typing import Any

from routeproof_client.wire.loose import obj


def sample(schema: Any, given: Any = None, root: Any = None, depth: int = 0) -> Any:
    """Keeps what is `given`, and fills in whatever else is required."""
    schema, root = obj(schema), root or schema
    if depth > 20 or not isinstance(given, dict | list | None):
        return given
    if reference := schema.get("$ref"):
        target = root
        for step in reference.split("/")[1:]:
            target = obj(target).get(step)
        return sample(target, given, root, depth + 1)
    if choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return sample(schema | choices[0] | dict.fromkeys(_BRANCHES), given, root, depth + 1)
    if given is None and ("const" in schema or schema.get("enum")):
        return schema["const"] if "const" in schema else schema["enum"][0]

    kind = schema.get("type", "object" if "properties" in schema else "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if isinstance(given, dict) or (given is None and kind == "object"):
        known, fields = obj(given), obj(schema.get("properties"))
        return {
            name: sample(fields.get(name), known.get(name), root, depth + 1)
            for name in [*known, *schema.get("required", [])]
        }
    if isinstance(given, list) or kind == "array":
        items = [None] * schema.get("minItems", 0) if given is None else given
        return [sample(schema.get("items"), item, root, depth + 1) for item in items]
    if kind in ("integer", "number"):
        least = max(schema.get("minimum", 1), schema.get("exclusiveMinimum", 0) + 1)
        return min(math.ceil(least), schema.get("maximum", math.inf))
    text = "example".ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]
    return {"boolean": True, "null": None}.get(kind, text)


_BRANCHES = ("anyOf", "oneOf", "allOf")


def altered(value: Any, schema: Any) -> Any:
    """Another value of the same shape, or the same where there is no other."""
    schema = obj(schema)
    if choices := schema.get("enum"):
        return next((choice for choice in choices if choice != value), value)
    if isinstance(value, dict):
        fields = obj(schema.get("properties"))
        return {name: altered(item, fields.get(name)) for name, item in value.items()}
    if isinstance(value, list):
        return [altered(item, schema.get("items")) for item in value]
    if isinstance(value, str):
        return value[:-1] + ("1" if value.endswith("0") else "0")
    if isinstance(value, bool):
        return not value
    return value if value is None else value + 1
