import secrets
import socket
import time
from contextlib import suppress


def free_port():
    """Below the range that outgoing connections take from, so that it stays free."""
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def until(condition, timeout=60, every=0.1):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still false after {timeout} s."
        time.sleep(every)
    return value


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
