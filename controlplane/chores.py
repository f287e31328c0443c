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

_logged_at = -float(QUIET_S)


def surviving_outages(work: Callable[P, object]) -> Callable[P, None]:
    @wraps(work)
    def survive(*args: P.args, **kwargs: P.kwargs) -> None:
        global _logged_at
        try:
            work(*args, **kwargs)
        except (DatabaseError, InterfaceError) as error:
            connection.close()
            if time.monotonic() - _logged_at > QUIET_S:
                _logged_at = time.monotonic()
                log.warning("The database is not answering, so background work waits: %s", error)
        except Exception:
            log.exception("Background work failed, and will be tried again.")

    return survive


def repeat(work: Callable[[], object], *, every_s: float, name: str) -> None:
    step = surviving_outages(work)

    def loop() -> None:
        while True:
            step()
            time.sleep(every_s)

    threading.Thread(target=loop, name=name, daemon=True).start()
