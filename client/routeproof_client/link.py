"""The connection to the control plane, which polls and reports share."""

import logging
import os
import random
import re
import socket
import threading

import httpx2

from routeproof_client import __version__
from routeproof_client.reports import CLIENT_HEADER, GATEWAY_HEADER

log = logging.getLogger("routeproof_client")

LONGEST_BACKOFF_S = 10.0
LONGEST_RETRY_AFTER_S = 60.0


class Link:
    def __init__(self, url: str | None, token: str | None, gateway: str | None) -> None:
        self.url = _setting(url, "ROUTEPROOF_URL").rstrip("/").removesuffix("/api/v1")
        if not re.fullmatch(r"https?://[^\s@?#/]+(/[^\s?#]*)?", self.url):
            raise ValueError("Give the control plane's address, such as http://127.0.0.1:8000.")
        self._token = _setting(token, "ROUTEPROOF_TOKEN")
        if not re.fullmatch(r"[!-~]+", self._token):
            raise ValueError("The token holds a space or a character that no token has.")
        self.gateway = (gateway or os.getenv("ROUTEPROOF_GATEWAY") or socket.gethostname()).strip()
        if not re.fullmatch(r"[ -~]{1,100}", self.gateway):
            raise ValueError("A gateway's name is up to 100 ASCII characters.")
        self.closed = threading.Event()
        # Made here, so that no background thread is importing for it when the process forks.
        self._http: httpx2.Client | None = self._connect()

    @property
    def http(self) -> httpx2.Client:
        self._http = self._http or self._connect()
        return self._http

    def _connect(self) -> httpx2.Client:
        return httpx2.Client(
            base_url=self.url,
            headers={
                "Authorization": f"Bearer {self._token}",
                GATEWAY_HEADER: self.gateway,
                CLIENT_HEADER: f"routeproof-client/{__version__}",
            },
            timeout=10,
            limits=httpx2.Limits(max_connections=None),
        )

    def after_fork(self) -> None:
        """The parent still uses the open connections, and may have held any lock."""
        self._http = None
        self.closed = threading.Event()


class Backoff:
    """Waits longer after each failure, by a random share so that a fleet does not return as one."""

    def __init__(self, link: Link, job: str) -> None:
        self._link, self._job = link, job
        self._delay = 0.0
        self.problem = ""

    def succeeded(self) -> None:
        self._delay, self.problem = 0.0, ""

    def failed(self, error: Exception) -> None:
        problem = _describe(error)
        if problem != self.problem and not self._link.closed.is_set():
            log.warning("Routeproof cannot %s: %s", self._job, problem)
        self.problem = problem
        self._delay = min(2 * self._delay or 0.25, LONGEST_BACKOFF_S)
        if isinstance(error, httpx2.HTTPStatusError):
            asked = error.response.headers.get("Retry-After", "")
            if asked.isdecimal():
                self._delay = max(self._delay, min(float(asked), LONGEST_RETRY_AFTER_S))

    def wait(self) -> None:
        if self._delay:
            self._link.closed.wait(self._delay * random.uniform(1, 1.5))


def _describe(error: Exception) -> str:
    if not isinstance(error, httpx2.HTTPStatusError):
        return f"{type(error).__name__}: {error}"
    status = error.response.status_code
    if status in (401, 403):
        return f"the control plane refused the token (HTTP {status})"
    return f"the control plane answered HTTP {status}"


def _setting(given: str | None, variable: str) -> str:
    if value := (given or os.getenv(variable, "")).strip():
        return value
    raise ValueError(f"Set {variable}, or pass its value.")
