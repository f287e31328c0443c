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
    one_row = f"({', '.join(['%s'] * len(names))})"

    def statement(count: int) -> str:
        return (
            f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(names)}) "
            f"VALUES {', '.join([one_row] * count)} "
            f"ON CONFLICT ({', '.join(names[: len(key)])}) DO UPDATE SET {updates}"
        )

    with connection.cursor() as cursor:
        if not (limit := connection.features.max_query_params):
            cursor.executemany(statement(1), rows)
            return
        # SQLite gives up the interpreter for each statement. Winning it back from a busy process
        # takes a millisecond, with the write lock held meanwhile.
        step = limit // len(names)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            cursor.execute(statement(len(some)), [value for row in some for value in row])
