import gzip
import json
import stat

import pytest

from controlplane.demo.simulator import Behaviour
from tests.operations.support import Browser, batch, meanwhile, signed_in, sql
from tests.support.server import Site, config_for
from tests.support.waiting import until

KEY = "sk-stored-0123456789"
STORE_KEY = (
    "from controlplane.config import applying as a; "
    "spec = a.find('provider', 'sim').spec.dump(); "
    f"a.save('provider', spec, actor='t', replacing='sim', api_key='{KEY}')"
)


def contents(file):
    """The rows of each table."""
    tables = {}
    for line in gzip.decompress(file.read_bytes()).splitlines()[1:-1]:
        if isinstance(entry := json.loads(line), dict):
            columns, rows = entry["columns"], tables.setdefault(entry["name"], [])
        else:
            rows.append(dict(zip(columns, entry, strict=True)))
    return tables


def comparable(file):
    """Without what a restore is meant to change."""
    tables = contents(file)
    tables["routes_event"] = [e for e in tables["routes_event"] if e["action"] != "backup.restored"]
    for table, columns in {
        "routes_pulse": ["changes", "access", "config"],
        "routes_provider": ["sealed_key"],
        "controlplane_channel": ["sealed_url"],
    }.items():
        tables[table] = [row | dict.fromkeys(columns) for row in tables[table]]
    return tables


def refusal(site, *arguments):
    done = site.run(*arguments, check=False)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


@pytest.mark.slow
def test_a_move_to_postgresql_and_back_loses_nothing(site, simulator, postgres, webhook, tmp_path):
    simulator.set("good", Behaviour(key=KEY))
    simulator.set("hollow", Behaviour(key=KEY, fault="no_tool_call"))
    site.apply(config_for(simulator, ["good", "hollow"]))
    site.run("shell", "-c", STORE_KEY)
    site.serve()
    signed_in(site, "admin").submit("/alerts", name="hook", url=webhook.url)
    site.api.get("/chains/main/current", headers={"Routeproof-Gateway": "eu-1"})
    site.api.post("/reports", json=batch("good")).raise_for_status()
    site.api.post("/chains/main/pin", json={"reason": "Zażółć 🙂"}).raise_for_status()
    until(lambda: webhook.alerts)
    chain = site.chain()
    site.stop()
    first, second, third = (tmp_path / name for name in ("first", "second", "third"))
    site.run("backup", first)
    assert stat.S_IMODE(first.stat().st_mode) == 0o600
    text = gzip.decompress(first.read_bytes()).decode()
    for secret in (KEY, webhook.SECRET, (site.home / "secret-key").read_text()):
        assert secret not in text
    unused = {name for name, rows in contents(first).items() if not rows}
    assert unused <= {"evaluations_job", "evaluations_suite"}

    with Site(tmp_path / "new", DATABASE_URL=postgres.new_database()) as new:
        assert "--secret-key-file" in refusal(new, "restore", first)
        assert "not the key" in refusal(new, "restore", first, "--secret-key-file", first)
        new.run("restore", first, "--secret-key-file", site.home / "secret-key")
        new.run("backup", second)
        assert comparable(second) == comparable(first)

        new.api = new.client(site.api.headers["Authorization"].split()[1])
        new.serve()
        assert new.chain()["version"] >= chain["version"]
        assert new.skips() == {"hollow": "blocked"}
        [block] = new.listed("blocks")
        assert new.api.get(f"/probes/{block['evidence']['probes'][0]}").json()["transcript"]
        assert new.run("probe", "good", "--fail-under", "1").returncode == 0  # With the stored key.
        browser = Browser(new.url)
        assert browser.sign_in("admin").status_code == 302
        browser.submit("/alerts/test", channel="hook")
        assert webhook.titles[-1] == "Test alert"

    with Site(tmp_path / "back") as back:
        back.run("restore", second, "--drop-secrets")
        back.run("backup", third)
        assert comparable(third) == comparable(first) | {"controlplane_channel": []}


def test_a_backup_is_of_one_moment_and_a_running_server_follows_a_restore(
    either_site, simulator, tmp_path
):
    site, file = either_site, tmp_path / "backup"
    site.apply(config_for(simulator, ["a", "b"], probing={"per_route_per_hour": 50_000}))
    site.serve()
    with meanwhile(lambda: site.api.post("/reports", json=batch("a")).raise_for_status(), every=0):
        until(lambda: site.listed("probes"))
        site.run("backup", file)

    tables = contents(file)
    counted = [row for row in tables["evaluations_reportbatch"] if row["body"] is None]
    hours = [row["count"] for row in tables["evaluations_rollup"] if row["span"] == 3600]
    assert sum(hours) == len(tables["evaluations_probe"]) + len(counted) > 0

    site.api.post("/routes/a/block", json={"reason": "After the backup."}).raise_for_status()
    assert "--replace" in refusal(site, "restore", file)
    assert "--replace" in refusal(site, "backup", file)
    assert site.hops() == ["b"]
    site.run("restore", file, "--replace")
    until(lambda: set(site.hops()) == {"a", "b"})
    site.api.post("/routes/b/block", json={"reason": "New rows get new ids."}).raise_for_status()


def test_a_bad_file_is_refused_and_changes_nothing(site, simulator, tmp_path):
    good, bad = tmp_path / "good", tmp_path / "bad"
    site.apply(config_for(simulator, ["a"]))
    site.run("backup", good)
    site.run("block", "a", "--reason", "After the backup.")
    packed = good.read_bytes()
    text = gzip.decompress(packed)
    for content, said in [
        (b"providers: []", "not a file from `routeproof backup`"),
        (packed[:-30], "damaged or cut short"),
        (gzip.compress(text[: text.rindex(b'{"type":"end"')]), "damaged or cut short"),
        (gzip.compress(text.replace(b'"version":1', b'"version":2', 1)), "has format 2"),
        (gzip.compress(text.replace(b"routes.0001", b"routes.0000", 1)), "Another release"),
    ]:
        bad.write_bytes(content)
        assert said in refusal(site, "restore", bad, "--replace")
    assert sql(site, "SELECT reason FROM routes_block") == [("After the backup.",)]
