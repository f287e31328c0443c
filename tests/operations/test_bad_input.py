"""Whatever is sent, the answer is quick and is not a 500."""

import base64
import json
import re
import resource
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import httpx2
import psutil
import pytest

from controlplane.api import backlog
from controlplane.bodies import MAX_HELD_BYTES
from tests.operations.support import batch, signed_in, sql
from tests.support.server import config_for
from tests.support.waiting import until

MB = 2**20
HEADROOM = 300 * MB

ALIAS_BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n}: &a{n} {{<<: [{', '.join([f'*a{n - 1}'] * 9)}]}}\n" for n in range(1, 30)
)
JSON_BOMBS = {
    "oversized": '{"a": "' + "x" * 6 * MB + '"}',
    "deep lists": "[" * 150_000 + "]" * 150_000,
    "deep objects": '{"a":' * 150_000 + "1" + "}" * 150_000,
    "a little too deep": '{"a":' * 100 + "1" + "}" * 100,
    "wide": "[" + "[]," * 1_500_000 + "[]]",
}
YAML_BOMBS = JSON_BOMBS | {
    "aliases": ALIAS_BOMB,
    "merges": MERGE_BOMB,
    "long aliases": f"a: &a {'x' * MB}\nb: [{', '.join(['*a'] * 5_000)}]",
    "deep blocks": "- " * 200_000 + "x",
}


def cpu_s(process):
    """Unlike the clock, this does not count what else a busy machine is doing."""
    return sum(process.cpu_times()[:2])


def test_bombs_over_http_are_refused_within_a_second_under_a_memory_cap(site, simulator):
    site.apply(config_for(simulator, ["a"], probing={"per_route_per_hour": 0}))
    server = psutil.Process(site.serve().pid)
    admin = signed_in(site, "admin")
    assert site.hops() == ["a"]
    [web] = [child for child in server.children() if child.net_connections("tcp")]
    cap = web.memory_info().data + HEADROOM
    web.rlimit(resource.RLIMIT_DATA, (cap, cap))

    def assert_refused(name, send, *arguments, **options):
        before, answer = cpu_s(web), send(*arguments, **options)
        # The paste form shows its refusal in the place of the preview.
        said = re.search(r'role="alert">.*(nest|is over)', answer.text)
        assert answer.status_code in (400, 413) or said, (name, answer.text[:300])
        assert answer.status_code != 413 or answer.headers["connection"] == "close"
        assert cpu_s(web) - before < 1, name

    headers = {"Content-Type": "application/json"}
    for name, bomb in JSON_BOMBS.items():
        for path in ("/reports", "/config", "/routes", "/routes/a/block"):
            assert_refused(name, site.api.post, path, content=bomb, headers=headers)
    assert_refused("chunked", site.api.post, "/reports", content=iter([b" " * MB] * 6))
    assert_refused("large batch", site.api.post, "/reports", json=batch("a", 5_001))
    for name, bomb in YAML_BOMBS.items():
        form = {"csrfmiddlewaretoken": (None, admin.csrf()), "config": (None, bomb)}
        assert_refused(name, admin.post, "/config/import", files=form)
    assert web.is_running() and site.hops() == ["a"]
    assert "Traceback" not in site.log


@pytest.mark.parametrize("name", YAML_BOMBS)
def test_a_bomb_in_a_file_is_refused_within_a_second_under_a_memory_cap(name):
    script = f"""
import resource, sys, time, psutil
from controlplane.config.reading import read_yaml
from routes.validation import Invalid
source, cap = sys.stdin.buffer.read(), psutil.Process().memory_info().data + {HEADROOM}
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
began = time.process_time()
try:
    read_yaml(source)
except Invalid:
    print(time.process_time() - began)
"""
    bomb = YAML_BOMBS[name].encode()
    assert float(subprocess.check_output([sys.executable, "-c", script], input=bomb)) < 1


def test_a_filter_that_the_database_cannot_hold_is_no_server_error(either_site):
    either_site.serve()
    for query in (
        {"until": "1848-08-19T12:01:26+16:24"},
        {"since": "0001-01-01T00:00+10:00"},
        {"cursor": base64.b64encode(b"p=%00").decode()},
        {"cursor": base64.b64encode(b"p=" + b"9" * 40).decode()},
    ):
        for resource_name in ("blocks", "events"):
            assert either_site.api.get(f"/{resource_name}", params=query).status_code < 500, query


def test_stalled_uploads_cannot_take_all_memory_or_keep_an_operator_out(site, simulator):
    site.apply(config_for(simulator, ["a"], probing={"per_route_per_hour": 0}))
    site.serve()
    head = b"POST /api/v1/reports HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"

    def large_report():
        with suppress(httpx2.TransportError):  # A refusal may come while it is still sending.
            return site.api.post("/reports", json=batch("a", 500)).status_code

    with ExitStack() as uploads:
        # Together they come to just under the limit, so that the server holds them all.
        for _ in range(MAX_HELD_BYTES // (4 * MB)):
            upload = uploads.enter_context(socket.create_connection(("127.0.0.1", site.port)))
            upload.sendall(head % (5 * MB) + b" " * (4 * MB - 100))
        until(lambda: large_report() == 429)
        assert site.api.post("/routes/a/block", json={"reason": "Now."}).status_code == 200
    until(lambda: large_report() == 202)


def test_reports_are_turned_away_while_too_many_wait(site):
    site.serve()
    # A trigger makes the server's own counting fall behind, as a slow disk would.
    sql(
        site,
        "CREATE TRIGGER slow BEFORE UPDATE ON evaluations_reportbatch "
        "BEGIN SELECT RAISE(ABORT, 'behind'); END",
    )
    body = json.dumps(batch("a")).encode().hex()
    sql(
        site,
        "WITH RECURSIVE n(i) AS"
        f" (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < {backlog.MAX_BATCHES})"
        " INSERT INTO evaluations_reportbatch (gateway, batch_id, at, body)"
        f" SELECT 'g', i, datetime(), x'{body}' FROM n",
    )
    refusal = site.api.post("/reports", json=batch("a"))
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "5")
    sql(site, "DROP TRIGGER slow")
    until(lambda: site.api.post("/reports", json=batch("a")).status_code == 202)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("database", "phases"), [("sqlite", "fuzzing"), ("postgresql", "examples,coverage,fuzzing")]
)
def test_schemathesis_finds_no_server_error(celery_site, simulator, database, phases):
    site = celery_site  # No worker runs, so none of the invented providers is ever called.
    if database == "sqlite":
        del site.env["ROUTEPROOF_DATABASE_URL"]
    site.apply(config_for(simulator, ["main", "other"]))
    site.run("probe", "main")
    site.serve()
    schema, settings = site.folder / "openapi.json", site.folder / "schemathesis.toml"
    schema.write_bytes(site.api.get("/openapi.json").content)

    # Names that exist reach the code behind each 404. Deletions come last, and miss them.
    for known, only in (('"path.name" = "main"', "--exclude-method"), ("", "--include-method")):
        settings.write_text(f"[parameters]\n{known}")
        options = [
            *("--url", site.url, "--header", f"Authorization: Bearer {site.token('admin')}"),
            *("--checks", "not_a_server_error", "--phases", phases),
            *("--max-examples", "20", "--seed", "7", "--suppress-health-check", "all"),
            *("--max-redirects", "0", only, "DELETE"),
        ]
        done = subprocess.run(
            [sys.executable, "-m", "schemathesis.cli", "run", schema, *options],
            cwd=site.folder,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0 and "passed" in done.stdout, done.stdout[-6_000:] + done.stderr
    assert "Traceback" not in site.log
