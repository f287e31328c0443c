"""Describes msgspec types in the OpenAPI document, as drf-spectacular does for pydantic's."""

from typing import Any

import msgspec
from drf_spectacular.extensions import OpenApiSerializerExtension
from drf_spectacular.plumbing import ResolvedComponent


class StructSchema(OpenApiSerializerExtension):  # type: ignore[no-untyped-call]
    target_class = "msgspec.Struct"
    match_subclasses = True

    def get_name(self, auto_schema: Any, direction: Any) -> str:
        return str(self.target.__name__)

    def map_serializer(self, auto_schema: Any, direction: Any) -> Any:
        _, parts = msgspec.json.schema_components(
            [self.target], ref_template="#/components/schemas/{name}"
        )
        if "Skip" in parts:  # On the wire, a skip has its hop's fields beside its own.
            del parts["Skip"]["properties"]["hop"]
            parts["Skip"]["properties"] |= parts["Hop"]["properties"]
        _type_enums(parts)
        own = parts.pop(self.target.__name__)
        for name, schema in parts.items():
            auto_schema.registry.register_on_missing(
                ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, name)  # type: ignore[no-untyped-call]
            )
        return own


def _type_enums(schema: Any) -> None:
    """drf-spectacular needs the type that msgspec leaves to be inferred."""
    if isinstance(schema, dict):
        if isinstance(schema.get("enum"), list):
            schema["type"] = "string"
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        _type_enums(part)
