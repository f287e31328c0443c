"""The LiteLLM proxy plugin. Name `routeproof_client.litellm.plugin` among the proxy's callbacks."""

from functools import cache
from typing import Any


@cache
def _plugin() -> Any:
    from routeproof_client.litellm.hooks import Plugin

    return Plugin.from_environment()


def __getattr__(name: str) -> Any:
    # Made on demand: the server reads `deployments`, and has no LiteLLM to import.
    if name != "plugin":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _plugin()
