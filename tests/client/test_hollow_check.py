"""What the openai drop-in does with each kind of reply, sync and async."""

import threading
import time
from itertools import chain, repeat

import openai
import pytest

from routeproof_client import AllHopsFailed
from tests.client.plane import FORCED, OPTIONAL, PLAIN, hop
from tests.client.scripted import (
    ARGUMENTS,
    SSE,
    Answer,
    as_json,
    call,
    chunk,
    completion,
    said,
    sound,
    stream,
)

LEAK = '<tool_call>{"name": "lookup_order", "arguments": {}}</tool_call>'
CUT = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n5\r\n: hi\n\r\n"
FAULTS = [
    (FORCED, False, completion(content="It shipped."), "no_tool_call"),
    (FORCED, True, stream(chunk(content="It "), 0.01, chunk(content="shipped.")), "no_tool_call"),
    (OPTIONAL, False, completion(tool_calls=[call("{}")]), "schema_violation"),
    (OPTIONAL, False, completion(tool_calls=[call(name="other")]), "unknown_tool"),
    (
        OPTIONAL,
        True,
        stream(chunk(tool_calls=[call()]), 0.01, chunk(tool_calls=[call("{", index=1)])),
        "invalid_json",
    ),
    (
        OPTIONAL,
        True,
        stream(chunk(content=LEAK[:1]), 0.01, chunk(content=LEAK[1:])),
        "tool_call_in_text",
    ),
    (PLAIN, False, completion(content=""), "empty_reply"),
    (PLAIN, True, stream(chunk(role="assistant")), "empty_reply"),
    (FORCED, True, stream(chunk(tool_calls=[call('{"or')]), finish=None), "broken_stream"),
    (FORCED, True, Answer([CUT], status=None), "broken_stream"),
    (FORCED, False, completion("length", tool_calls=[call('{"or')]), "truncated"),
    (PLAIN, False, as_json({"error": {"code": "content_filter"}}), "content_filter"),
    (PLAIN, False, Answer([b"<html>Sign in</html>"]), "malformed_response"),
    (PLAIN, True, completion(content="Not a stream."), "malformed_response"),
    (PLAIN, True, as_json({"error": {"message": "Slow down"}}, 429), "rate_limited"),
    (PLAIN, False, Answer([], status=None), "unreachable"),
]


@pytest.fixture
def ahead_of_a_good_hop(plane, provider):
    def serve(answer, **fields):
        first = provider(answer)
        plane.serve(hop("first", first.url), hop("good", provider(sound).url), **fields)
        return first

    return serve


@pytest.mark.parametrize(
    ("body", "streamed", "answer", "reason"), FAULTS, ids=[f[3] for f in FAULTS]
)
def test_a_faulty_reply_is_never_seen_and_the_next_hop_answers(
    ask, plane, routeproof, ahead_of_a_good_hop, body, streamed, answer, reason
):
    ahead_of_a_good_hop(answer)
    good = ("", ARGUMENTS) if "tools" in body else ("Hello", "")
    assert said(ask(**body, stream=streamed)) == good
    routeproof.flush()
    assert plane.verdicts[0][0] == ("first", reason)
    assert [route for route, _ in plane.verdicts[0]] == ["first", "good"]


@pytest.mark.parametrize(
    ("body", "finish", "reason"),
    [(OPTIONAL, "stop", "no_call_owed"), (PLAIN, "length", "truncated")],
)
@pytest.mark.parametrize("streamed", [False, True])
def test_prose_is_passed_on_where_no_call_is_owed(
    ask, plane, routeproof, ahead_of_a_good_hop, body, finish, reason, streamed
):
    prose = stream(chunk(content="Hello"), finish=finish)
    ahead_of_a_good_hop(prose if streamed else completion(finish, content="Hello"))
    assert said(ask(**body, stream=streamed)) == ("Hello", "")
    routeproof.flush()
    assert plane.verdicts == [[("first", reason)]]


def test_the_caller_can_say_that_a_call_is_owed(ask, routeproof, ahead_of_a_good_hop):
    ahead_of_a_good_hop(completion(content="It shipped."))
    with routeproof.task(expect_call=True):
        assert said(ask(**OPTIONAL)) == ("", ARGUMENTS)
        assert said(ask(**OPTIONAL, tool_choice="none")) == ("It shipped.", "")
        assert said(ask(**PLAIN)) == ("It shipped.", "")


@pytest.mark.parametrize("body", [PLAIN, OPTIONAL])
def test_streamed_prose_reaches_the_caller_before_the_rest_is_written(
    ask, ahead_of_a_good_hop, body
):
    read = threading.Event()

    def parts():
        yield chunk(content="One")
        yield chunk(content=" two" if read.wait(10) else " held back")
        yield chunk("stop")

    ahead_of_a_good_hop(Answer(parts(), headers=SSE))
    assert said(ask(**body, stream=True, on_chunk=lambda _: read.set())) == ("One two", "")


def test_a_broken_call_after_streamed_prose_is_an_error_and_is_not_delivered(
    ask, plane, routeproof, ahead_of_a_good_hop
):
    read, chunks = threading.Event(), []
    ahead_of_a_good_hop(stream(chunk(content="Looking."), read, chunk(tool_calls=[call("{}")])))
    with pytest.raises(AllHopsFailed, match="first: schema_violation"):
        ask(**OPTIONAL, stream=True, on_chunk=lambda c: (chunks.append(c), read.set()))
    assert said(chunks) == ("Looking.", "")
    routeproof.flush()
    assert plane.verdicts == [[("first", "schema_violation")]]


def drip(start, piece):
    return chain([start], *repeat([piece, 0.05], 400))


@pytest.mark.parametrize(
    ("streamed", "answer"),
    [
        (False, lambda _: Answer(drip(b" ", b" "))),
        (False, lambda _: Answer(drip(b"HTTP/1.1 200 OK\r\nx-slow: ", b"a"), status=None)),
        (True, lambda _: Answer(drip(chunk(role="assistant"), b": ping\n\n"), headers=SSE)),
    ],
    ids=["body", "headers", "keep-alives"],
)
def test_rule_3_a_hop_that_drips_bytes_ends_at_its_timeout_by_the_wall_clock(
    ask, plane, routeproof, provider, streamed, answer
):
    plane.serve(hop("first", provider(answer).url), budget_ms=300)
    began = time.monotonic()
    with pytest.raises(AllHopsFailed, match="first: timeout") as raised:
        ask(**PLAIN, stream=streamed)
    assert 0.3 <= time.monotonic() - began < 10  # The drip lasts 20 s.
    assert raised.value.status_code == 504


def test_a_hop_that_timed_out_is_hung_up_on(ask, ahead_of_a_good_hop):
    first = ahead_of_a_good_hop(lambda _: Answer(drip(b" ", b" ")), budget_ms=1000)
    assert said(ask(**FORCED)) == ("", ARGUMENTS)
    assert first.hung_up.wait(10)


def test_rule_3_a_streams_timeout_runs_only_to_its_first_output(
    ask, plane, routeproof, ahead_of_a_good_hop
):
    rest = {"index": 0, "function": {"arguments": ARGUMENTS[5:]}}
    parts = chunk(tool_calls=[call(ARGUMENTS[:5])]), 1.2, chunk(tool_calls=[rest])
    ahead_of_a_good_hop(stream(*parts), budget_ms=1000)
    assert said(ask(**FORCED, stream=True)) == ("", ARGUMENTS)
    routeproof.flush()
    assert plane.verdicts == [[("first", "ok")]]
    assert plane.requests[0].attempts[0].latency_ms < 1000


def test_an_endless_reply_is_cut_off(ask, plane, routeproof, ahead_of_a_good_hop):
    ahead_of_a_good_hop(lambda _: Answer(chain([b'{"a": "'], repeat(b"a" * 2**20, 100))))
    assert said(ask(**FORCED)) == ("", ARGUMENTS)
    routeproof.flush()
    assert plane.verdicts[0][0] == ("first", "malformed_response")


def test_one_error_lists_each_attempt_and_is_one_of_the_sdks(ask, plane, routeproof, provider):
    hollow, down = provider(completion(content="It shipped.")), provider(as_json({}, 500))
    plane.serve(hop("hollow", hollow.url), hop("down", down.url))
    with pytest.raises(
        AllHopsFailed, match=r"(?s)1. hollow: no_tool_call.*2. down: server"
    ) as error:
        ask(**FORCED)
    assert isinstance(error.value, openai.APIStatusError)
    assert [tried.route for tried in error.value.attempts] == ["hollow", "down"]
    assert len(hollow.seen) == len(down.seen) == 1
    routeproof.flush()
    assert plane.verdicts == [[("hollow", "no_tool_call"), ("down", "server_error")]]
    assert "shipped" not in str([seen.body for seen in plane.seen])


def test_a_stream_that_the_caller_leaves_is_closed_and_blames_nobody(
    plane, routeproof, ahead_of_a_good_hop
):
    first = ahead_of_a_good_hop(lambda _: Answer(drip(b"", chunk(content="a")), headers=SSE))
    with routeproof.openai().chat.completions.create(**PLAIN, stream=True) as chunks:
        next(chunks)
    assert first.hung_up.wait(10)
    routeproof.flush()
    assert plane.verdicts == [[("first", "no_call_owed")]]
