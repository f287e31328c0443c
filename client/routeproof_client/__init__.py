"""Applies Routeproof's chains in a gateway or an application."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from routeproof_client.client import Routeproof
    from routeproof_client.errors import (
        AllHopsFailed,
        NoEligibleRoute,
        NotReady,
        RouteproofError,
        ToolsRefused,
        UnknownChain,
        UnsupportedRequest,
    )

__version__ = "0.1.0"
__all__ = [
    "AllHopsFailed",
    "NoEligibleRoute",
    "NotReady",
    "Routeproof",
    "RouteproofError",
    "ToolsRefused",
    "UnknownChain",
    "UnsupportedRequest",
]


def __getattr__(name: str) -> Any:
    # The server imports this package for its judge, and should not pay for an HTTP client.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".client" if name == "Routeproof" else ".errors", __name__), name)
