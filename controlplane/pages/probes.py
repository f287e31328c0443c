"""Probes: the latest, one turn by turn, and a test by hand as it runs."""

from collections import Counter

import msgspec
from django.contrib import messages
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from controlplane.accounts import OPERATORS, VIEWERS
from controlplane.pages.access import actor, page
from controlplane.pages.forms import filled, newest
from evaluations import hand_tests
from evaluations.models import Job, Probe, ProbeTranscript
from evaluations.probing.transcript import curl_command
from evaluations.results import unpack_transcript
from routeproof_client.verdicts import REASONS
from routes.catalog import catalog
from routes.models import Block, Route
from routes.validation import Invalid

RESULTS_SHOWN = 100


def matching(request: HttpRequest) -> QuerySet[Probe]:
    asked = filled(request.GET, ["route", "outcome", "case"])
    if route := asked.pop("route", None):
        # By id, so that the database plans on the route's own index.
        ids = list(Route.objects.filter(name=route).values_list("pk", flat=True))
        return Probe.objects.filter(route_id__in=ids, **asked)
    asked.pop("case", None)  # No index serves a case across all routes.
    return Probe.objects.filter(**asked)


@page(GET=VIEWERS)
def listing(request: HttpRequest) -> HttpResponse:
    context = newest(request, matching(request).prefetch_related("route"))
    context |= {
        "outcomes": [o for o in REASONS if o != "unjudged"],
        "names": list(catalog().routes),
    }
    return render(request, "probes/list.html", context)


@page(GET=VIEWERS)
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    probe = get_object_or_404(Probe.objects.select_related("route"), pk=pk)
    stored = ProbeTranscript.objects.filter(probe=probe).first()
    transcript = unpack_transcript(stored.data) if stored else None
    turns = transcript.turns if transcript else []
    own = [turn for turn in turns if not turn.grading]
    context = {
        "probe": probe,
        "transcript": transcript,
        "calls": [call for turn in own for call in turn.calls],
        "last": own[-1] if own else None,
        "turns": [
            {
                "turn": turn,
                "request": _indented(turn.body),
                "reply": _indented(turn.raw_reply),
                "curl": curl_command(turn),
            }
            for turn in turns
        ],
    }
    return render(request, "probes/detail.html", context)


def _indented(text: str) -> str:
    """A stream or a broken reply is shown as it came, as is JSON too deep to indent in bounds."""
    if text.count("[") + text.count("{") > 1_000:
        return text
    try:
        return msgspec.json.format(text)
    except (msgspec.DecodeError, RecursionError):
        return text


@page(POST=OPERATORS)
def start_test(request: HttpRequest, name: str) -> HttpResponse:
    catalog().route(name)
    try:
        test = hand_tests.start(
            routes=[name], suite=request.POST.get("suite") or None, actor=actor(request)
        )
    except Invalid as refusal:
        messages.error(request, str(refusal))
        return redirect(f"/routes/{name}")
    for note in test.notes:
        messages.error(request, note)
    return redirect(f"/tests/{test.run}")


@page(GET=VIEWERS)
def test(request: HttpRequest, run: str) -> HttpResponse:
    waiting = set(Job.objects.filter(run=run).values_list("route__name", flat=True))
    pending, probes = hand_tests.progress(run)
    done = list(probes.values_list("route__name", "outcome"))
    if not (routes := waiting | {route for route, _ in done}):
        raise Http404
    route = routes.pop() if len(routes) == 1 else None
    outcomes = Counter(outcome for _, outcome in done)
    failures = list(probes.exclude(outcome="pass")[:RESULTS_SHOWN])
    context = {
        "route": route,
        "pending": pending,
        "done": len(done),
        "total": len(done) + pending,
        "passes": outcomes["pass"],
        "breaches": outcomes["breach"],
        "rows": (failures + list(probes.filter(outcome="pass")[:RESULTS_SHOWN]))[:RESULTS_SHOWN],
        "blocked": route and Block.active().filter(route__name=route).exists(),
    }
    return render(request, "probes/test.html", context)
