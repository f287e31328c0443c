"""Brings the database up to date, once, however many processes start together."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection, connections
from django.db.migrations.executor import MigrationExecutor

DATABASE_AWAY = "The database is not answering. Gateways still get their chains. Try again shortly."

_MIGRATION_LOCK = 0x526F7574  # Any number that other users of the database do not pick.


def migrate() -> None:
    if connection.vendor == "postgresql":
        # The pool would only time out. This says why, as for a wrong password.
        with connection.wrap_database_errors:
            import psycopg

            psycopg.connect(**connection.get_connection_params()).close()
    with _alone():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False)


def disconnect() -> None:
    """Neither a connection nor a pool's threads survive a fork."""
    connections.close_all()
    if close_pool := getattr(connection, "close_pool", None):
        close_pool()


@contextmanager
def _alone() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with (settings.HOME / "migrate.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with connection.cursor() as cursor:
                cursor.execute("PRAGMA journal_mode=WAL")
            yield
    else:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
            try:
                yield
            finally:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])
