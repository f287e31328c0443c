"""What benchmarks run on: fresh copies of the data sets, and the simulator that they point at."""

import hashlib
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import httpx2
import psycopg
import yaml

from benchmarks import datasets
from tests.support.server import ROOT, Site
from tests.support.services import Postgres
from tests.support.waiting import free_port

T = TypeVar("T")

DATABASES = {"sqlite": "SQLite", "postgres": "PostgreSQL"}


class Setting(NamedTuple):
    size: str
    database: str

    def __str__(self) -> str:
        return f"{self.size}, {DATABASES[self.database]}"


class Install(Site):
    """A `Site` with a way past the API, to see what was really stored."""

    admin_token: str
    cookie: str  # Of a signed-in admin.

    def module(self, name: str, *arguments: object) -> str:
        command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)]
        done = subprocess.run(command, env=self.env, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def inside(self, *arguments: object) -> Any:
        return json.loads(self.module("inside", *arguments))

    def scalar(self, sql: str) -> int:
        url, file = self.env.get("ROUTEPROOF_DATABASE_URL"), self.home / "routeproof.sqlite3"
        with closing(psycopg.connect(url) if url else sqlite3.connect(file, timeout=30)) as db:
            return int(db.execute(sql).fetchone()[0] or 0)

    def post(self, path: str, **body: Any) -> Any:
        return self.api.post(path, json=body).raise_for_status().json()

    def probe_at(self, per_route_per_hour: float) -> None:
        self.post("/config", probing=datasets.probing(per_route_per_hour))

    def last_probe(self) -> int:
        return self.scalar("SELECT max(id) FROM evaluations_probe")

    def passes_since(self, probe: int) -> int:
        """A probe's row is written in the transaction that ranks on its verdict."""
        return self.scalar(
            f"SELECT sum(CASE outcome WHEN 'pass' THEN 1 END) FROM evaluations_probe "
            f"WHERE id > {probe}"
        )


class Providers(NamedTuple):
    """The simulator, in its own process."""

    http: httpx2.Client

    def set(self, model: str, **behaviour: Any) -> None:
        self.http.post(f"/_behaviour/{model}", json=behaviour).raise_for_status()

    def requests(self, model: str) -> int:
        return int(self.http.get(f"/_requests/{model}").json()["requests"])


class Rig(ExitStack):
    def __init__(
        self,
        sizes: Sequence[str],
        databases: Sequence[str],
        *,
        quick: bool,
        match: str,
        cache: Path | None,
    ) -> None:
        super().__init__()
        self.sizes, self.databases, self.quick, self.match = sizes, databases, quick, match
        self.settings = [Setting(size, database) for size in sizes for database in databases]
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        self.scratch.chmod(0o711)  # PostgreSQL and nginx may run as another user.
        self.store = (cache.resolve() if cache else self.scratch) / _recipe()
        self.store.mkdir(parents=True, exist_ok=True)
        # A new address would restart every route's evidence, so the port is kept with the data.
        if not (port := self.store / "port").exists():
            port.write_text(str(free_port()))
        self.simulator_port = port.read_text()
        self.simulator_url = f"http://127.0.0.1:{self.simulator_port}"

    def scaled(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def config(self, size: str) -> dict[str, Any]:
        return datasets.config(datasets.SIZES[size], self.simulator_url)

    def folder(self) -> Path:
        (folder := self.scratch / uuid.uuid4().hex).mkdir()
        return folder

    @cached_property
    def postgres(self) -> Postgres:
        server = Postgres()
        server.folder.rmdir()
        server.folder = self.store / "postgres"
        server.folder.mkdir(exist_ok=True)
        self.callback(server.stop)
        server.start()
        return server

    def build(self) -> None:
        """Builds the chosen data sets, two at a time."""
        if "postgres" in self.databases:
            self._administer("SELECT 1")
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(self._original, reversed(self.settings)))

    @contextmanager
    def empty(self, database: str, template: str = "template1", **more: str) -> Iterator[Install]:
        with ExitStack() as stack:
            if database == "postgres":
                name = f"copy_{uuid.uuid4().hex}"
                self._administer(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
                stack.callback(self._administer, f"DROP DATABASE {name} WITH (FORCE)")
                more["DATABASE_URL"] = self.postgres.url(name)
            folder = self.folder()
            stack.callback(shutil.rmtree, folder)
            yield stack.enter_context(Install(folder, **more))

    @contextmanager
    def copy(self, setting: Setting, **more: str) -> Iterator[Install]:
        """With probing off, and the server not yet started."""
        original = self._original(setting)
        with self.empty(setting.database, setting.size, **more) as site:
            shutil.copytree(original / "home", site.home)
            # Otherwise the first commit would pay for writing the whole copy to disk.
            subprocess.run(["sync", *site.home.iterdir()], check=True)
            site.admin_token, site.cookie = json.loads((original / "admin.json").read_text())
            with site.client(site.admin_token) as site.api:
                yield site

    @contextmanager
    def providers(self) -> Iterator[Providers]:
        suites = self.folder() / "suites.yaml"
        suites.write_text(yaml.safe_dump({"suites": self.config("large")["suites"]}))
        command = [sys.executable, "-m", "controlplane.demo.simulator", "--config", suites]
        command += ["--port", self.simulator_port]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as process:
            try:
                assert process.stdout and process.stdout.readline(), "The simulator did not start."
                with httpx2.Client(base_url=self.simulator_url, trust_env=False) as http:
                    yield Providers(http)
            finally:
                process.kill()

    def _original(self, setting: Setting) -> Path:
        folder = self.store / "-".join(setting)
        if not (folder / "admin.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            more = {}
            if setting.database == "postgres":
                self._administer(f"DROP DATABASE IF EXISTS {setting.size}")
                self._administer(f"CREATE DATABASE {setting.size}")
                more["DATABASE_URL"] = self.postgres.url(setting.size)
            site = Install(folder, **more)
            made = site.module("datasets", setting.size, "--simulator", self.simulator_url)
            print(f"{setting}: {made.strip()}", file=sys.stderr)
            (folder / "admin.json").write_text(site.module("inside", "admin"))
        return folder

    def _administer(self, sql: str) -> None:
        with psycopg.connect(self.postgres.url(), autocommit=True) as connection:
            connection.execute(sql)


def _recipe() -> str:
    """A cached data set is rebuilt when the schema or its makers change."""
    patterns = ["*/migrations/*.py", "benchmarks/datasets.py", "benchmarks/simulated_*.py"]
    sources = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
