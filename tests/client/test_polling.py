"""The client's copy of a chain, when the control plane or what lies before it misbehaves."""

import subprocess
import sys
import time

import pytest

from routeproof_client import NotReady, Routeproof, UnknownChain
from routeproof_client.chain import encode
from tests.client.plane import chain_of, hop
from tests.client.scripted import Answer, as_json
from tests.support.waiting import until

STALE = {"Routeproof-Stale": "true", "etag": '"old"'}


def test_a_version_that_goes_backwards_is_taken(plane, routeproof):
    plane.serve(hop("new"), version=9)
    assert routeproof.chain("research").version == 9
    plane.serve(hop("restored"), version=4)
    assert until(lambda: routeproof.hops("research")[0].route == "restored")


@pytest.mark.parametrize(
    "answer",
    [
        as_json({}, 401),
        as_json({}, 503),
        as_json({}, 404),  # For /healthz too, as from a load balancer.
        Answer([b"<html>Sign in</html>"]),
        Answer([encode(chain_of(hop("other"), chain="other"))]),
        Answer([encode(chain_of(hop("since-blocked"), version=1))], headers=STALE),
    ],
    ids=["401", "503", "404", "html", "another chain", "stale and older"],
)
def test_a_bad_answer_leaves_the_last_good_chain_and_polling_goes_on(plane, routeproof, answer):
    plane.serve(hop("good"), version=2)
    routeproof.chain("research")
    plane.fault = lambda seen: answer
    plane.chain, polls = None, len(plane.polls)
    plane.wake()
    until(lambda: len(plane.polls) >= polls + 2)
    assert routeproof.hops("research")[0].route == "good"
    plane.serve(hop("next"), version=3)
    plane.fault = lambda seen: None
    until(lambda: routeproof.chain("research").version == 3)


def test_not_ready_names_the_cause_and_differs_from_an_unknown_chain(plane, connect):
    plane.fault = lambda seen: as_json({}, 401)
    with pytest.raises(NotReady, match="refused the token"):
        connect().chain("research")
    plane.fault = lambda seen: None
    for name in "research", "../healthz":
        with pytest.raises(UnknownChain):
            connect().chain(name)


def test_a_deleted_chain_is_forgotten_on_disk_too(plane, routeproof, tmp_path):
    plane.serve(hop("good"))
    routeproof.chain("research")
    assert list(tmp_path.rglob("research.json"))
    plane.chain = None
    plane.wake()
    until(lambda: not list(tmp_path.rglob("research.json")))
    with pytest.raises(UnknownChain):
        routeproof.chain("research")


def test_the_copy_on_disk_is_used_only_when_the_control_plane_does_not_answer(plane, connect):
    plane.serve(hop("since-blocked"))
    with connect() as first:
        first.chain("research")
    plane.serve(hop("good"), version=2)
    with connect() as second:
        assert second.chain("research").version == 2
    plane.fault = lambda seen: Answer([5], status=None)
    assert connect(ready_timeout_s=0.1).chain("research").version == 2


def test_a_damaged_copy_or_a_folder_that_cannot_be_written_costs_nothing(plane, connect, tmp_path):
    plane.serve(hop("good"))
    connect().chain("research")
    [copy] = tmp_path.rglob("research.json")
    copy.write_bytes(copy.read_bytes()[:20])
    assert connect(cache_dir=copy).chain("research").version == 1
    assert connect().chain("research").version == 1


@pytest.mark.parametrize(
    "answer", [as_json({}, 429, **{"retry-after": "30"}), Answer(status=304)], ids=["429", "304"]
)
def test_quick_answers_do_not_become_a_busy_loop(plane, connect, answer):
    plane.fault = lambda seen: answer
    with pytest.raises(NotReady):
        connect().chain("research")
    time.sleep(0.6)
    assert len(plane.polls) <= 2 if answer.status == 304 else len(plane.polls) == 1


def test_missing_settings_are_named(monkeypatch):
    monkeypatch.delenv("ROUTEPROOF_TOKEN", raising=False)
    with pytest.raises(ValueError, match="ROUTEPROOF_TOKEN"):
        Routeproof("http://127.0.0.1:9")
    with pytest.raises(ValueError, match="address"):
        Routeproof("127.0.0.1:9", "token")


def test_the_server_can_import_the_package_without_an_http_client():
    code = "import sys, routeproof_client.exports; assert 'httpx2' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
