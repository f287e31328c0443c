"""One kind of request, and `wrk -t1 -c32` on it."""

import json
import re
import subprocess
import tempfile
from typing import NamedTuple

import httpx2

from tests.support.services import program

# `done` only: a `response` hook would slow wrk, and so flatter the slower servers.
_SCRIPT = """
function done(run, latency)
  local e = run.errors
  io.write(string.format("figures %d %d %d %d %d\\n", run.requests, run.duration, run.bytes,
    latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout))
end
"""
_http = httpx2.Client(
    headers={"Accept-Encoding": "identity", "Connection": "close"}, trust_env=False, timeout=30
)


class Load(NamedTuple):
    per_second: float
    p99_ms: float


class Call(NamedTuple):
    url: str
    headers: dict[str, str] = {}
    body: str | None = None
    status: int = 200

    def once(self) -> httpx2.Response:
        reply = _http.request(
            "POST" if self.body else "GET",
            self.url,
            headers=self.headers,
            content=self.body,
        )
        assert reply.status_code == self.status, f"{self.url} gave {reply.status_code}."
        return reply

    def unchanged(self) -> "Call":
        headers = {**self.headers, "If-None-Match": self.once().headers["ETag"]}
        return self._replace(headers=headers, status=304)

    def hammer(self, seconds: int) -> Load:
        """Fails on any error, or if the mean reply is not the size of one that was checked."""
        size = len(self.once().content)
        with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
            post = f"wrk.method, wrk.body = 'POST', {json.dumps(self.body)}" if self.body else ""
            script.write(post + _SCRIPT)
            script.flush()
            headers = [f"-H{name}: {value}" for name, value in self.headers.items()]
            options = ["-t1", "-c32", f"-d{seconds}", "--timeout=30", "-s", script.name]
            output = subprocess.check_output(
                [program("wrk"), *options, *headers, self.url], text=True
            )
        figures = re.findall(r"figures (.*)", output)[0]
        requests, micros, read, p99, errors = map(int, figures.split())
        assert requests and not errors, output
        assert 0.7 * size < read / requests < 1.3 * size + 600, f"Expected {size} B:\n{output}"
        return Load(requests / micros * 1e6, p99 / 1000)
