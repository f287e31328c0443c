"""The shipped deployment files, and what a load balancer, Prometheus and a log reader see."""

import json
import re
import shutil
import ssl
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families
from redis import Redis

from controlplane.demo.simulator import Behaviour
from tests.operations.support import Browser, add_user, batch, probe_count
from tests.support.server import ROOT, Site, config_for
from tests.support.services import Postgres, program
from tests.support.waiting import free_port, listens, until


@pytest.fixture
def services(tmp_path):
    """As Compose reads them, in a folder with no `.env`."""
    installed = ROOT / ".venv-compose/bin/docker-compose"
    compose = installed if installed.exists() else program("docker-compose")
    file = shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    resolved = subprocess.check_output([compose, "-f", file, "config", "--format", "json"])
    return json.loads(resolved)["services"]


def test_compose_publishes_only_the_web_port_and_holds_no_password(services):
    assert {name: s["ports"][0]["host_ip"] for name, s in services.items() if "ports" in s} == {
        "web": "127.0.0.1"
    }
    checked = {name for name, service in services.items() if "healthcheck" in service}
    assert checked == {"web", "worker", "beat", "postgres", "redis"}
    for service in services.values():
        for name, value in service.get("environment", {}).items():
            assert not name.endswith(("PASSWORD", "KEY")) and not urlsplit(value).password
    assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text(), re.MULTILINE)


@pytest.mark.slow
def test_composes_commands_and_health_checks_work_as_plain_processes(
    services, tmp_path, redis, simulator
):
    with Postgres() as postgres, Site(tmp_path, program=[]) as site:

        def here(name, words):
            """From a container's paths, hosts and ports to this machine's."""
            places = {
                "/passwords/": f"{tmp_path}/password-",
                "/tmp/heartbeat": f"{tmp_path}/{name}-heartbeat",
                "/data": str(site.home),
                "postgres:5432": f"127.0.0.1:{postgres.port}",
                "redis:6379": f"127.0.0.1:{redis.port}",
                "0.0.0.0": "127.0.0.1",
                "8000": str(site.port),
            }
            return [re.sub("|".join(places), lambda m: places[m[0]], word) for word in words]

        def command(name):
            given = services[name].get("environment", {})
            site.env |= dict(zip(given, here(name, given.values()), strict=True))
            return here(name, services[name]["command"])

        def is_healthy(name):
            kind, *check = here(name, services[name]["healthcheck"]["test"])
            ran = subprocess.run(
                check, shell=kind == "CMD-SHELL", env=site.env, capture_output=True
            )
            return ran.returncode == 0

        site.env["PATH"] = f"{Path(sys.executable).parent}:{site.env['PATH']}"
        launcher = tmp_path / "routeproof"
        launcher.write_text(f'#!/bin/sh\nexec {sys.executable} {ROOT}/manage.py "$@"\n')
        launcher.chmod(0o700)
        site.env |= {"PATH": f"{tmp_path}:{site.env['PATH']}", "PYTHONPATH": str(ROOT)}

        site.run(*command("passwords"))
        passwords = {n: (tmp_path / f"password-{n}").read_text() for n in ("postgres", "redis")}
        site.run(*command("passwords"))
        assert (
            (tmp_path / "password-redis").read_text() == passwords["redis"] != passwords["postgres"]
        )
        # What the two stock images do with those files.
        Redis.from_url(redis.url).config_set("requirepass", passwords["redis"])
        with psycopg.connect(postgres.url(), autocommit=True) as database:
            database.execute(f"CREATE USER routeproof PASSWORD '{passwords['postgres']}'")
            database.execute("CREATE DATABASE routeproof OWNER routeproof")
            (postgres.folder / "data/pg_hba.conf").write_text("host all all all scram-sha-256\n")
            database.execute("SELECT pg_reload_conf()")

        site.run(*command("migrate"))
        for name in ("web", "beat", "worker"):
            assert not is_healthy(name)
            site.start(*command(name))
            until(lambda name=name: is_healthy(name), every=0.5)
        site.program = ["routeproof"]
        site.apply(config_for(simulator, ["a"]))
        until(lambda: site.listed("probes", outcome="pass"))
        assert [site.stop(process) for process in site.processes] == [0, 0, 0]
        assert not any(word in site.log for word in ("Traceback", *passwords.values()))


def test_the_example_tls_proxy_signs_in_securely_and_passes_the_deploy_check(site, simulator):
    port, folder = free_port(), site.folder
    public = f"https://localhost:{port}"
    site.env |= {"ROUTEPROOF_PUBLIC_URL": public, "ROUTEPROOF_TRUSTED_PROXIES": "127.0.0.1"}
    assert "no issues" in site.run("check", "--deploy", "--fail-level", "WARNING").stdout
    site.apply(config_for(simulator, ["a"], probing={"per_route_per_hour": 0}))
    add_user(site, "admin")
    site.serve()

    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout privkey.pem"
    openssl = [program("openssl"), *options.split(), "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run([*openssl, "-out", "fullchain.pem"], cwd=folder, check=True, capture_output=True)
    example = (ROOT / "examples/tls-proxy/nginx.conf").read_text()
    for there, here in (
        ("/etc/ssl/routeproof", folder),
        ("listen 443", f"listen 127.0.0.1:{port}"),
        (":8000", f":{site.port}"),
    ):
        example = example.replace(there, str(here))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        f"http {{ access_log off; {temporary}\n{example}}}"
    )
    with Site(folder / "proxy", program=[program("nginx")]) as proxy:
        proxy.start("-p", folder, "-c", "nginx.conf", "-e", "stderr")
        until(lambda: listens(port))
        browser = Browser(
            public, verify=ssl.create_default_context(cafile=folder / "fullchain.pem")
        )
        answer = browser.sign_in("admin", headers={"Origin": public})
        assert answer.status_code == 302
        assert all("Secure" in cookie for cookie in answer.headers.get_list("Set-Cookie"))
        assert browser.get("/").raise_for_status().headers["Strict-Transport-Security"]

    assert httpx2.get(f"{site.url}/login").headers["Location"] == f"{public}/login"
    assert site.api.post("/reports", json=batch("a")).status_code == 202


def test_machines_may_use_any_host_name_and_a_page_says_which_setting_to_change(site):
    site.serve()
    stranger = Browser(site.url, headers={"Host": "internal.example:8000"})
    for path in ("/healthz", "/readyz"):
        assert stranger.get(path).json() == {"status": "ok"}
    assert stranger.get("/metrics").status_code == 401
    stranger.headers["Authorization"] = site.api.headers["Authorization"]
    for path in ("/metrics", "/api/v1/events"):
        assert stranger.get(path).status_code == 200
    page = stranger.get("/login")
    assert page.status_code == 400 and "internal.example to ROUTEPROOF_ALLOWED_HOSTS" in page.text
    assert "Traceback" not in site.log


def test_metrics_tell_the_state_and_hold_all_that_the_example_rules_use(site, simulator):
    site.apply(config_for(simulator, ["good", "bad"]))
    simulator.set("good", Behaviour(latency_ms=30))
    site.run("block", "bad", "--reason", "By hand.")
    site.serve()
    site.api.post("/reports", json=batch("good", 3)).raise_for_status()
    until(lambda: probe_count(site) > 15)

    scrape = site.api.get(f"{site.url}/metrics", headers={"Accept": "text/plain;version=0.0.4"})
    samples = {
        (sample.name.removeprefix("routeproof_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(scrape.raise_for_status().text)
        for sample in family.samples
    }
    assert (samples["chain_status", "main", "ok"], samples["chain_hops", "main"]) == (1, 1)
    assert (samples["route_blocked", "bad"], samples["route_blocked", "good"]) == (1, 0)
    assert samples["route_quality", "good", "tool-contract"] > 0.8
    assert samples["route_latency_p95_seconds", "good", "tool-contract"] >= 0.03
    assert samples["probes_total", "good", "pass"] > 15
    assert samples["reported_attempts_total", "main", "pass"] == 3
    rules = (ROOT / "examples/prometheus/rules.yml").read_text()
    assert set(re.findall(r"routeproof_(\w+)", rules)) <= {name for name, *_ in samples}


def test_json_logs_hold_audit_events_and_sign_ins_and_no_secret(site, simulator):
    site.env["ROUTEPROOF_LOG_FORMAT"] = "json"
    site.apply(config_for(simulator, ["a"], probing={"per_route_per_hour": 0}))
    add_user(site, "admin")
    site.serve()
    token = site.token("gateway")
    site.run("block", "a", "--reason", "Two\nlines.")
    Browser(site.url).sign_in("password-in-the-wrong-box", "wrong-password")
    Browser(site.url).sign_in("admin")
    site.stop()

    lines = [json.loads(line) for line in site.log.splitlines() if "is serving at" not in line]
    logged = {line["message"]: line for line in lines}
    assert {"token.created", "login.failed", "login.succeeded"} <= logged.keys()
    assert logged["route.blocked"]["reason"] == "Two\nlines."
    assert not any(secret in site.log for secret in (token, "wrong-box", "wrong-password"))


@pytest.mark.parametrize(
    "setting", ["LOG_FORMAT", "PROBES_IN_FLIGHT", "TRUSTED_PROXIES", "REDIS_URL", "ALERT_URLS"]
)
def test_a_bad_setting_is_named(site, setting):
    site.env[f"ROUTEPROOF_{setting}"] = "nonsense"
    done = site.run("status", check=False)
    assert done.returncode and setting in done.stderr and "Traceback" not in done.stderr


def test_a_database_that_refuses_us_is_quoted_without_the_password(site, postgres):
    url = postgres.url("missing").replace("postgres@", "postgres:hunter2@")
    site.env["ROUTEPROOF_DATABASE_URL"] = url
    said = site.run("serve", "--port", site.port, check=False).stderr
    assert '"missing" does not exist' in said and "hunter2" not in said and "Traceback" not in said
