"""PostgreSQL connections that give up on a server that hangs, as they do on one that is gone."""

import time
from typing import Any, Self, TypeVar

import psycopg
from psycopg.abc import PQGen

T = TypeVar("T")

SILENCE_S = 3


class WatchfulConnection(psycopg.Connection[Any]):
    """A frozen server's kernel still acknowledges packets, so no TCP timeout would notice it."""

    @classmethod
    def connect(cls, *args: Any, **kwargs: Any) -> Self:
        connection = super().connect(*args, **kwargs)
        # A process that freezes in mid-decision must not hold up all the others for ever.
        connection.execute("SET idle_in_transaction_session_timeout = '60s'")
        return connection

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._watched(gen), *args, **kwargs)

    def _watched(self, exchange: PQGen[T]) -> PQGen[T]:
        ask_at = time.monotonic() + SILENCE_S
        try:
            wanted = next(exchange)
            while True:
                ready = yield wanted
                if not ready and time.monotonic() > ask_at:
                    self._give_up_if_hung()
                    ask_at = time.monotonic() + SILENCE_S
                wanted = exchange.send(ready)
        except StopIteration as done:
            result: T = done.value
            return result

    def _give_up_if_hung(self) -> None:
        """A long query or a wait for a lock is fine, so long as the server greets a newcomer."""
        try:
            psycopg.connect(self.info.dsn, password=self.info.password).close()
        except psycopg.errors.ConnectionTimeout:
            self.pgconn.finish()
            raise psycopg.OperationalError("the server has stopped responding") from None
        except psycopg.OperationalError:
            pass  # A refusal is an answer.
