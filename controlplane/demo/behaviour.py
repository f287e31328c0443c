"""How a simulated model behaves."""

from collections import Counter
from random import Random
from typing import Literal

from msgspec import Struct

from routeproof_client.verdicts import OUTCOME_OF
from routes.specs import CAPABILITIES

# A fault is named for the reason that it earns. `no_tool_call` is the hollow route.
FAULTS = tuple(r for r in OUTCOME_OF if r not in ("ok", "grader_failed", "no_call_owed"))


class Behaviour(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    latency_ms: float = 0  # Before each turn's first output.
    jitter: float = 0  # Latency varies by up to this share, either way.
    fault: str | None = None  # What it does when it fails; `wrong_arguments` by default.
    pass_rate: float | None = None  # Of probes, not turns. By default 0 with a fault, else 1.
    seed: int | None = None  # Without one, failures are evenly spaced.
    only: Literal["streamed", "plain"] | None = None  # It fails only in this mode,
    cases: tuple[str, ...] = ()  # and only on these cases.
    lacks: tuple[str, ...] = ()  # Capabilities.
    parallel: bool = True  # It makes independent calls in one turn.
    usage: bool = True  # It reports tokens.
    key: str | None = None  # It answers 401 unless the request holds this.
    refuses: tuple[str, ...] = ()  # Request fields that get a 400, such as `max_tokens`.
    retry_after_s: float | None = None  # Sent with a 429.

    def __post_init__(self) -> None:
        if self.fault not in (None, *FAULTS):
            raise ValueError(f"`fault` is one of: {', '.join(FAULTS)}.")
        if set(self.lacks) - set(CAPABILITIES):
            raise ValueError(f"`lacks` takes: {', '.join(CAPABILITIES)}.")
        if not 0 <= (self.pass_rate or 0) <= 1:
            raise ValueError("`pass_rate` is from 0 to 1.")


class Dice:
    """Decides which of one model's probes fail."""

    def __init__(self, behaviour: Behaviour) -> None:
        self.behaviour = behaviour
        self._outcomes, self._delays = Random(behaviour.seed), Random(behaviour.seed or 0)
        self._thrown: Counter[bool] = Counter()

    def delay_s(self) -> float:
        spread = self._delays.uniform(-1, 1) * self.behaviour.jitter
        return self.behaviour.latency_ms * (1 + spread) / 1000

    def fault(self, case: str | None, streamed: bool, is_check: bool) -> str | None:
        """Checks and pings are counted apart, so that they do not disturb a suite's spacing."""
        behaviour = self.behaviour
        if behaviour.only not in (None, "streamed" if streamed else "plain"):
            return None
        if behaviour.cases and case not in behaviour.cases:
            return None
        rate = float(not behaviour.fault) if behaviour.pass_rate is None else behaviour.pass_rate
        if behaviour.seed is None:
            self._thrown[is_check] += 1
            number, failing = self._thrown[is_check], 1 - rate + 1e-12
            fails = int(number * failing) > int((number - 1) * failing)
        else:
            fails = self._outcomes.random() >= rate
        return (behaviour.fault or "wrong_arguments") if fails else None
