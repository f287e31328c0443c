"""Log lines for people or for machines. `extra={"fields": {...}}` adds named values to one."""

import json
import logging
from datetime import UTC, datetime
from typing import Any


class Plain(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # Quoting keeps a line break in someone's reason from passing for a new log line.
        named = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in _fields(record).items())
        message = " ".join(record.message.split())
        return " ".join([_time(record), record.levelname, record.name, message, *named])


class Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **_fields(record),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


FORMATS = {"plain": Plain, "json": Json}


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    return getattr(record, "fields", {})
