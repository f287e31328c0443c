"""What an application says about a request, beyond what its body shows."""

import random
from collections.abc import Mapping
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta, Struct, field

from routeproof_client.reports import Word

HEADER_PREFIX = "routeproof-"


class Needs(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    budget_ms: Annotated[int, Meta(ge=1, le=86_400_000)] | None = None
    require: tuple[str, ...] = ()
    context_tokens: Annotated[int, Meta(ge=1)] | None = None
    segment: Word | None = None
    expect_call: bool = False  # A tool call is owed, though `tool_choice` does not force one.
    # Decides exploration. The turns of one task share it, so that they stay on one route.
    draw: float = field(default_factory=random.random)

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        try:
            return msgspec.convert(values, cls, strict=False)
        except msgspec.ValidationError as error:
            raise ValueError(str(error).replace("$.", "")) from None

    @classmethod
    def from_headers(cls, headers: Mapping[str, str]) -> Self:
        """`Routeproof-Budget-Ms: 2000` is `budget_ms=2000`, and so on."""
        values: dict[str, Any] = {
            name.lower().removeprefix(HEADER_PREFIX).replace("-", "_"): value.strip()
            for name, value in headers.items()
            if name.lower().startswith(HEADER_PREFIX)
        }
        if "require" in values:
            values["require"] = values["require"].replace(",", " ").split()
        values.pop("draw", None)
        return cls.checked(values)
