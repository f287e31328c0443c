"""Those who depend on a server while it is tested: gateways, people and an alert receiver."""

import json
import re
import sqlite3
import threading
import time
import uuid
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import psycopg

PASSWORD = "correct horse battery"


class Webhook(ThreadingHTTPServer):
    """Takes alerts on loopback. It answers 500 to the first `failures` of them."""

    SECRET = "s3cr3t-hook-path"

    def __init__(self):
        self.alerts, self.failures = [], 0
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                hook.failures -= 1
                if hook.failures < 0:
                    hook.alerts.append(alert)
                self.send_response(200 if hook.failures < 0 else 500)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/{self.SECRET}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def titles(self):
        return [alert["title"] for alert in self.alerts]


@contextmanager
def meanwhile(*steps, every=0.02):
    """Repeats each step in a thread of its own. Whatever one raises fails the test."""
    stop, errors = threading.Event(), []

    def repeat(step):
        try:
            while not stop.wait(every):
                step()
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=repeat, args=[step]) for step in steps]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    if errors:
        raise errors[0]


class Poller:
    """A gateway that must get its chain every time, and never an older one."""

    def __init__(self, site):
        self.http, self.chains, self.stale = site.client(site.token("gateway")), [], 0

    def __call__(self):
        response = self.http.get("/chains/main/current")
        assert response.status_code == 200, response.text
        chain = response.json()
        assert not self.chains or chain["version"] >= self.chains[-1]["version"]
        self.chains.append(chain)
        self.stale += "Routeproof-Stale" in response.headers


def hops_of(chain):
    return [hop["route"] for hop in chain["hops"]]


def batch(route, requests=1):
    attempt = {"route": route, "outcome": "pass", "reason": "ok", "latency_ms": 50}
    return {
        "batch_id": uuid.uuid4().hex,
        "gateway": "test",
        "requests": [{"chain": "main", "attempts": [attempt]}] * requests,
    }


def sql(site, statement):
    """Looks at a site's database directly, to check what the server says against it."""
    url = site.env.get("ROUTEPROOF_DATABASE_URL")
    file = site.home / "routeproof.sqlite3"
    with closing(psycopg.connect(url) if url else sqlite3.connect(file, timeout=30)) as database:
        cursor = database.execute(statement)
        rows = cursor.fetchall() if cursor.description else []
        database.commit()
        return rows


def probe_count(site):
    return sql(site, "SELECT COUNT(*) FROM evaluations_probe")[0][0]


def throughout(seconds, check):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        check()
        time.sleep(0.2)


class Browser(httpx2.Client):
    def __init__(self, url, **options):
        super().__init__(base_url=url, timeout=70, **options)

    def csrf(self):
        return re.search(r'csrfmiddlewaretoken" value="(\w+)', self.get("/login").text)[1]

    def submit(self, path, headers=None, **fields):
        return self.post(path, data={"csrfmiddlewaretoken": self.csrf(), **fields}, headers=headers)

    def sign_in(self, name, password=PASSWORD, headers=None):
        return self.submit("/login", headers, username=name, password=password)


def add_user(site, role):
    site.run("user", role, "--role", role, "--password-stdin", input=PASSWORD)


def signed_in(site, role):
    add_user(site, role)
    browser = Browser(site.url)
    assert browser.sign_in(role).status_code == 302
    return browser
