"""The blocklist, and what an operator presses in an incident: block, unblock, pin and unpin."""

from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.db.models import Count, Max, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from controlplane.accounts import OPERATORS, VIEWERS
from controlplane.api.controls import PinRequest
from controlplane.expiry import read_expiry
from controlplane.pages.access import actor, page
from controlplane.pages.chains import heading
from controlplane.pages.forms import filled, paged, show_form, whole_number
from evaluations import controls
from evaluations.models import Job, Probe
from routes.catalog import catalog
from routes.models import Block
from routes.validation import Invalid

BLOCKS_SHOWN = 20
EXHIBITS_SHOWN = 4
LIFTED_SHOWN = 10
_SIDES = ("probes", "witness_probes")


@page(GET=VIEWERS)
def blocklist(request: HttpRequest) -> HttpResponse:
    asked = Block.objects.filter(route__name__icontains=request.GET.get("q", "").strip())
    if (only := whole_number(request.GET.get("block"))) is not None:
        asked = asked.filter(pk=only)
    active = asked.filter(lifted_at=None)
    shown = paged(request, active.select_related("route").order_by("-at", "-pk"), BLOCKS_SHOWN)
    blocks = list(shown)
    ids = [pk for b in blocks for side in _SIDES for pk in b.evidence.get(side, [])]
    found = Probe.objects.filter(pk__in=ids).values_list(
        "pk", "case", "outcome", "reason", named=True
    )
    probes = {probe.pk: probe for probe in found}
    tests = _last_tests(blocks)
    lifted = asked.exclude(lifted_at=None).select_related("route").order_by("-lifted_at")
    rows = [{"block": b, "test": tests.get(b.route_id), **_exhibits(b, probes)} for b in blocks]
    context = {"page": shown, "rows": rows, "lifted": lifted[:LIFTED_SHOWN]}
    return render(request, "blocks/list.html", context)


def _exhibits(block: Block, probes: dict[int, Any]) -> dict[str, list[Any]]:
    """Its latest breaches, beside the witness's passes of those very cases where there are any."""
    breaches, passes = (
        [probes[pk] for pk in block.evidence.get(side, []) if pk in probes] for side in _SIDES
    )
    by_case = {probe.case: probe for probe in passes}
    breaches = sorted(breaches, key=lambda probe: probe.case not in by_case)[:EXHIBITS_SHOWN]
    matched = [by_case[probe.case] for probe in breaches if probe.case in by_case]
    return {"breaches": breaches, "passes": list(dict.fromkeys(matched + passes))[:EXHIBITS_SHOWN]}


def _last_tests(blocks: Sequence[Block]) -> dict[int, dict[str, Any]]:
    """For each route, its latest test by hand since it was blocked."""
    since = Q(pk__in=[])
    for block in blocks:
        since |= Q(route_id=block.route_id, at__gte=block.at)
    runs = Probe.objects.filter(since).exclude(run="").values("route_id", "run")
    tallies = runs.annotate(
        last=Max("at"), total=Count("pk"), passes=Count("pk", filter=Q(outcome="pass"))
    )
    running = set(Job.objects.exclude(run="").values_list("run", flat=True).distinct())
    return {t["route_id"]: {**t, "running": t["run"] in running} for t in tallies.order_by("last")}


@page(GET=OPERATORS, POST=OPERATORS)
def block(request: HttpRequest, name: str) -> HttpResponse:
    config, error = catalog(), None
    config.route(name)
    typed = filled(request.POST or request.GET, ["chain", "reason", "expires"])
    chain = typed.get("chain")
    try:
        if request.method == "POST":
            made = controls.block(
                route=name,
                chain=chain,
                reason=typed.get("reason", ""),
                expires_at=read_expiry(typed.get("expires")),
                actor=actor(request),
            )
            messages.success(request, f"`{name}` is blocked. Gateways get that on their next poll.")
            return redirect(f"/blocklist#block-{made.pk}")
    except Invalid as refusal:
        error = refusal
    context: dict[str, Any] = {
        "name": name,
        "typed": typed,
        "chains": [member.name for member in config.chains_with(name)],
    }
    try:
        context |= effect_of_losing(name, chain)
    except Invalid as refusal:
        error = refusal
    return show_form(request, "blocks/block.html", context, error, ["reason", "expires"])


def effect_of_losing(route: str, chain: str | None = None) -> dict[str, Any]:
    """The chains that would change without this route, worst first."""
    changes = [(a.chain, b.chain) for a, b in controls.preview_block(route=route, chain=chain)]
    changes.sort(key=lambda pair: (bool(pair[1].hops), pair[0].hops[:1] == pair[1].hops[:1]))
    emptied = [after.chain for before, after in changes if before.hops and not after.hops]
    return {"changes": changes, "emptied": emptied}


@page(GET=OPERATORS, POST=OPERATORS)
def unblock(request: HttpRequest, name: str) -> HttpResponse:
    route, error = catalog().route(name), None
    if request.method == "POST":
        try:
            controls.unblock(
                route=name,
                chain=request.POST.get("chain") or None,
                reason=request.POST.get("reason", ""),
                actor=actor(request),
            )
        except Invalid as refusal:
            error = refusal
        else:
            messages.success(request, f"`{name}` is unblocked, and starts neutral.")
            return redirect(f"/routes/{name}")
    blocks = list(Block.active().filter(route=route))
    chains = {chain for b in blocks for chain in b.chains or ()} & catalog().chains.keys()
    context = {
        "name": name,
        "blocks": blocks,
        "chains": sorted(chains) if len(blocks) > 1 else [],
        "test": _last_tests(blocks).get(route.pk),
    }
    return show_form(request, "blocks/unblock.html", context, error, ["reason"])


@page(GET=OPERATORS, POST=OPERATORS)
def pin(request: HttpRequest, name: str) -> HttpResponse:
    chain, error = catalog().chain(name), None
    given = request.POST or request.GET
    typed: dict[str, Any] = {"reason": "", **filled(given, ["reason", "expires_in", "version"])}
    typed["routes"] = [route for route in given.getlist("routes") if route]
    if request.method == "POST":
        try:
            asked = PinRequest.parse(typed)
            controls.pin(
                chain=name,
                reason=asked.reason,
                routes=asked.routes,
                version=asked.version,
                expires_at=asked.expiry(),
                actor=actor(request),
            )
        except Invalid as refusal:
            error = refusal
        else:
            return redirect(f"/chains/{name}")
    context = heading(chain) | {
        "typed": typed,
        "members": [route.name for route in catalog().members(chain.spec)],
        "picks": zip(["First", "Second", "Third"], [*typed["routes"], "", "", ""], strict=False),
    }
    return show_form(request, "chains/pin.html", context, error, ["reason", "expires_in"])


@page(GET=OPERATORS, POST=OPERATORS)
def unpin(request: HttpRequest, name: str) -> HttpResponse:
    chain, error = catalog().chain(name), None
    if request.method == "POST":
        try:
            controls.unpin(chain=name, reason=request.POST.get("reason", ""), actor=actor(request))
        except Invalid as refusal:
            error = refusal
        else:
            messages.success(request, "The pin is lifted, and the evidence decides the order.")
            return redirect(f"/chains/{name}")
    return show_form(request, "chains/unpin.html", heading(chain), error, ["reason"])
