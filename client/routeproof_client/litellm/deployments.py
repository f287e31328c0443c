"""What a LiteLLM deployment really calls. The import and the plugin must agree on that."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from routeproof_client.chain import Chain, Hop
from routeproof_client.choice import ranked_hops

GEMINI_VERSION = re.compile(r"/v\d+(alpha|beta)?\d*$")

# LiteLLM's prefix: the address and the key's variable where a deployment gives none.
PROVIDERS: dict[str, tuple[str | None, str | None]] = {
    "anthropic": ("https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    "azure": (None, "AZURE_API_KEY"),
    "cerebras": ("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    "custom_openai": (None, None),
    "dashscope": ("https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"),
    "deepinfra": ("https://api.deepinfra.com/v1/openai", "DEEPINFRA_API_KEY"),
    "deepseek": ("https://api.deepseek.com/beta", "DEEPSEEK_API_KEY"),
    "fireworks_ai": ("https://api.fireworks.ai/inference/v1", "FIREWORKS_AI_API_KEY"),
    "gemini": ("https://generativelanguage.googleapis.com", "GEMINI_API_KEY"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "hosted_vllm": (None, None),
    "litellm_proxy": (None, None),
    "lm_studio": (None, None),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "moonshot": ("https://api.moonshot.ai/v1", "MOONSHOT_API_KEY"),
    "nebius": ("https://api.studio.nebius.ai/v1", "NEBIUS_API_KEY"),
    "novita": ("https://api.novita.ai/v3/openai", "NOVITA_API_KEY"),
    "nvidia_nim": ("https://integrate.api.nvidia.com/v1", "NVIDIA_NIM_API_KEY"),
    "ollama": ("http://localhost:11434", None),
    "ollama_chat": ("http://localhost:11434", None),
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "openai_like": (None, None),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "perplexity": ("https://api.perplexity.ai", "PERPLEXITYAI_API_KEY"),
    "sambanova": ("https://api.sambanova.ai/v1", "SAMBANOVA_API_KEY"),
    "together_ai": ("https://api.together.ai/v1", "TOGETHERAI_API_KEY"),
    "vercel_ai_gateway": ("https://ai-gateway.vercel.sh/v1", "VERCEL_AI_GATEWAY_API_KEY"),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY"),
    "zai": ("https://api.z.ai/api/paas/v4", "ZAI_API_KEY"),
}
_BARE_MODELS = {"openai": r"gpt-|chatgpt-|ft:gpt-|o\d", "anthropic": r"claude-"}
_REQUEST_PATHS = {"anthropic": r"/v1(/messages)?$", "gemini": GEMINI_VERSION.pattern}


class Unsupported(ValueError):
    """A deployment that no route can stand for. The message says why."""


class Endpoint(NamedTuple):
    prefix: str
    protocol: str
    base_url: str
    model: str
    extra_body: Mapping[str, Any]


def endpoint_of(params: Mapping[str, Any]) -> Endpoint:
    """`params` is a deployment's `litellm_params`, with its variables filled in."""
    prefix, model = _split(params)
    address = params.get("api_base") or params.get("base_url") or PROVIDERS[prefix][0]
    if not isinstance(address, str):
        raise Unsupported("it has no `api_base`")
    protocol = prefix if prefix in ("anthropic", "gemini") else "openai-chat"
    if prefix in ("openai", "azure") and model.startswith("responses/"):
        protocol, model = "openai-responses", model.removeprefix("responses/")
    address = address.strip().rstrip("/")
    if prefix == "azure":  # Its v1 API is the one that takes no `api-version`.
        address = re.sub(r"/openai(/.*)?$", "", address) + "/openai/v1"
    elif prefix.startswith("ollama"):
        address = address.removesuffix("/v1") + "/v1"
    elif prefix == "fireworks_ai" and not model.startswith("accounts/"):
        model = f"accounts/fireworks/models/{model}"
    return Endpoint(prefix, protocol, address, model, params.get("extra_body") or {})


def identity(target: Endpoint | Hop) -> tuple[str, ...]:
    """Equal for a hop and a deployment that call the same thing, however each is spelled."""
    url = urlsplit(target.base_url.rstrip("/"))
    path = re.sub(_REQUEST_PATHS.get(target.protocol, r"/chat/completions$"), "", url.path)
    pins = json.dumps(target.extra_body, sort_keys=True, default=str)
    return (target.protocol, url.scheme, url.netloc.lower(), path, target.model, pins)


def _split(params: Mapping[str, Any]) -> tuple[str, str]:
    model = params.get("model")
    if not isinstance(model, str) or not model:
        raise Unsupported("it has no `model`")
    if "*" in model:
        raise Unsupported("a wildcard names no one model to probe")
    prefix = params.get("custom_llm_provider") or ("/" in model and model.partition("/")[0])
    prefix = prefix or next((p for p, start in _BARE_MODELS.items() if re.match(start, model)), "")
    if not prefix:
        raise Unsupported("its model does not name a provider, as `openai/NAME` does")
    if not isinstance(prefix, str) or prefix not in PROVIDERS:
        raise Unsupported(f"Routeproof cannot call LiteLLM's `{str(prefix)[:30]}` provider")
    return prefix, model.removeprefix(f"{prefix}/")


class Deployments:
    """Finds a route among a router's deployments: by `model_info.id`, else by what it calls."""

    def __init__(self, model_list: Iterable[Mapping[str, Any]]) -> None:
        self._groups: dict[str, str] = {}
        self._by_identity: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for deployment in model_list:
            info = deployment["model_info"]
            if info.get("team_id") or info.get("blocked"):
                continue  # A team's own deployment is not for others, and a paused one is for none.
            self._groups[info["id"]] = deployment["model_name"]
            try:
                found = identity(endpoint_of(deployment["litellm_params"]))
            except ValueError:
                continue
            self._by_identity[found].append(info["id"])

    def ids(self, chain: str, hop: Hop) -> list[str]:
        if hop.route in self._groups:
            return [hop.route]
        ids = self._by_identity.get(identity(hop), [])
        return [id for id in ids if self._groups[id] == chain] or ids

    def obstacle(self, chain: str, hop: Hop) -> str | None:
        return None if self.ids(chain, hop) else "no_deployment"

    def routes(self, chain: Chain) -> dict[str, str]:
        """The route that each deployment stands for, by id. A skipped one may have only a name."""
        hops = ranked_hops(chain)
        named = {skip.route: skip.route for skip in chain.skipped if skip.route in self._groups}
        return named | {id: hop.route for hop in hops for id in self.ids(chain.chain, hop)}

    def pick(self, chain: str, hop: Hop) -> str:
        """Several deployments of one route, as with several keys, share its load."""
        return random.choice(self.ids(chain, hop))
