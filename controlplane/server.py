"""Runs the web processes, and the background work in their parent."""

import errno
import gc
import logging
import os
import resource
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.conf import settings
from django.db import connections
from granian.constants import HTTPModes, Interfaces
from granian.server.mp import MPServer, WorkerProcess

from controlplane import accounts, database
from controlplane.background import Background
from controlplane.chores import surviving_outages
from routes.validation import Invalid

log = logging.getLogger(__name__)

STOP_WITHIN_S = 5


def serve(*, host: str, port: int, workers: int, once_listening: Callable[[str], None]) -> None:
    """Does not return. `once_listening` gets the address that a browser should use."""
    address = _free_address(host, port)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS refuses its own stated maximum.
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 1 << 20), most_files))
    local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    name = f"[{local}]" if ":" in local else local
    if name not in settings.ALLOWED_HOSTS or host != address:
        settings.ALLOWED_HOSTS += [name, host]
        # For web processes that start afresh, and read their own settings.
        os.environ["ROUTEPROOF_ALLOWED_HOSTS"] = ",".join(settings.ALLOWED_HOSTS)
    url = settings.PUBLIC_URL or f"http://{name}:{port}"
    background = Background(url)

    def after_start() -> None:
        # Gateways come first: on a small machine, probing would slow the web processes' start.
        while not _answers(local, port):
            time.sleep(0.02)
        background.start()
        surviving_outages(once_listening)(url)

    class Server(MPServer):
        def startup(self, *arguments: Any) -> None:
            with _forking_if_safe():
                super().startup(*arguments)  # type: ignore[no-untyped-call]
            threading.Thread(target=after_start, name="start", daemon=True).start()

    server = Server(
        "controlplane.asgi:application",
        address=address,
        port=port,
        interface=Interfaces.ASGI,
        workers=workers,
        http=HTTPModes.http1,
        websockets=False,
        backlog=8192,
        backpressure=2 * settings.MAX_WAITING_POLLS + 1000,
        workers_kill_timeout=STOP_WITHIN_S,
        respawn_failed_workers=True,
        respawn_interval=0,
        log_enabled=False,
    )
    database.disconnect()
    gc.freeze()  # Collections then skip what is loaded, and forks go on sharing its pages.
    status = 0
    try:
        server.serve()
    except SystemExit:
        log.error("A web process keeps stopping as soon as it starts.")
        status = 1
    background.stop()
    logging.shutdown()
    os._exit(status)  # A normal exit would wait for the slowest probe.


def welcome(url: str) -> None:
    print(f"Routeproof is serving at {url}", flush=True)
    if code := accounts.setup_code():
        print(f"Create the admin with this one-time link: {url}/setup?code={code}", flush=True)
    connections.close_all()


@contextmanager
def _forking_if_safe() -> Iterator[None]:
    """A fork saves loading Django twice, and a helper process. It is unsafe beside threads."""
    usual = WorkerProcess._spawn_method
    if sys.platform == "linux" and threading.active_count() == 1:
        WorkerProcess._spawn_method = "fork"
    try:
        yield
    finally:
        WorkerProcess._spawn_method = usual


def _free_address(host: str, port: int) -> str:
    """Granian would share a port with another Granian, and split the requests between them."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        with socket.socket(family) as trial:  # Not listening, or a watcher would take it for us.
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind(address)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Invalid(("", f"Port {port} is in use. Choose another with --port.")) from None
        raise Invalid(("", f"Cannot listen on {host}:{port}: {error.strerror}")) from None
    return str(address[0])


def _answers(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=30) as probe:
        probe.sendall(b"GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n")
        return bool(probe.recv(1))
    return False
