"""Plain SQL for hot paths, where the ORM would cost many times more than the query."""

from collections.abc import Sequence
from typing import Any

from django.db import connection
from django.db.models import Model


def first_row(sql: str, **parameters: Any) -> tuple[Any, ...] | None:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters or None)
        row: tuple[Any, ...] | None = cursor.fetchone()
        return row


def upsert(
    model: type[Model], key: Sequence[str], columns: Sequence[str], rows: Sequence[Sequence[Any]]
) -> None:
    """Each row has the values of `key` and then of `columns`, in the database's own types."""
    if not rows:
        return
    quote = connection.ops.quote_name
    names = [quote(name) for name in (*key, *columns)]
    updates = ", ".join(f"{name} = excluded.{name}" for name in names[len(key) :])
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(names)}) "
            f"VALUES ({', '.join(['%s'] * len(names))}) "
            f"ON CONFLICT ({', '.join(names[: len(key)])}) DO UPDATE SET {updates}",
            rows,
        )
