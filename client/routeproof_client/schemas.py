"""JSON Schema checks that fetch nothing and cannot hang."""

from functools import lru_cache
from typing import Any

import jsonschema_rs
import msgspec

from routeproof_client.wire.loose import excerpt


@lru_cache(maxsize=1024)
def _compiled(schema: bytes) -> jsonschema_rs.Validator | str:
    try:
        return jsonschema_rs.validator_for(
            msgspec.json.decode(schema),
            offline=True,
            validate_formats=False,
            pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000),
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        return excerpt(str(error).partition("\n")[0])


def _validator(schema: Any) -> jsonschema_rs.Validator | str:
    if not isinstance(schema, dict):
        return "A schema is a mapping."
    try:
        return _compiled(msgspec.json.encode(schema))
    except (TypeError, ValueError, RecursionError):
        return "A schema holds only JSON."


def schema_problem(schema: Any) -> str | None:
    """Why this schema cannot be used, or None."""
    validator = _validator(schema)
    return validator if isinstance(validator, str) else None


def violation(schema: Any, value: Any) -> str | None:
    """How the value breaks the schema, or None. What cannot be checked is not the value's fault."""
    validator = _validator(schema)
    if isinstance(validator, str):
        return None
    try:
        validator.validate(value)
    except jsonschema_rs.ValidationError as error:
        if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.BacktrackLimitExceeded):
            return None
        place = ".".join(map(str, error.instance_path))
        return excerpt(f"{place}: {error.message}" if place else error.message)
    except ValueError:
        return None
    return None
