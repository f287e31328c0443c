"""Rule 1: whether each capability is only declared, or verified or refuted by probes."""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct

from routeproof_client.verdicts import Verdict

PLAIN = "plain"  # Replies that are not streamed. Every route is taken to declare them.
REFUTED_AFTER = 3
RESTORED_AFTER = 2
MODE_RUN = 4  # Failures in one mode, beside as many successes in the other, refute that mode.
# In gaps between a route's probes: at the default rate, a day and two hours.
VERIFIED_GAPS, REFUTED_GAPS = 288, 24

_SHOWN_BY_PROBES = ("tools", "streaming", PLAIN)
_REFUSALS = ("unsupported", "bad_request")
_MODE_FAULTS = (*_REFUSALS, "broken_stream", "malformed_response", "server_error", "timeout")


class Ability(Struct, omit_defaults=True):
    state: Literal["declared", "verified", "refuted"] = "declared"
    passes: int = 0  # Both count runs.
    fails: int = 0
    checked_at: float = 0.0
    unclear: bool = False  # The last check showed nothing either way.
    detail: str = ""  # The last failure.


class Abilities(Struct, omit_defaults=True):
    of: dict[str, Ability] = {}
    since: float = 0.0  # Probes that began before this met another endpoint.

    def __getitem__(self, capability: str) -> Ability:
        return self.of.setdefault(capability, Ability())

    @property
    def refuted(self) -> frozenset[str]:
        return frozenset(name for name, ability in self.of.items() if ability.state == "refuted")


def observe_check(abilities: Abilities, capability: str, verdict: Verdict, *, at: float) -> None:
    ability = abilities[capability]
    failed = verdict.outcome in ("wrong", "breach") or verdict.reason in _REFUSALS
    passed = verdict.outcome == "pass"
    if capability == "tools":  # Breaches never refute it: they block.
        failed = verdict.reason == "unsupported"
        passed |= verdict.outcome in ("wrong", "breach") and ability.state == "refuted"
    ability.checked_at, ability.unclear = at, not (failed or passed)
    if passed:
        _pass(ability, at)
    elif failed:
        _fail(ability, verdict, at)
        if ability.fails >= REFUTED_AFTER:
            ability.state = "refuted"


def observe_probe(
    abilities: Abilities, verdict: Verdict, *, at: float, streamed: bool, owed_calls: bool
) -> None:
    """What an ordinary probe shows of `tools`, and of the mode that it ran in."""
    mode, other = abilities["streaming"], abilities[PLAIN]
    if not streamed:
        mode, other = other, mode
    # A refusal of a streamed probe may be about streaming.
    about_tools = verdict.reason == "unsupported" and (not streamed or other.state == "refuted")
    if owed_calls and (verdict.outcome == "pass" or about_tools):
        observe_check(abilities, "tools", verdict, at=at)

    if verdict.outcome in ("pass", "wrong"):
        # A hollow mode passes the cases that owe no call, so those do not end a run of failures.
        if owed_calls or not mode.fails:
            _pass(mode, at)
    elif verdict.reason in _MODE_FAULTS or (verdict.outcome == "breach" and streamed):
        _fail(mode, verdict, at)
    elif verdict.outcome == "breach":
        mode.passes = 0  # Plain breaches block, and cannot vouch against streaming either.
    for failing, working in ((mode, other), (other, mode)):
        recent = working.checked_at >= failing.checked_at
        if failing.fails >= MODE_RUN and working.passes >= MODE_RUN and recent:
            failing.state = "refuted"


def checks_due(
    abilities: Abilities, declared: Collection[str], interval_s: float
) -> dict[str, float]:
    """When each capability next needs a check of its own."""
    due = {}
    for name in (*declared, PLAIN):
        ability = abilities.of.get(name) or Ability()
        if ability.state == "refuted":
            gaps = 0.05 if ability.passes and not ability.unclear else REFUTED_GAPS
        elif name in _SHOWN_BY_PROBES:
            continue
        elif ability.unclear:
            gaps = 1
        else:
            gaps = VERIFIED_GAPS if ability.passes else 0.05
        due[name] = ability.checked_at + gaps * interval_s
    return due


def _pass(ability: Ability, at: float) -> None:
    ability.passes, ability.fails, ability.checked_at = ability.passes + 1, 0, at
    if ability.state != "refuted" or ability.passes >= RESTORED_AFTER:
        ability.state, ability.detail = "verified", ""


def _fail(ability: Ability, verdict: Verdict, at: float) -> None:
    ability.passes, ability.fails, ability.checked_at = 0, ability.fails + 1, at
    ability.detail = verdict.detail or verdict.reason
