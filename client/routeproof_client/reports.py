"""What a gateway tells the control plane about live requests. It holds no prompt or reply text."""

from typing import Annotated

from msgspec import Meta, Struct

from routeproof_client.verdicts import REASONS, Outcome

MAX_REQUESTS = 5_000
MAX_ATTEMPTS = 50

# A gateway names itself and its client on each poll.
GATEWAY_HEADER = "Routeproof-Gateway"
CLIENT_HEADER = "Routeproof-Client"

Word = Annotated[str, Meta(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]*$")]


class Attempt(Struct, omit_defaults=True):
    route: Word
    outcome: Outcome
    reason: str
    latency_ms: Annotated[float, Meta(ge=0, le=86_400_000)] | None = None
    score: Annotated[float, Meta(ge=0, le=1)] | None = None

    def __post_init__(self) -> None:
        if self.reason not in REASONS[self.outcome]:
            allowed = ", ".join(REASONS[self.outcome])
            raise ValueError(f"The reason for `{self.outcome}` must be one of: {allowed}")


class Request(Struct, omit_defaults=True):
    chain: Word
    attempts: Annotated[list[Attempt], Meta(max_length=MAX_ATTEMPTS)]  # In the order tried.
    version: int | None = None
    segment: Word | None = None


class Unapplied(Struct, frozen=True):
    """A hop that the gateway had to pass over, such as for want of a key."""

    chain: Word
    route: Word
    reason: Word


class Batch(Struct, omit_defaults=True):
    batch_id: Word
    gateway: Word
    requests: Annotated[list[Request], Meta(max_length=MAX_REQUESTS)]
    unapplied: Annotated[list[Unapplied], Meta(max_length=1_000)] = []
