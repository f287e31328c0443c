"""Other ways to serve the same document, each as one server process on loopback."""

import base64
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.wrk import Call
from tests.support.server import ROOT
from tests.support.services import program
from tests.support.waiting import free_port, listens, until

STOCK_DRF = "stock DRF"
ETCD_KEY = base64.b64encode(b"chain").decode()


class Peer(NamedTuple):
    port: int
    pid: int
    read: Call  # It has been checked to give the document.
    start_s: float  # Until its first answer.


@contextmanager
def _running(command: Sequence[object], port: int, read: Call, **how: Any) -> Iterator[Peer]:
    began = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stderr=subprocess.DEVNULL, start_new_session=True, **how
    )
    try:
        until(lambda: process.poll() is not None or listens(port), every=0.01)
        assert process.poll() is None, f"{command[0]} did not start."
        read.once()
        yield Peer(port, process.pid, read, time.perf_counter() - began)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def stock_drf(folder: Path, document: bytes = b"{}") -> Iterator[Peer]:
    port = free_port()
    how: dict[str, Any] = {
        "env": {**os.environ, "STOCK_DATABASE": str(folder / "db"), "HOME": str(folder)},
        "cwd": ROOT,
    }
    setup = [sys.executable, "-m", "benchmarks.stock_drf"]
    token = subprocess.check_output(setup, input=document, **how).decode().strip()
    read = Call(f"http://127.0.0.1:{port}/current", {"Authorization": f"Token {token}"})
    command = [sys.executable, "-m", "gunicorn", "-b", f"127.0.0.1:{port}", "benchmarks.stock_drf"]
    with _running(command, port, read, **how) as peer:
        assert read.once().json() == json.loads(document)
        yield peer


@contextmanager
def etcd(folder: Path, document: bytes) -> Iterator[Peer]:
    """With no authentication, which favours it."""
    port = free_port()
    url, cluster = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
    command = [
        *(program("etcd"), "--data-dir", folder / "etcd"),
        *("--listen-client-urls", url, "--advertise-client-urls", url),
        *("--listen-peer-urls", cluster, "--initial-advertise-peer-urls", cluster),
        *("--initial-cluster", f"default={cluster}"),
    ]
    read = Call(f"{url}/v3/kv/range", body=json.dumps({"key": ETCD_KEY}))
    with _running(command, port, read) as peer:
        etcd_put(port, document).once()
        assert base64.b64decode(read.once().json()["kvs"][0]["value"]) == document
        yield peer


def etcd_put(port: int, document: bytes) -> Call:
    body = json.dumps({"key": ETCD_KEY, "value": base64.b64encode(document).decode()})
    return Call(f"http://127.0.0.1:{port}/v3/kv/put", body=body)


@contextmanager
def nginx(folder: Path, document: bytes) -> Iterator[Peer]:
    port = free_port()
    (folder / "chain.json").write_bytes(document)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        "daemon off; worker_processes 1; pid nginx.pid; events {} http { access_log off; "
        + "".join(f"{kind}_temp_path temp; " for kind in kinds)
        + f"server {{ listen 127.0.0.1:{port}; root {folder}; }} }}"
    )
    binary = "/usr/sbin/nginx" if Path("/usr/sbin/nginx").exists() else program("nginx")
    read = Call(f"http://127.0.0.1:{port}/chain.json")
    with _running([binary, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], port, read) as peer:
        assert read.once().content == document
        yield peer
