"""The vocabulary that probes and gateways share: an outcome and the reason for it."""

from typing import Literal

from msgspec import Struct

Outcome = Literal["pass", "wrong", "breach", "unavailable", "inconclusive", "unjudged"]

REASONS: dict[Outcome, tuple[str, ...]] = {
    "pass": ("ok",),
    "wrong": ("wrong_tool", "wrong_arguments", "unneeded_call", "wrong_answer"),
    "breach": (
        "no_tool_call",
        "tool_call_in_text",
        "unknown_tool",
        "invalid_json",
        "schema_violation",
        "empty_reply",
        "no_stop",
    ),
    "unavailable": (
        "timeout",
        "unreachable",
        "rate_limited",
        "server_error",
        "broken_stream",
        "malformed_response",
    ),
    "inconclusive": (
        "auth",
        "quota",
        "bad_request",
        "unknown_model",
        "unsupported",
        "truncated",
        "content_filter",
        "grader_failed",
    ),
    "unjudged": ("no_call_owed",),
}
OUTCOME_OF: dict[str, Outcome] = {
    reason: outcome for outcome, reasons in REASONS.items() for reason in reasons
}
# Only these are the route's own doing, so only these move its quality.
SCORED: frozenset[Outcome] = frozenset({"pass", "wrong", "breach"})


class Verdict(Struct, frozen=True):
    """A reason fixes its outcome, so the two cannot disagree."""

    reason: str
    detail: str = ""  # One sentence for a person: what was expected and what came.

    @property
    def outcome(self) -> Outcome:
        return OUTCOME_OF[self.reason]
