"""The client, `routeproof-sync` and the doc pages, against a real control plane."""

import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from controlplane.demo.simulator import Behaviour, Simulator
from routeproof_client import NotReady, Routeproof, UnknownChain, __version__
from tests.client.plane import FORCED, ORDER, PLAIN
from tests.client.scripted import said
from tests.client.snippets import IMPORTS, SYNC, shell, snippets
from tests.support.server import Site, config_for
from tests.support.waiting import until

FORKING = """
import json, os, sys, time
from routeproof_client import Routeproof

routeproof = Routeproof()
chat = routeproof.openai().chat.completions.with_raw_response
route = lambda: chat.create(**json.loads(sys.argv[1])).headers["Routeproof-Route"]
route()
child = os.fork()
os.write(1, f"{route()}\\n".encode())
while route() != "second":
    time.sleep(0.02)
sys.exit(os.waitpid(child, 0)[1] if child else 0)
"""


def install(site, simulator):
    """Each chain serves its routes in the order of their names, as nothing probes them."""
    simulator.set("a-hollow", Behaviour(fault="no_tool_call"))
    simulator.set("hollow-responses", Behaviour(fault="no_tool_call"))
    chains = {
        "research": ["a-hollow", "good"],
        "forked": ["first", "second"],
        "synced": ["one", "two"],
        "mixed": ["good", "hollow-responses", "sound-responses"],
    }
    names = sorted({name for routes in chains.values() for name in routes})
    routes = [{"name": n, "provider": "responses" if "responses" in n else "sim"} for n in names]
    config = config_for(simulator, routes, probing={"per_route_per_hour": 0})
    address = simulator.base_url("openai-responses")
    config["providers"] += [
        {"name": "responses", "protocol": "openai-responses", "base_url": address}
    ]
    config["chains"] = [{"name": name, "routes": routes} for name, routes in chains.items()]
    site.apply(config)
    site.access = {
        "ROUTEPROOF_URL": site.url,
        "ROUTEPROOF_TOKEN": site.token("gateway"),
        "ROUTEPROOF_CACHE_DIR": str(site.folder / "copies"),
    }
    site.simulator = simulator
    site.serve()
    return site


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Simulator() as simulator, Site(tmp_path_factory.mktemp("served")) as site:
        yield install(site, simulator)


def client_of(site, **options):
    url, token, copies = site.access.values()
    return Routeproof(url, token, **{"cache_dir": copies, "ready_timeout_s": 30} | options)


def start(site, cleanup, *command):
    env = os.environ | IMPORTS | site.access
    process = subprocess.Popen(
        command, env=env, cwd=site.folder, stdout=subprocess.PIPE, text=True, start_new_session=True
    )
    cleanup.callback(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
    return process


def block(site, route):
    site.api.post(f"/routes/{route}/block", json={"reason": "test"}).raise_for_status()


def test_no_request_fails_when_the_control_plane_is_killed_or_the_client_restarts(
    site, simulator, cleanup
):
    install(site, simulator)
    routeproof = cleanup.enter_context(client_of(site))
    chat, results, stop = routeproof.openai().chat.completions, [], threading.Event()

    def traffic():
        while not stop.wait(0.01):
            try:
                results.append("order_id" in said(chat.create(**FORCED))[1])
            except Exception as error:
                results.append(error)

    def more_requests():
        enough = len(results) + 100
        until(lambda: len(results) > enough)

    threading.Thread(target=traffic, daemon=True).start()
    cleanup.callback(stop.set)
    more_requests()
    os.killpg(site.server.pid, signal.SIGKILL)
    more_requests()
    assert not routeproof.flush()

    restarted = f"""
from routeproof_client import Routeproof
chat = Routeproof().openai().chat.completions
print(sum(bool(chat.create(**{FORCED}).choices[0].message.tool_calls) for _ in range(50)))"""
    assert start(site, cleanup, sys.executable, "-c", restarted).communicate()[0] == "50\n"
    with client_of(site, cache_dir=site.folder / "none") as copyless, pytest.raises(NotReady):
        copyless.chain("research")
    stop.set()
    assert set(results) == {True}

    site.serve()
    until(routeproof.flush)
    block(site, "good")
    until(lambda: "good" not in [hop.route for hop in routeproof.chain("research").hops])


def test_parent_and_child_both_hear_of_a_block_after_a_fork(served, cleanup):
    body = json.dumps(PLAIN | {"model": "forked"})
    process = start(served, cleanup, sys.executable, "-c", FORKING, body)
    assert [process.stdout.readline() for _ in range(2)] == ["first\n"] * 2
    block(served, "first")
    assert process.wait(60) == 0


@pytest.mark.parametrize("streamed", [False, True])
def test_responses_use_their_own_hops_and_the_fleet_shows_the_rest(served, streamed):
    with client_of(served, gateway=f"responses-{streamed}") as routeproof:
        raw = routeproof.openai().responses.with_raw_response.create(
            model="mixed",
            input=PLAIN["messages"],
            tools=[{"type": "function", "name": "lookup_order", "parameters": ORDER}],
            tool_choice="required",
            stream=streamed,
        )
        answer = list(raw.parse())[-1].response if streamed else raw.parse()
        assert [item.type for item in answer.output] == ["function_call"]
        assert raw.headers["Routeproof-Route"] == "sound-responses"
        assert routeproof.flush(30)

    def seen():
        return [g for g in served.listed("gateways", name=f"responses-{streamed}") if g["client"]]

    [gateway] = until(seen)
    assert gateway["unapplied"] == {"good": "other_protocol"}
    assert gateway["client"] == f"routeproof-client/{__version__}"


def test_the_server_tells_an_unknown_chain_from_a_bad_token(served):
    with client_of(served) as routeproof, pytest.raises(UnknownChain):
        routeproof.chain("gpt-4o")
    with (
        Routeproof(served.url, "wrong", cache_dir=served.folder / "none") as routeproof,
        pytest.raises(NotReady, match="refused the token"),
    ):
        routeproof.chain("research")


def test_sync_keeps_a_file_current_and_runs_its_command_once_for_each_change(served, cleanup):
    path, log = served.folder / "portkey.json", served.folder / "reloads"
    path.touch(0o600)
    command = [*SYNC, "synced", path, "--format", "portkey", "--run", f"echo >> {log.name}"]
    process = start(served, cleanup, *command)

    def targets_after(reloads):
        until(lambda: log.exists() and len(log.read_text()) == reloads)
        return [target["name"] for target in json.loads(path.read_text())["targets"]]

    assert targets_after(1) == ["one", "two"]
    block(served, "one")
    assert targets_after(2) == ["two"]
    until(lambda: not list(served.folder.glob(".portkey*")))
    process.terminate()
    assert process.wait(30) == 0
    assert start(served, cleanup, *command, "--once").wait(60) == 0
    assert (len(log.read_text()), path.stat().st_mode & 0o777) == (2, 0o600)


def test_sync_fails_clearly_and_still_owes_a_command_that_failed(served):
    def once(*arguments):
        env = os.environ | IMPORTS | served.access
        command = [*SYNC, *arguments, "--once"]
        done = subprocess.run(command, env=env, cwd=served.folder, capture_output=True, text=True)
        return done.returncode, done.stderr

    assert once("absent", "a.json") == (
        1,
        "routeproof-sync: The control plane has no chain named absent.\n",
    )
    assert once("research", "a.json", "--run", "exit 3")[0] == 1
    assert once("research", "a.json", "--run", "touch ran")[0] == 0
    assert (served.folder / "ran").exists()


@pytest.mark.parametrize("page", ["docs/gateways/python-client.md", "client/README.md"])
def test_the_python_snippets_run(served, page):
    code = "".join(snippets(page, "python"))
    code = code.replace("https://openrouter.ai/api/v1", served.simulator.base_url())
    (served.folder / "app.py").write_text(f"{code}\nassert routeproof.flush(30)")
    output = shell(served, f"{sys.executable} app.py", **served.access, OPENROUTER_API_KEY="given")
    assert output.strip()
    assert "Bearer given" in served.simulator.received("a-hollow")[-1].headers.values()


def test_the_rest_and_sync_snippets_run(served):
    steps = "".join(snippets("docs/gateways/rest.md", "sh"))
    assert shell(served, steps, **served.access).split() == ["304", "202"]
    assert json.loads((served.folder / "chain.json").read_text())["hops"][0]["timeout_ms"] == 4000
    shell(served, snippets("docs/gateways/exports.md", "sh")[1], **served.access)
    assert json.loads((served.folder / "synced.yaml").read_text())["model_list"]
    assert (served.folder / "reloaded").exists()
