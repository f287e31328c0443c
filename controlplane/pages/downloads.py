"""History as CSV. Times are in UTC."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header

from controlplane.accounts import VIEWERS
from controlplane.pages import probes, records
from controlplane.pages.access import page
from controlplane.pages.history import Window, source_of
from routes.catalog import catalog

MAX_PROBES = 100_000
_CHUNK = 64 * 1024
# Where a formula could start: in the cell, or in a part of it that a spreadsheet splits off at `;`.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \"]*[=+\-@＝＋－＠])|^(?=\s)")
_COST = ["input_tokens", "output_tokens", "cost_usd"]
_HISTORY = [
    *("start", "route__name", "source", "count", "quality", "low", "high", "p50_ms", "p95_ms"),
    *(*_COST, "reasons"),
]


@page(GET=VIEWERS)
def route_history(request: HttpRequest, name: str) -> StreamingHttpResponse:
    rows = Window.asked(request).rollups([catalog().route(name).pk])
    return _download(name, rows.order_by("start", "source"), _HISTORY)


@page(GET=VIEWERS)
def chain_history(request: HttpRequest, name: str) -> StreamingHttpResponse:
    chain = catalog().chain(name).spec
    rows = Window.asked(request).rollups([route.pk for route in catalog().members(chain)])
    return _download(
        name, rows.filter(source=source_of(chain)).order_by("start", "route_id"), _HISTORY
    )


@page(GET=VIEWERS)
def probe_list(request: HttpRequest) -> StreamingHttpResponse:
    columns = [
        "id",
        "at",
        "route__name",
        "suite",
        "case",
        "outcome",
        "reason",
        "detail",
        "latency_ms",
    ]
    rows = probes.matching(request).order_by("-at")[:MAX_PROBES]
    return _download("probes", rows, [*columns, *_COST])


@page(GET=VIEWERS)
def spend(request: HttpRequest) -> StreamingHttpResponse:
    rows = records.days_in(records.spend_window(request)).filter(cost_usd__gt=0).order_by("start")
    return _download("spend", rows, ["start", "route__name", "source", "count", *_COST])


@page(GET=VIEWERS)
def audit(request: HttpRequest) -> StreamingHttpResponse:
    columns = ["at", "actor", "action", "subject", "reason", "before", "after"]
    return _download("audit", records.matching_events(request).order_by("-at", "-pk"), columns)


def _download(name: str, rows: QuerySet[Any], columns: Sequence[str]) -> StreamingHttpResponse:
    def chunks() -> Iterator[str]:
        text = io.StringIO()
        text.write("\ufeff")  # Excel needs this to read UTF-8.
        writer = csv.writer(text)
        writer.writerow([column.removesuffix("__name") for column in columns])
        for row in rows.values_list(*columns).iterator():
            writer.writerow(map(_cell, row))
            if text.tell() > _CHUNK:
                yield text.getvalue()
                text.seek(0)
                text.truncate()
        yield text.getvalue()

    disposition = content_disposition_header(True, f"{name}.csv") or ""
    return StreamingHttpResponse(
        chunks(),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": disposition},
    )


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False)
    return _FORMULA.sub("'", value) if isinstance(value, str) else value
