"""Throwaway PostgreSQL and Redis servers, from the binaries on this machine."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.support.waiting import free_port, listens, until


def program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = str(debian[-1]) if debian else shutil.which(name)
    if not found:
        raise FileNotFoundError(f"`{name}` is not installed.")
    return found


class Service:
    stop_signal = signal.SIGTERM

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="routeproof-service-"))
        self.process = None

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait(60)
            self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)


class Postgres(Service):
    stop_signal = signal.SIGINT  # Does not wait for clients to leave.

    def start(self):
        # PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        how = {"user": user, "cwd": self.folder, "stdout": subprocess.DEVNULL}
        data = self.folder / "data"
        if not data.exists():
            if user:
                shutil.chown(self.folder, user)
            options = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]
            subprocess.run([program("initdb"), "-D", data, *options], check=True, **how)
        where = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self.process = subprocess.Popen(
            [program("postgres"), "-D", data, *where], stderr=subprocess.DEVNULL, **how
        )
        until(self._answers)

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _answers(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True


class Redis(Service):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(
            [program("redis-server"), *options], cwd=self.folder, stdout=subprocess.DEVNULL
        )
        until(lambda: listens(self.port))
