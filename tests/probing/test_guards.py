import base64
import json
import multiprocessing
import socket
import subprocess
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_network
from urllib.parse import quote

import msgspec
import pytest
from msgspec.structs import replace
from yarl import URL

from evaluations.probing import addresses
from evaluations.probing.run import Transcript, curl_command, run_probe
from tests.probing.support import Stage, chat, delta, order_case, sends, sse, target

KEY = "sk-Zq7/vR2+mK9xW4tB8nL3cY6hD1fJ5"
GOOD = chat(calls=[("lookup_order", '{"order_id":"A-4417"}')])


def probe(server, stream=False, **options):
    return run_probe(target(server, **options), order_case(), stream=stream)


def pours(block, pause=0.0, times=3_000, headers=None, hung_up=None):
    def script(handler):
        handler.close_connection = True
        handler.begin(200, headers)
        try:
            for _ in range(times):
                handler.wfile.write(block)
                time.sleep(pause)
        except OSError:
            if hung_up:
                hung_up.set()

    return script


@pytest.mark.parametrize("block", [b" ", b": alive\n\n", sse(delta(content="and ")).encode()])
def test_a_reply_that_drips_for_ever_times_out_and_is_hung_up_on(stage, block):
    hung_up = threading.Event()
    stage.play(pours(block, pause=0.01, hung_up=hung_up))
    result = probe(stage, stream=True, timeout_ms=500)
    assert result.verdict.reason == "timeout"
    assert result.latency_ms >= 400
    assert hung_up.wait(20)


@pytest.mark.parametrize("unit", [b"x", b"\n", b"data: {}\n\n"])
def test_a_gigabyte_is_dropped_at_the_cap(stage, unit):
    hung_up = threading.Event()
    stage.play(pours(unit * (2**20 // len(unit)), times=1024, hung_up=hung_up))
    result = probe(stage)
    assert (result.verdict.outcome, result.verdict.detail) == (
        "unavailable",
        "The reply is larger than 4 MiB.",
    )
    assert len(msgspec.json.encode(result.transcript)) < 100_000
    assert hung_up.wait(20)


def test_the_cap_counts_bytes_after_decompression(stage):
    packer = zlib.compressobj(wbits=31)
    start, more = (packer.compress(b"x" * 2**20) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "ab")
    stage.play(sends(start + more * 1023, headers={"content-encoding": "gzip"}))
    assert "larger than" in probe(stage).verdict.detail


def test_stuck_providers_hold_up_no_other_probe(stage, simulator):
    release = threading.Event()
    stage.play(lambda handler: release.wait(60) and sends(GOOD)(handler))
    with ThreadPoolExecutor(120) as pool:
        stuck = [pool.submit(probe, stage, timeout_ms=90_000) for _ in range(120)]
        deadline = time.monotonic() + 60
        while len(stage.seen) < 120 and time.monotonic() < deadline:
            time.sleep(0.01)
        reason, waiting = probe(simulator).verdict.reason, sum(not f.done() for f in stuck)
        release.set()
    assert (reason, waiting, len(stage.seen)) == ("ok", 120, 120)


def test_a_finished_stream_that_stays_open_still_passes(stage):
    call = GOOD["choices"][0]["message"]["tool_calls"]
    stage.play(pours(sse(delta("stop", tool_calls=call), "[DONE]").encode(), pause=30, times=1))
    assert probe(stage, stream=True, timeout_ms=20_000).verdict.reason == "ok"


def test_a_streams_latency_runs_to_its_first_output(stage):
    def script(handler):
        handler.close_connection = True
        handler.begin()
        for event in (delta(role="assistant"), delta(content="Hi")):
            handler.wfile.write(sse(event).encode())
            time.sleep(0.2 if "role" in str(event) else 1)
        handler.wfile.write(sse(delta("stop")).encode())

    stage.play(script)
    started = time.monotonic()
    latency_ms = probe(stage, stream=True).latency_ms
    assert 200 <= latency_ms <= (time.monotonic() - started) * 1000 - 300


def test_a_redirect_is_not_followed(stage):
    with Stage() as elsewhere:
        elsewhere.play(sends(GOOD))
        stage.play(sends("", 307, {"location": elsewhere.base_url()}))
        assert (probe(stage, key=KEY).verdict.reason, elsewhere.seen) == ("bad_request", [])


def test_a_server_that_closes_an_idle_connection_is_not_down(stage):
    stage.play(sends(GOOD), lambda handler: setattr(handler, "close_connection", True), sends(GOOD))
    assert [probe(stage).verdict.reason for _ in "ab"] == ["ok", "ok"]


def test_an_answer_that_is_not_http_is_unavailable(stage):
    stage.play(lambda handler: handler.wfile.write(b"SSH-2.0-OpenSSH\r\n\r\n"))
    assert probe(stage).verdict.reason == "malformed_response"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_can_probe(stage):
    stage.play(sends(GOOD))
    assert probe(stage).verdict.reason == "ok"
    context = multiprocessing.get_context("fork")
    reasons = context.Queue()
    child = context.Process(target=lambda: reasons.put(probe(stage).verdict.reason), daemon=True)
    child.start()
    assert (reasons.get(timeout=60), probe(stage).verdict.reason) == ("ok", "ok")
    child.join()


@pytest.mark.parametrize(
    "host",
    [
        "169.254.0.7",
        "2851995655",
        "0xa9fe0007",
        "0251.0376.0.7",
        "169.254.7",
        "fe80::7",
        "fe80::7%lo",
        "::ffff:169.254.0.7",
        "::169.254.0.7",
        "64:ff9b::a9fe:7",
        "2002:a9fe:7::",
    ],
)
def test_a_link_local_address_is_refused_in_any_spelling(host):
    with pytest.raises(addresses.RefusedAddress):
        addresses.check_address(host)


@pytest.mark.parametrize("host", ["127.0.0.1", "10.0.0.5", "192.168.1.9", "::1", "fd12::1"])
def test_loopback_and_private_addresses_get_a_socket(host):
    with addresses.guarded_socket((socket.AF_INET, socket.SOCK_STREAM, 0, "", (host, 80))) as made:
        assert made.fileno() >= 0


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_refused_range_is_never_dialled_even_by_name(stage, monkeypatch, host):
    # Loopback stands in for link-local, so that a fault here reaches only our own server.
    monkeypatch.setattr(addresses, "REFUSED", [ip_network("127.0.0.0/8"), ip_network("::1/128")])
    stage.play(sends(GOOD))
    verdict = probe(
        stage, provider={"base_url": stage.base_url().replace("127.0.0.1", host)}
    ).verdict
    assert (verdict.reason, stage.seen) == ("bad_request", [])
    assert "link-local" in verdict.detail


def test_the_https_proxy_is_chosen_for_outside_hosts_only(monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", "inside.test")
    urls = ["https://api.test", "https://a.inside.test", "https://127.0.0.1", "http://api.test"]
    assert [addresses.proxy_for(URL(url)) for url in urls] == [
        "http://proxy.test:3128",
        *[None] * 3,
    ]


ECHOES = {
    "plain": KEY,
    "upper case": KEY.upper(),
    "url": quote(KEY, safe=""),
    "escaped slash": KEY.replace("/", "\\/"),
    "unicode escapes": "".join(f"\\u{ord(character):04x}" for character in KEY),
    "html": KEY.replace("/", "&#x2F;"),
    "hex": KEY.encode().hex(),
    "its start": KEY[:20],
    **{f"base64 {n}": base64.b64encode(f"{'u' * n}:{KEY}".encode()).decode() for n in range(3)},
}


@pytest.mark.parametrize("echo", ECHOES.values(), ids=ECHOES)
@pytest.mark.parametrize("status", [200, 401])
def test_an_echoed_key_is_removed(stage, echo, status):
    body = chat(f"Saw {echo}") if status == 200 else {"error": {"message": f"Saw {echo}"}}
    stage.play(sends(body, status, {"x-request-id": echo}))
    result = probe(stage, key=KEY)
    kept = msgspec.json.encode(result).decode()
    assert "[redacted]" in result.verdict.detail
    assert json.dumps(echo[4:-4])[1:-1] not in kept and KEY[3:12] not in kept


def test_a_key_that_is_streamed_in_pieces_is_removed(stage):
    pieces = [KEY[at : at + 6] for at in range(0, len(KEY), 6)]
    stage.play(sends(sse(*(delta(content=piece) for piece in pieces), delta("stop"))))
    kept = msgspec.json.encode(probe(stage, stream=True, key=KEY)).decode()
    assert [piece for piece in pieces[:-1] if piece in kept] == []


def test_a_key_that_a_header_cannot_carry_is_not_sent(stage):
    assert (probe(stage, key="abc\r\nX-Other: 1").verdict.reason, stage.seen) == ("auth", [])


def test_a_transcript_holds_only_what_a_database_takes(stage):
    stage.play(sends(b"\xff\xed\xa0\x80\x00", 500, {"x-request-id": "\xff"}))
    result = probe(stage)
    stored = msgspec.json.encode(result.transcript)
    assert msgspec.json.decode(stored, type=Transcript) == result.transcript
    assert b"\\u0000" not in stored and "\0" not in result.verdict.detail


def test_the_curl_command_repeats_the_request_and_holds_no_secret(simulator):
    provider = {"api_key_env": "MY_KEY", "headers_env": {"X-Org": "MY_ORG"}, "headers": {"A": "$B"}}
    route = replace(
        target(simulator, key=KEY, provider=provider), secret_headers={"X-Org": "org-1"}
    )
    case = order_case(prompt='It\'s "$(echo x)" `echo y` $MY_KEY \\ é\nnext')
    command = curl_command(run_probe(route, case, stream=False).transcript.turns[0])
    assert KEY not in command and "org-1" not in command
    environment = {"MY_KEY": KEY, "MY_ORG": "org-1", "PATH": "/usr/bin:/bin"}
    subprocess.run(["sh", "-c", command], env=environment, check=True, capture_output=True)
    first, again = simulator.received("m")
    assert (again.path, again.body) == (first.path, first.body)
    for name in ("authorization", "x-org", "a"):
        assert again.headers[name] == first.headers[name]
