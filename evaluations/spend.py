"""The daily spend cap: what has gone today, and what probe rate the rest allows."""

from msgspec import Struct

from routes.specs import ProbingSpec

BURST_SHARE = 0.2
ROUTINE = ("routine", "recheck", "check")
HAND = "hand"


class Ledger(Struct):
    day: int = 0  # Days since 1970, in UTC.
    spent_usd: float = 0.0
    burst_usd: float = 0.0  # The part of it that went on bursts.
    mean_usd: float | None = None  # What a scheduled probe has cost of late.
    subjects: int = 0  # How many pairs of route and suite are being probed.
    capped: bool = False  # The cap has stopped a probe that was due.


class Forecast(Struct, frozen=True, kw_only=True):
    spent_today_usd: float
    daily_usd: float
    probe_usd: float
    wanted_daily_usd: float  # What the configured rate would cost.
    projected_daily_usd: float
    per_route_per_hour: float
    allowed_per_route_per_hour: float
    binds: bool
    reached: bool


def open_day(ledger: Ledger, now: float) -> None:
    if (day := int(now // 86_400)) > ledger.day:
        ledger.day, ledger.spent_usd, ledger.burst_usd, ledger.capped = day, 0.0, 0.0, False


def charge(ledger: Ledger, purpose: str, cost_usd: float) -> None:
    ledger.spent_usd += cost_usd
    if purpose not in (*ROUTINE, HAND):
        ledger.burst_usd += cost_usd


def note_cost(ledger: Ledger, cost_usd: float) -> None:
    mean = cost_usd if ledger.mean_usd is None else ledger.mean_usd
    ledger.mean_usd = mean + 0.05 * (cost_usd - mean)


def affords(ledger: Ledger, probing: ProbingSpec, cost_usd: float) -> bool:
    return not cost_usd or ledger.spent_usd + cost_usd <= probing.daily_usd


def affords_bursts(ledger: Ledger, probing: ProbingSpec) -> bool:
    return ledger.burst_usd <= BURST_SHARE * probing.daily_usd


def forecast(ledger: Ledger, probing: ProbingSpec) -> Forecast:
    """Routine probes are slowed until they fit their share of the cap, evenly through the day."""
    cost = ledger.mean_usd or 0.0
    wanted = probing.per_route_per_hour * 24 * ledger.subjects * cost
    projected = min(wanted, (1 - BURST_SHARE) * probing.daily_usd)
    return Forecast(
        spent_today_usd=ledger.spent_usd,
        daily_usd=probing.daily_usd,
        probe_usd=cost,
        wanted_daily_usd=wanted,
        projected_daily_usd=projected,
        per_route_per_hour=probing.per_route_per_hour,
        allowed_per_route_per_hour=probing.per_route_per_hour
        * (projected / wanted if wanted else 1),
        binds=projected < wanted,
        reached=ledger.capped,
    )
