import pytest

from routeproof_client.reporter import QUEUE_SIZE
from routeproof_client.reports import Attempt
from tests.client.plane import FORCED, hop
from tests.client.scripted import Answer, as_json, completion, sound
from tests.support.waiting import until


def test_a_tasks_score_goes_once_to_the_route_that_answered(ask, plane, provider, routeproof):
    hollow = provider(completion(content="It shipped."))
    plane.serve(hop("hollow", hollow.url), hop("good", provider(sound).url), version=7)
    with routeproof.task(segment="nouvelles é") as task:
        ask(**FORCED)
        routeproof.flush()
        task.score = 0.25
    [request] = until(lambda: plane.requests)
    assert (request.version, request.segment) == (7, "nouvelles é")
    assert [attempt.score for attempt in request.attempts] == [None, 0.25]
    with pytest.raises(ValueError, match="inside the `with` block"):
        task.score = 1


@pytest.mark.parametrize("score", [-0.1, 1.5, float("nan")])
def test_a_score_out_of_range_is_refused(routeproof, score):
    with routeproof.task() as task, pytest.raises(ValueError, match="from 0 to 1"):
        task.score = score


def test_a_bad_report_is_refused_before_it_can_spoil_a_batch(routeproof):
    with pytest.raises(ValueError, match="score"):
        routeproof.report("research", [Attempt("good", "pass", "ok", score=2)])


def test_a_batch_whose_answer_was_lost_is_sent_again_under_the_same_id(plane, routeproof):
    plane.fault = lambda seen: Answer(status=None) if len(plane.seen) == 1 else None
    routeproof.report("research", [Attempt("good", "pass", "ok")])
    routeproof.flush()
    assert routeproof.flush()
    assert len(plane.seen) == 2
    assert plane.seen[0].body == plane.seen[1].body


def test_a_refused_batch_does_not_hold_up_later_ones(plane, routeproof):
    plane.fault = lambda seen: as_json({}, 400) if len(plane.seen) == 1 else None
    for route in "refused", "later":
        routeproof.report("research", [Attempt(route, "pass", "ok")])
        routeproof.flush()
    assert plane.verdicts == [[("later", "ok")]]
    assert routeproof.dropped_reports == 1


def test_the_queue_is_bounded_and_keeps_the_newest_reports(plane, routeproof):
    plane.fault = lambda seen: as_json({}, 503)
    for number in range(total := QUEUE_SIZE + 1000):
        routeproof.report("research", [Attempt("good", "pass", "ok", latency_ms=number)])
    plane.fault = lambda seen: None
    until(lambda: routeproof.flush(20) and plane.requests[-1].attempts[0].latency_ms == total - 1)
    assert routeproof.dropped_reports >= 500
    assert len(plane.requests) + routeproof.dropped_reports == total
