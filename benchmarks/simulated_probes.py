"""Months of simulated probes, as default retention would have left them.

Rows are written hour by hour, so they lie on disk as they would in use. The last hours also go
through the real estimator, and carry transcripts of real probes of the simulator.
"""

import json
from collections import Counter
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from benchmarks.bulk import insert, resume_numbering, stamp
from controlplane.demo.simulator import Behaviour, Simulator
from evaluations import abilities, evidence, health, retention
from evaluations.books import Books
from evaluations.models import Probe, ProbeTranscript, Rollup
from evaluations.probing.run import ProbeResult, Target, run_probe
from evaluations.results import pack_transcript
from evaluations.suites.specs import CaseSpec
from routes.specs import BUILT_IN_SUITE, ProviderSpec, RouteSpec

PER_HOUR = 12
REASONS = ("ok", "wrong_arguments", "no_tool_call", "server_error")
OK, WRONG, BREACH, UNAVAILABLE = range(len(REASONS))
HOLLOW_EVERY, HOLLOW_HOURS = 50, 2  # One route in so many has just turned hollow.
TOKENS, COST_USD = (620, 45), 0.0008

ROLLUP_COLUMNS = [
    *("route_id", "source", "span", "start", "reasons", "count", "quality", "low", "high"),
    *("p50_ms", "p95_ms", "input_tokens", "output_tokens", "cost_usd"),
]
_PROBE_COLUMNS = [
    *("id", "route_id", "suite", "case", "purpose", "at", "outcome", "reason", "detail"),
    *("streamed", "latency_ms", "input_tokens", "output_tokens", "cost_usd"),
    *("quality", "low", "high"),
]


class Sample(NamedTuple):
    case: CaseSpec
    result: ProbeResult
    transcript: bytes


def take_samples(books: Books, suites: set[str]) -> dict[str, list[list[Sample]]]:
    """For each suite and each of `REASONS`, real probes that ended that way."""
    samples: dict[str, list[list[Sample]]] = {suite: [[] for _ in REASONS] for suite in suites}
    with Simulator(suites=books.coverage.suites.values()) as simulator:
        provider = ProviderSpec(name="simulated", base_url=simulator.base_url())
        for kind, reason in enumerate(REASONS):
            simulator.set(reason, Behaviour(fault=reason if kind else None))
            target = Target(provider, RouteSpec(name="sample", provider="simulated", model=reason))
            for suite in suites:
                for turn, name in enumerate(books.coverage.case_names(suite)):
                    case = books.coverage.case(suite, name)
                    assert case
                    result = run_probe(target, case, stream=turn % 2 == 1)
                    if result.verdict.reason == reason:
                        packed = pack_transcript(result.transcript)
                        samples[suite][kind].append(Sample(case, result, packed))
    return samples


class ProbeHistory:
    """Each array has an entry for each subject: a route and a suite that it is probed with."""

    def __init__(self, books: Books) -> None:
        self.books, self.rng, self.last_id = books, np.random.default_rng(1), 0
        subjects = books.subjects()
        self.routes, self.suites = [r.pk for r, _ in subjects], [suite for _, suite in subjects]
        self.samples = take_samples(books, set(self.suites))
        count = len(subjects)
        rates = np.stack(
            [self.rng.beta(0.7, 9, count), *self.rng.uniform(0, [0.01, 0.015], (count, 2)).T], 1
        )
        rates *= [[bool(found) for found in self.samples[suite][1:]] for suite in self.suites]
        self.limits = rates.cumsum(axis=1)
        self.quality = 1 - self.limits[:, 1]
        self.p50 = self.rng.lognormal(6.9, 0.5, count)
        self.hollow = [
            suite == BUILT_IN_SUITE and route.pk % HOLLOW_EVERY == HOLLOW_EVERY // 2
            for route, suite in subjects
        ]
        failing: Counter[int] = Counter()
        for route, rate in zip(self.routes, self.limits[:, -1], strict=True):
            failing[route] += PER_HOUR * rate / 3600
        self.failures_kept_s = np.minimum(
            [retention.FAILURES_A_ROUTE / failing[route] for route in self.routes],
            retention.FAILURES.total_seconds(),
        )

    def write(self, days: int) -> None:
        now = self.books.now
        this_hour = int(now // 3600 * 3600)
        today = np.zeros((len(self.routes), len(REASONS)), int)
        for start in range(this_hour - days * 86_400, this_hour + 1, 3600):
            probes = min(PER_HOUR, int((now - start) * PER_HOUR / 3600))
            kinds = self.draw(probes, now - start)
            counts = (kinds[:, :, None] == np.arange(len(REASONS))).sum(axis=1)
            today += counts
            if probes:
                self.quality += 0.02 * (1 - counts[:, 1:3].sum(axis=1) / probes - self.quality)
                self.write_rollups(Rollup.HOUR, start, counts)
                self.write_probes(start, kinds)
            if (start == this_hour or start % 86_400 == 23 * 3600) and today.any():
                self.write_rollups(Rollup.DAY, start // 86_400 * 86_400, today)
                today[:] = 0
        resume_numbering(Probe)

    def draw(self, probes: int, age_s: float) -> Any:
        dice = self.rng.random((len(self.routes), probes))
        kinds = ((dice[:, :, None] >= self.limits[:, None, :]).sum(axis=2) + 1) % len(REASONS)
        if age_s < (HOLLOW_HOURS + 1) * 3600:
            kinds[self.hollow] = BREACH
        return kinds

    def scores(self) -> list[list[float]]:
        spread = 0.004 + 0.1 * np.sqrt(self.quality * (1 - self.quality))
        return np.clip([self.quality, self.quality - spread, self.quality + spread], 0, 1).tolist()

    def write_rollups(self, span: int, start: int, counts: Any) -> None:
        subjects, totals = len(self.routes), counts.sum(axis=1)
        p50 = self.p50 * self.rng.uniform(0.92, 1.08, subjects)
        columns = [
            self.routes,
            self.suites,
            [span] * subjects,
            [stamp(start)] * subjects,
            [_reasons(*row) for row in counts.tolist()],
            totals.tolist(),
            *self.scores(),
            *np.array([p50, 1.5 * p50], int).tolist(),
            *((totals * each).tolist() for each in (*TOKENS, COST_USD)),
        ]
        insert(Rollup, ROLLUP_COLUMNS, zip(*columns, strict=True))

    def write_probes(self, start: int, kinds: Any) -> None:
        age_s = self.books.now - start
        kept = (kinds != OK) & (age_s < self.failures_kept_s)[:, None]
        kept |= age_s < retention.PASSES.total_seconds()
        turns, subjects = np.nonzero(kept.T)
        recent = age_s < retention.PASS_TRANSCRIPTS.total_seconds()
        scores = list(zip(*self.scores(), strict=True)) if len(turns) else []
        latencies = (self.p50[subjects] * self.rng.lognormal(0, 0.25, len(turns))).astype(int)
        probes, transcripts = [], []
        for turn, subject, kind, latency_ms in np.stack(
            [turns, subjects, kinds[subjects, turns], latencies], 1
        ).tolist():
            self.last_id += 1
            at = start + (turn + subject / len(self.routes)) * 3600 / PER_HOUR
            route, suite = self.routes[subject], self.suites[subject]
            found = self.samples[suite][kind]
            sample = found[(start // 3600 * PER_HOUR + turn + subject) % len(found)]
            verdict, answered = sample.result.verdict, kind != UNAVAILABLE
            probes.append(
                (
                    *(self.last_id, route, suite, sample.case.name, "routine", stamp(at)),
                    *(verdict.outcome, verdict.reason, verdict.detail, sample.result.streamed),
                    *(latency_ms if answered else None, *TOKENS, COST_USD),
                    *(scores[subject] if answered else (None, None, None)),
                )
            )
            if recent:
                transcripts.append((self.last_id, sample.transcript))
                self.observe(route, suite, sample, at, latency_ms)
        insert(Probe, _PROBE_COLUMNS, probes)
        insert(ProbeTranscript, ["probe_id", "data"], transcripts)

    def observe(self, route: int, suite: str, sample: Sample, at: float, latency_ms: int) -> None:
        track, case, verdict = (
            self.books.tracks.edit(route, suite),
            sample.case,
            sample.result.verdict,
        )
        health.observe(track.health, verdict, started=at, at=at, latency_ms=latency_ms)
        evidence.observe(
            track.evidence, at=at, case=case.name, outcome=verdict.outcome, segment=case.segment
        )
        if verdict.outcome == "pass":  # Failures are drawn blind to the mode, so they refute none.
            able, streamed = self.books.abilities.edit(route), sample.result.streamed
            abilities.observe_probe(
                able, verdict, at=at, streamed=streamed, owed_calls=bool(case.calls)
            )
        track.cost_usd = COST_USD


@cache
def _reasons(*counts: int) -> str:
    return json.dumps({reason: n for reason, n in zip(REASONS, counts, strict=True) if n})
