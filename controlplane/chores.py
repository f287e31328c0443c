"""Work that repeats in the background, and outlives its own failures."""

import logging
import threading
import time
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from django.db import DatabaseError, InterfaceError, connection

log = logging.getLogger(__name__)
P = ParamSpec("P")

QUIET_S = 30  # An outage is logged this often, however many attempts meet it.

_logged_at: dict[str, float] = {}


def warn_of_outage(part: str, error: Exception) -> None:
    if time.monotonic() - _logged_at.get(part, -QUIET_S) >= QUIET_S:
        _logged_at[part] = time.monotonic()
        log.warning("%s is not answering, so background work waits: %s", part, error)


def surviving_outages(work: Callable[P, object]) -> Callable[P, None]:
    @wraps(work)
    def survive(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            work(*args, **kwargs)
        except (DatabaseError, InterfaceError) as error:
            connection.close()
            warn_of_outage("The database", error)
        except Exception:
            log.exception("Background work failed, and will be tried again.")

    return survive


def repeat(work: Callable[[], object], *, every_s: float, name: str, after_s: float = 0) -> None:
    step = surviving_outages(work)

    def loop() -> None:
        time.sleep(after_s)
        while True:
            step()
            time.sleep(every_s)

    threading.Thread(target=loop, name=name, daemon=True).start()
