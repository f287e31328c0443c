"""Puts a backup in place of whatever the database holds, in one transaction."""

import gzip
import uuid
import zlib
from base64 import b64decode
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import IO, Any

import msgspec
from django.contrib.sessions.models import Session
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, DataError, IntegrityError, connection, connections
from django.db.models import BinaryField, DateTimeField, Field, JSONField, Model

from controlplane.backups import layout, resealing
from evaluations.models import Schedule
from routes import audit
from routes.models import Pulse
from routes.pulse import decision
from routes.tables import upsert
from routes.validation import Invalid

MAX_LINE = 64 * 2**20
BYTES_AT_ONCE = 2**20

_decode = msgspec.json.Decoder(list[Any] | layout.Table | layout.End).decode
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, msgspec.DecodeError, RecursionError)
_MISFIT = (ValueError, TypeError, OverflowError, DataError, IntegrityError)


def restore(
    file: IO[bytes], *, replace: bool, old_key: str | None, drop_secrets: bool, actor: str
) -> int:
    """Returns how many rows it restored."""
    source = gzip.GzipFile(fileobj=file, mode="rb")
    lines = iter(lambda: source.readline(MAX_LINE), b"")
    header = _header(lines)
    try:
        with decision() as pulse:
            _clear(replace)
            total = _load(lines, header, old_key, drop_secrets)
            with connection.cursor() as cursor:
                models = list(layout.tables().values())
                for statement in connection.ops.sequence_reset_sql(no_style(), models):
                    cursor.execute(statement)
            # Running processes must see a change, whatever the backup's counters were.
            counters = {"changes": pulse.changes + 1, "access": pulse.access + 1}
            Pulse.objects.update(config=uuid.uuid4().hex, **counters)
            audit.record("backup.restored", "backup", actor=actor, after={"made_at": header.at})
    except _DAMAGE:
        raise Invalid(("", "This backup is damaged or cut short.")) from None
    except _MISFIT as error:
        cause = str(error).partition("\n")[0]
        raise Invalid(("", f"This backup holds a row that cannot be stored: {cause}")) from None
    return total


def _header(lines: Iterator[bytes]) -> layout.Header:
    try:
        header = msgspec.json.decode(next(lines, b""), type=layout.Header)
    except _DAMAGE:
        header = None
    if not header or header.format != layout.FORMAT:
        raise Invalid(("", "This is not a file from `routeproof backup`."))
    if header.version != layout.VERSION:
        problem = f"This backup has format {header.version}, and we read format {layout.VERSION}."
        raise Invalid(("", f"{problem} Restore it with the release that made it."))
    if header.migrations != layout.migrations():
        raise Invalid(("", "Another release made this backup. Restore with that, then upgrade."))
    return header


def _clear(replace: bool) -> None:
    tables = layout.tables()
    # The row that holds the lock stays, and is overwritten.
    names = [connection.ops.quote_name(n) for n, model in tables.items() if model is not Pulse]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(f"LOCK TABLE {', '.join(names)} IN EXCLUSIVE MODE")
        used = (m._default_manager.exists() for m in tables.values() if m not in (Pulse, Schedule))
        if not replace and any(used):
            raise Invalid(("", "This database already holds data. To lose it, add --replace."))
        for name in names:
            cursor.execute(f"DELETE FROM {name}")
    Session.objects.all().delete()  # A user's id may now be somebody else's.


def _load(
    lines: Iterator[bytes], header: layout.Header, old_key: str | None, drop_secrets: bool
) -> int:
    remaining, loader, total = layout.tables(), None, 0
    for line in lines:
        entry = _decode(line)
        if isinstance(entry, list):
            if not loader:
                break
            loader.add(entry, len(line))
            total += 1
            continue
        if loader:
            loader.flush()
        if isinstance(entry, layout.End):
            # Reading on to the end has gzip verify its checksum.
            if entry.rows != total or remaining or next(lines, None):
                break
            resealing.reseal(header.key_check, old_key, drop=drop_secrets)
            return total
        model = remaining.pop(entry.name, None)
        if not model or entry.columns != layout.columns(model):
            break
        loader = _Loader(model)
    raise EOFError


class _Loader:
    def __init__(self, model: type[Model]) -> None:
        self.model, self.fields = model, model._meta.concrete_fields
        self.readers = [(i, read) for i, f in enumerate(self.fields) if (read := _reader(f))]
        self.rows: list[list[Any]] = []
        self.size = 0

    def add(self, row: list[Any], size: int) -> None:
        if len(row) != len(self.fields):
            raise EOFError
        for place, read in self.readers:
            if row[place] is not None:
                row[place] = read(row[place])
        self.rows.append(row)
        self.size += size
        if self.size > BYTES_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        key, *others = (str(field.column) for field in self.fields)
        if connection.vendor == "postgresql" and self.model is not Pulse:
            self.copy([key, *others])
        else:
            upsert(self.model, [key], others, self.rows)
        self.rows, self.size = [], 0

    def copy(self, columns: list[str]) -> None:
        """Several times faster than inserting."""
        table, *names = map(connection.ops.quote_name, [self.model._meta.db_table, *columns])
        with (
            connection.cursor() as cursor,
            connection.wrap_database_errors,
            cursor.copy(f"COPY {table} ({', '.join(names)}) FROM STDIN") as copy,
        ):
            for row in self.rows:
                copy.write_row(row)


def _reader(field: "Field[Any, Any]") -> Callable[[Any], Any] | None:
    """From JSON to the database's own type, where they differ."""
    database = connections[DEFAULT_DB_ALIAS]
    if isinstance(field, DateTimeField):
        return lambda text: database.ops.adapt_datetimefield_value(datetime.fromisoformat(text))
    if isinstance(field, JSONField):
        return lambda value: field.get_db_prep_save(value, database)
    return b64decode if isinstance(field, BinaryField) else None
