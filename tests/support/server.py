"""A Routeproof installation as users run it: real commands, real processes, HTTP on loopback.

site.apply(config_for(simulator, ["good", "hollow"]))
site.serve()
until(lambda: site.hops() == ["good"])
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import httpx2
import yaml

from tests.support.waiting import free_port, listens, until

ROOT = Path(__file__).parents[2]
QUICK = {"per_route_per_hour": 3_600, "daily_usd": 1_000}


def config_for(simulator, routes, *, chain=None, probing=QUICK, suites=()):
    """One provider and one chain, `main`. Each route is a name, or a mapping with a name."""
    routes = [route if isinstance(route, dict) else {"name": route} for route in routes]
    return {
        "providers": [{"name": "sim", "base_url": simulator.base_url()}],
        "routes": [{"provider": "sim", "model": route["name"], **route} for route in routes],
        "suites": list(suites),
        "chains": [{"name": "main", **(chain or {})}],
        "probing": probing,
    }


class Site:
    def __init__(self, folder, *, program=(sys.executable, str(ROOT / "manage.py")), **settings):
        """`settings` are ROUTEPROOF_ variables without the prefix, such as DATABASE_URL."""
        self.folder, self.program = Path(folder), list(program)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.home, self.port = self.folder / "home", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {
            k: v for k, v in os.environ.items() if not k.startswith(("ROUTEPROOF_", "DJANGO_"))
        }
        self.env |= {f"ROUTEPROOF_{k}": str(v) for k, v in {"HOME": self.home, **settings}.items()}
        self.processes, self.server = [], None

    def run(self, *arguments, check=True, input=None):
        done = subprocess.run(
            [*self.program, *map(str, arguments)],
            env=self.env,
            cwd=self.folder,
            input=input or "",
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def apply(self, config, *options, check=True):
        return self.run("apply", "-", *options, input=yaml.safe_dump(config), check=check)

    def token(self, role, name=None):
        return self.run("token", name or role, "--role", role).stdout.strip()

    def start(self, *arguments):
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                [*self.program, *map(str, arguments)],
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.processes.append(process)
        return process

    def serve(self, *options, command="serve"):
        until(lambda: not listens(self.port))
        self.server = self.start(command, "--port", self.port, *options)
        until(lambda: self.server.poll() is not None or self._answers(), every=0.02)
        assert self.server.poll() is None, self.log
        return self.server

    def _answers(self):
        """The port is open for an instant before that, while Granian tries it."""
        with suppress(httpx2.TransportError):
            return listens(self.port) and httpx2.get(f"{self.url}/healthz", timeout=60).is_success

    def stop(self, process=None, how=signal.SIGTERM):
        process = process or self.server
        process.send_signal(how)
        return process.wait(30)

    @property
    def log(self):
        """Everything that its long-running processes have printed."""
        return (self.folder / "log").read_text()

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx2.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=70)

    @cached_property
    def api(self):
        """The REST API, as an admin."""
        return self.client(self.token("admin"))

    def chain(self, name="main", **query):
        return self.api.get(f"/chains/{name}/current", params=query).raise_for_status().json()

    def hops(self, name="main", **query):
        return [hop["route"] for hop in self.chain(name, **query)["hops"]]

    def skips(self, name="main", **query):
        return {skip["route"]: skip["reason"] for skip in self.chain(name, **query)["skipped"]}

    def listed(self, resource, **query):
        return self.api.get(f"/{resource}", params=query).raise_for_status().json()["results"]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
