"""Writes a backup of one moment, without holding up a running server."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO

import msgspec
from django.db import connection, transaction
from django.utils import timezone

from controlplane.backups import layout
from routes import keys

ROWS_AT_ONCE = 200  # Some hold a whole transcript.


def write(file: IO[bytes]) -> int:
    """Returns how many rows it wrote."""
    encode, total = msgspec.json.Encoder().encode_lines, 0
    with gzip.GzipFile("", "wb", 3, file) as out, _one_moment():
        at, check = timezone.now().isoformat(), keys.seal(layout.FORMAT)
        header = layout.Header(layout.FORMAT, layout.VERSION, at, layout.migrations(), check)
        out.write(encode([header]))
        for name, model in layout.tables().items():
            columns = layout.columns(model)
            out.write(encode([layout.Table(name, columns)]))
            rows = (
                model._default_manager.order_by("pk").values_list(*columns).iterator(ROWS_AT_ONCE)
            )
            while some := list(islice(rows, ROWS_AT_ONCE)):
                out.write(encode(some))
                total += len(some)
        out.write(encode([layout.End(total)]))
    return total


@contextmanager
def _one_moment() -> Iterator[None]:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("BEGIN DEFERRED")  # `atomic` would take the write lock.
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")
        else:
            with transaction.atomic():
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")  # Slow pipes.
                yield
