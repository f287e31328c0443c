"""Inserts rows by the million, on either database."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from django.core.management.color import no_style
from django.db import connection
from django.db.models import Model


def insert(model: type[Model], columns: Sequence[str], rows: Iterable[tuple[Any, ...]]) -> None:
    """Rows are in the database's own types. Other columns get the model's defaults."""
    others = [f for f in model._meta.concrete_fields if f.column not in (*columns, "id")]
    defaults = tuple(f.get_db_prep_save(f.get_default(), connection) for f in others)
    names = [connection.ops.quote_name(name) for name in (*columns, *(f.column for f in others))]
    table = f"{model._meta.db_table} ({', '.join(names)})"
    whole = (row + defaults for row in rows) if defaults else rows
    if connection.vendor == "sqlite":
        marks = ", ".join("?" * len(names))
        connection.connection.executemany(f"INSERT INTO {table} VALUES ({marks})", whole)
    else:
        with connection.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in whole:
                copy.write_row(row)


def stamp(at: float) -> str:
    """A time as text, which is how SQLite keeps it, and the quickest way into PostgreSQL."""
    return str(datetime.fromtimestamp(at, UTC).replace(tzinfo=None))


def hurry() -> None:
    if connection.vendor == "sqlite":
        _execute("PRAGMA cache_size=-600000", "PRAGMA synchronous=OFF")
    else:
        _execute("SET synchronous_commit=off")


def resume_numbering(model: type[Model]) -> None:
    _execute(*connection.ops.sequence_reset_sql(no_style(), [model]))


def age() -> None:
    """What the database would have done by itself, had the rows come over months."""
    sqlite = connection.vendor == "sqlite"
    _execute("PRAGMA wal_checkpoint(TRUNCATE)" if sqlite else "VACUUM ANALYZE")


def _execute(*statements: str) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
