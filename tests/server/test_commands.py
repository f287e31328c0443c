"""The commands, each as its own process."""

import json
import re
import sqlite3
import stat

import httpx2
import psutil
import yaml

from controlplane.demo.simulator import Behaviour
from tests.support.server import config_for
from tests.support.waiting import until


def test_the_first_start_is_safe(site):
    server = site.serve()
    link = until(lambda: re.search(r"http://\S+/setup\?code=\w+", site.log))[0]
    assert httpx2.get(link).status_code == 200
    processes = [psutil.Process(server.pid), *psutil.Process(server.pid).children()]
    bound = {c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"}
    assert bound == {"127.0.0.1"}

    token = site.token("viewer")
    for name in ("secret-key", "routeproof.sqlite3"):
        assert stat.S_IMODE((site.home / name).stat().st_mode) == 0o600
    assert token not in "".join(sqlite3.connect(site.home / "routeproof.sqlite3").iterdump())
    site.run("user", "ada", "--role", "admin", "--password-stdin", input="a long password\n")
    assert httpx2.get(link).status_code != 200
    assert "in use" in site.run("serve", "--port", site.port, check=False).stderr


def test_probe_reports_each_verdict_and_can_gate_a_deployment(site, simulator):
    simulator.set("hollow", Behaviour(fault="no_tool_call"))
    simulator.set("away", Behaviour(fault="server_error"))
    site.apply(config_for(simulator, ["good", "hollow", "away"]))

    lines = [json.loads(line) for line in site.run("probe", "--json").stdout.splitlines()]
    good = [line for line in lines if line["route"] == "good"]
    assert len({line["case"] for line in good}) == len(good) >= 30
    assert {(line["outcome"], line["reason"]) for line in good} == {("pass", "ok")}
    assert re.search(r"blocked +hollow", site.run("status").stdout)

    assert "no_tool_call" in site.run("probe", "hollow").stdout
    site.run("probe", "good", "--fail-under", "0.9")
    gated = site.run("probe", "good", "away", "--fail-under", "0.9", check=False)
    assert (gated.returncode, gated.stderr) == (1, "Under 90.0%: away (0.0%).\n")


def test_apply_shows_a_diff_and_export_gives_the_config_back(site, simulator):
    config = config_for(simulator, ["a"])
    assert "+ route a" in site.apply(config).stdout
    config["routes"][0]["model"] = "new"
    shown = site.apply(config, "--dry-run").stdout
    assert shown.splitlines()[:3] == ["~ route a", "    - model: a", "    + model: new"]
    assert yaml.safe_load(site.run("export").stdout)["routes"][0]["model"] == "a"


def test_incident_controls(site, simulator):
    site.apply(config_for(simulator, ["a", "b"]))

    def order():
        rows = json.loads(site.run("status", "main", "--json").stdout)["routes"]
        return [row["route"] for row in rows if row["position"]]

    site.run("pin", "main", "b", "--reason", "Cheaper.", "--expires", "2h")
    assert order() == ["b", "a"]
    site.run("block", "b", "--reason", "[bold]Leaks\x1b[2J data.")
    assert "[bold]Leaks [2J data." in site.run("status").stdout
    assert "main is now empty" in site.run("block", "a", "--reason", "Too.").stderr
    site.run("unblock", "a", "--reason", "Fine.")
    site.run("unpin", "main", "--reason", "Over.")
    assert order() == ["a"]
    assert "quality / (1 + latency" in site.run("compare", "main").stdout


def test_a_failure_is_one_clear_message(site, simulator):
    site.apply(config_for(simulator, ["kimi"]))
    failures = {
        ("block", "kimmi", "--reason", "x"): "There is no route `kimmi`. Did you mean `kimi`?",
        ("unblock", "kimi", "--reason", "x"): "`kimi` is not blocked.",
        ("apply", "absent.yaml"): "absent.yaml: No such file or directory.",
        ("probe", "--suite", "orders"): "There is no suite `orders`.",
        ("worker",): "Set ROUTEPROOF_REDIS_URL.",
    }
    for command, message in failures.items():
        done = site.run(*command, check=False)
        assert (done.returncode, done.stdout) == (1, "")
        assert done.stderr.startswith(message)
        assert done.stderr.count("\n") == 1


def test_imports_print_a_config_that_applies(site):
    litellm = """
    model_list:
      - model_name: agent
        litellm_params: {model: openai/gpt-4.1, api_key: sk-literal-secret, rpm: 5}
    """
    imported = site.run("import", "litellm", "-", input=litellm)
    assert "sk-literal-secret" not in imported.stdout + imported.stderr
    assert "+ chain agent" in site.run("apply", "-", input=imported.stdout).stdout

    talk = [
        {"role": "user", "content": "Capital of Peru?"},
        {"role": "assistant", "content": "Lima"},
    ]
    (site.folder / "log.jsonl").write_text(json.dumps({"messages": talk}) + "\r\n", "utf-16")
    imported = site.run("import", "cases", "log.jsonl", "--name", "logged")
    assert "+ suite logged" in site.run("apply", "-", input=imported.stdout).stdout


def test_the_demo_tells_its_story_and_leaves_real_data_alone(site):
    site.serve(command="demo")
    api = site.api = site.client(until(lambda: re.search(r"Bearer (\S+)'", site.log))[1])
    story = {"quick": "blocked", "thinker": "over_budget"}
    order = ["steady", "newcomer", "bargain", "flaky"]
    until(lambda: site.skips("support-agent") == story and site.hops("support-agent") == order)

    assert api.get("/routes").status_code == 403
    assert [path.name for path in site.home.iterdir()] == ["demo"]
