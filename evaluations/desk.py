"""The one thread on which a prober uses the database.

Hundreds of probes wait on providers at once. With a connection each they would exhaust
PostgreSQL, and on SQLite they would sleep on each other's locks.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from django.db import Error, connection

T = TypeVar("T")

_desk = ThreadPoolExecutor(1, thread_name_prefix="desk")


def at_desk(work: Callable[[], T]) -> T:
    return _desk.submit(_do, work).result()


def _do(work: Callable[[], T]) -> T:
    try:
        return work()
    except Error:
        connection.close()  # It may be broken, and the next piece of work gets a new one.
        raise
