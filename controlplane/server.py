"""Runs the web processes, and the background work in their parent."""

import errno
import logging
import os
import resource
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from django.conf import settings
from granian import Granian
from granian.constants import HTTPModes, Interfaces

from controlplane import accounts, database
from routes.validation import Invalid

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

    def after_start() -> None:
        # Other threads must wait until the web processes have been forked.
        while not _answers(local, port):
            time.sleep(0.02)
        from controlplane import background

        background.start()
        once_listening(settings.PUBLIC_URL or f"http://{name}:{port}")

    server = Granian(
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
        log_enabled=False,
    )
    database.disconnect()
    threading.Thread(target=after_start, name="start", daemon=True).start()
    status = 0
    try:
        server.serve()
    except SystemExit:
        print("A web process stopped unexpectedly.", file=sys.stderr)
        status = 1
    logging.shutdown()
    # Probes in flight are not waited for: their leases lapse, and they run again.
    os._exit(status)


def welcome(url: str) -> None:
    print(f"Routeproof is serving at {url}", flush=True)
    if code := accounts.setup_code():
        print(f"Create the admin with this one-time link: {url}/setup?code={code}", flush=True)
    database.connections.close_all()


def _free_address(host: str, port: int) -> str:
    """Granian would share a port with another Granian, and split the requests between them."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        socket.create_server(address, family=family).close()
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
