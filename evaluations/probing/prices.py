"""What a probe costs."""

from functools import lru_cache

from routes.specs import Price, ProviderSpec, RouteSpec

UNKNOWN_PRICE = Price(input=5, output=25)
CHARACTERS_A_TOKEN = 3.5
# Above a built-in case's mean, with room for some reasoning.
_GUESSED_INPUT, _GUESSED_OUTPUT, _GUESSED_TURNS = 1_000, 400, 2


def price_of(route: RouteSpec, provider: ProviderSpec) -> Price:
    if provider.protocol == "http-json":
        return Price(request=route.price.request if route.price else 0)
    return route.price or _listed_price(provider.base_url, route.model)


@lru_cache(maxsize=4096)
def _listed_price(base_url: str, model: str) -> Price:
    from genai_prices import Usage, calc_price  # Slow to import. Only its bundled data is used.

    usage = Usage(input_tokens=1_000, output_tokens=1_000)
    for url in (base_url, None):
        try:
            listed = calc_price(usage, model, provider_api_url=url)
        except (LookupError, ValueError):
            continue
        sent, made = listed.input_price, listed.output_price
        return Price(
            input=float(sent * 1_000),
            output=float(made * 1_000),
            request=max(float(listed.total_price - sent - made), 0),
        )
    return UNKNOWN_PRICE


def cost(price: Price, input_tokens: int, output_tokens: int, requests: int) -> float:
    by_token = input_tokens * price.input + output_tokens * price.output
    return by_token / 1e6 + requests * price.request


def guess_tokens(characters: int) -> int:
    return round(characters / CHARACTERS_A_TOKEN)


def estimate_cost(route: RouteSpec, provider: ProviderSpec) -> float:
    """A cautious guess at one probe's cost in US dollars, for a route that has had none."""
    turns = 1 if provider.protocol == "http-json" else _GUESSED_TURNS
    output = min(_GUESSED_OUTPUT, turns * route.max_tokens)
    return cost(price_of(route, provider), _GUESSED_INPUT, output, turns)
