"""The backup file, which is the same from either database: gzip, with one JSON value a line.

A `Header` comes first. Each `Table` is followed by its rows as arrays, and `End` comes last.
"""

from django.apps import apps
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model
from msgspec import Struct

FORMAT = "routeproof-backup"
VERSION = 1

# Sign-ins and their throttling, which are Django's, are not worth moving.
_APPS = ("routes", "evaluations", "controlplane")


class Header(Struct):
    format: str
    version: int
    at: str = ""
    migrations: list[str] = []
    key_check: str = ""  # Sealed as the stored secrets are, to tell whether a key opens them.


class Table(Struct, tag="table"):
    name: str
    columns: list[str]


class End(Struct, tag="end"):
    rows: int


def tables() -> dict[str, type[Model]]:
    models = (model for app in _APPS for model in apps.get_app_config(app).get_models())
    return {model._meta.db_table: model for model in models}


def columns(model: type[Model]) -> list[str]:
    return [field.attname for field in model._meta.concrete_fields]


def migrations() -> list[str]:
    applied = MigrationRecorder(connection).applied_migrations()
    return sorted(f"{app}.{name}" for app, name in applied if app in _APPS)
