import json
import time
from email.utils import formatdate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controlplane.demo import speaking
from evaluations.probing.run import run_probe
from evaluations.suites.progress import Progress
from routeproof_client.judge import judge
from routeproof_client.verdicts import OUTCOME_OF
from routeproof_client.wire import Call, Reader, Reply, read_reply, retry_after
from tests.probing.more_replies import MORE
from tests.probing.support import PROTOCOLS, REPLIES, TOOLS, delta, order_case, sends, sse, target

ALL = REPLIES + MORE
seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)


def read(sample, chunks):
    reader = Reader(sample["protocol"], sample["status"], sample["headers"], max_tokens=4096)
    for chunk in chunks:
        reader.feed(chunk)
    return reader.finish()


@pytest.mark.parametrize("sample", ALL, ids=lambda sample: sample["id"])
def test_a_reply_gets_its_verdict_over_http(stage, sample):
    stage.play(sends(sample["body"], sample["status"], sample["headers"]))
    route = target(stage, sample["protocol"])
    verdict = run_probe(route, order_case(), stream=sample["stream"]).verdict
    assert verdict.reason == sample["reason"], verdict.detail
    assert verdict.outcome == sample.get("outcome", OUTCOME_OF[sample["reason"]])


@seeded
@given(st.sampled_from(ALL), st.lists(st.floats(0, 1), max_size=12))
def test_where_a_body_is_split_never_changes_the_reply(sample, shares):
    body = sample["body"].encode()
    cuts = sorted(int(share * len(body)) for share in shares)
    chunks = [body[a:b] for a, b in zip([0, *cuts], [*cuts, len(body)], strict=True)]
    assert read(sample, chunks) == read(sample, [body])


def test_a_body_that_comes_a_byte_at_a_time_reads_the_same():
    for sample in ALL:
        body = sample["body"].encode()
        assert read(sample, [bytes([byte]) for byte in body]) == read(sample, [body]), sample["id"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    ("text", "calls"),
    [("It has shipped.", []), ("", [Call("c", "lookup_order", '{"order_id": 4417}')])],
)
def test_a_stream_cut_before_its_finish_is_never_a_breach(protocol, text, calls):
    frames = speaking.frames(protocol, speaking.Turn("m", text, calls))
    body = b"".join(frame for frame in frames if b"[DONE]" not in frame).rstrip()

    def outcome(data):
        return judge(read_reply(protocol, data), TOOLS, owed=True).outcome

    assert outcome(body) == "breach"
    assert {outcome(body[:end]) for end in range(len(body))} == {"unavailable"}


def test_no_cut_turns_a_sound_reply_into_a_fault():
    for sample in (sample for sample in ALL if sample["reason"] == "ok"):
        body = sample["body"].encode()
        verdicts = [judge(read(sample, [body[:n]]), TOOLS, owed=True) for n in range(len(body))]
        assert {verdict.outcome for verdict in verdicts} <= {"pass", "unavailable"}, sample["id"]


def settles(protocol, body, status):
    step = Progress(order_case()).step(read_reply(protocol, body, status))
    return step.reason in OUTCOME_OF


@seeded
@given(st.sampled_from(ALL), st.binary(max_size=40), st.floats(0, 1), st.integers(0, 50))
def test_no_bytes_crash_the_judge(sample, noise, share, dropped):
    body = sample["body"].encode()
    at = int(share * len(body))
    for data in (noise, body[:at] + noise + body[at + dropped :]):
        assert all(settles(protocol, data, sample["status"]) for protocol in PROTOCOLS)


def mutations(value):
    """The value with each of its parts, in turn, swapped for one of every type."""
    yield from (None, True, -1, 1.5, 10**30, "x", [], [None], [{}], {}, {"x": []})
    if isinstance(value, dict):
        for key, item in value.items():
            yield from (value | {key: other} for other in mutations(item))
    elif isinstance(value, list):
        for n, item in enumerate(value):
            yield from ([*value[:n], other, *value[n + 1 :]] for other in mutations(item))


def test_no_field_of_the_wrong_type_crashes_the_judge():
    tried = 0
    for sample in ALL:
        lines = sample["body"].split("\n")
        for n, line in enumerate(lines):
            try:
                document = json.loads(line.removeprefix("data: "))
            except ValueError:
                continue
            for other in mutations(document):
                changed = "data: " * line.startswith("data:") + json.dumps(other)
                body = "\n".join([*lines[:n], changed, *lines[n + 1 :]]).encode()
                assert settles(sample["protocol"], body, sample["status"])
                tried += 1
    assert tried > 10_000


@pytest.mark.parametrize("depth", [200, 900, 990, 100_000])
def test_deep_nesting_gets_a_verdict(stage, depth):
    nested = "[" * depth + "]" * depth
    call = f'{{"type":"tool_use","id":"a","name":"lookup_order","input":{{"order_id":{nested}}}}}'
    stage.play(sends(f'{{"content":[{call}],"stop_reason":"tool_use"}}'))
    verdict = run_probe(target(stage, "anthropic"), order_case(), stream=False).verdict
    assert verdict.reason in ("schema_violation", "malformed_response", "wrong_arguments")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("It has shipped.", "no_call_owed"),
        ('I ran lookup_order(order_id="A-4417") for you.', "no_call_owed"),
        ("Qwen writes `<tool_call>` before lookup_order.", "no_call_owed"),
        ('{"name": "Ada", "arguments": 3}', "no_call_owed"),
        ('<tool_call>{"name": "lookup_order"}</tool_call>', "tool_call_in_text"),
        ('{"name": "lookup_order", "arguments": {}}', "tool_call_in_text"),
        (" ", "empty_reply"),
    ],
)
def test_prose_is_no_fault_where_no_call_is_owed(text, reason):
    assert judge(Reply(text=text), TOOLS, owed=False).reason == reason


def test_a_schema_that_cannot_be_used_is_not_the_models_fault():
    reply = Reply(calls=[Call("c", "f", "{}")])
    assert judge(reply, {"f": {"type": "OBJECT"}}, owed=True).reason == "ok"


def test_keep_alives_and_empty_deltas_are_not_output():
    reader = Reader("openai-chat")
    reader.feed(b": waiting\n\n" + sse(delta(role="assistant", content="\n")).encode())
    assert not reader.output_started
    reader.feed(sse(delta(reasoning="Hmm")).encode())
    assert (reader.output_started, reader.text_started, reader.call_started) == (True, False, False)
    reader.feed(sse(delta(tool_calls=[{"index": 0, "function": {"name": "f"}}])).encode())
    assert reader.call_started


@pytest.mark.parametrize(
    ("name", "seconds"), [("chat-429-upstream-limit", 7), ("gemini-429-per-minute-quota", 21)]
)
def test_a_probe_passes_on_the_wait_that_was_asked_for(stage, name, seconds):
    sample = next(sample for sample in REPLIES if sample["id"] == name)
    stage.play(sends(sample["body"], sample["status"], sample["headers"]))
    result = run_probe(target(stage, sample["protocol"]), order_case(), stream=False)
    assert (result.retry_after_s, result.latency_ms, result.cost_usd) == (seconds, None, 0)
    assert len(stage.seen) == 1


def test_a_wait_may_be_a_date_or_milliseconds():
    in_an_hour = formatdate(time.time() + 3600, usegmt=True)
    assert retry_after({"Retry-After": in_an_hour}) == pytest.approx(3600, abs=60)
    assert retry_after({"retry-after-ms": "1500", "retry-after": "2"}) == 1.5
    assert retry_after({"retry-after": "nan"}) is None
