"""Writes many rows at once. On hot paths, building model instances costs more than the SQL."""

from collections.abc import Sequence
from typing import Any

from django.db import connection
from django.db.models import Model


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
