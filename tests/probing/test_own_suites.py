import json
import re
from pathlib import Path

import pytest
import yaml

from controlplane.demo.simulator import Behaviour
from evaluations.probing.run import run_probe
from evaluations.suites.answers import shortfall
from evaluations.suites.matching import fits
from evaluations.suites.specs import AnswerSpec, CaseSpec, SuiteSpec
from routes.specs import ProviderSpec, RouteSpec
from routes.validation import Invalid, Written
from tests.probing.support import ORDER, PROTOCOLS, chat, order_case, sends, target

LOOK = ("lookup_order", '{"order_id":"A-4417"}')
LIST = ("list_warehouses", "{}")
RUBRIC = {"rubric": {"criteria": "It names a capital.", "grader": "judge"}}
CAPITAL = CaseSpec.parse(
    {"name": "c", "prompt": 'Capital of "Peru"?', "answer": {"contains": "Lima"}}
)
SEARCH = {"request": {"path": "m", "body": {"query": "{{prompt}}"}}, "result": "results[].snippet"}


def tool(schema):
    return {"tools": [{"name": "f", "parameters": schema}], "calls": []}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"calls": [{"tool": "lookup_ordr"}]}, "Did you mean `lookup_order`"),
        ({"calls": [{"tool": LOOK[0], "arguments": {"order_id": Written(7, "7")}}]}, "in quotes"),
        ({"calls": [{"tool": LOOK[0], "arguments": {"order": "A"}}]}, "break its own schema"),
        (tool({"properties": {"a": {"type": "text"}}}), "not a usable JSON Schema"),
        (tool({"type": "string"}), "type: object"),
        ({"tools": ORDER["tools"] * 2}, "Two tools"),
        ({"answer": {"regex": "(?=a)"}}, "RE2"),
        ({"answer": {"contains": [" "]}}, "Give some text"),
        ({"answer": {"contains": ["not sent"], "excludes": ["sent"]}}, "rules out"),
        ({"answer": {"contain": ["a"]}}, "Did you mean `contains`"),
        ({"messages": [{"role": "system", "content": "Hi"}]}, "`system`"),
        ({"prompt": " "}, "Give a `prompt`"),
    ],
)
def test_a_case_that_no_route_could_pass_is_refused(changes, message):
    with pytest.raises(Invalid, match=message) as refused:
        SuiteSpec.parse({"name": "s", "cases": [ORDER | changes]})
    assert str(refused.value).startswith("cases[order-status]")


def test_a_remote_reference_is_refused_and_never_fetched(stage):
    stage.play(sends({}))
    with pytest.raises(Invalid, match="never fetched"):
        order_case(**tool({"$ref": f"{stage.base_url()}/schema"}))
    assert stage.seen == []


def test_names_are_distinct():
    with pytest.raises(Invalid, match="Two cases"):
        SuiteSpec.parse({"name": "s", "cases": [ORDER, ORDER]})
    with pytest.raises(Invalid, match="built in"):
        SuiteSpec.parse({"name": "tool-contract", "cases": [ORDER]})


def test_a_suite_survives_export_and_keeps_numbers_as_written():
    answer = {"contains": [Written(3.1, "3.10")], "schema": {"minimum": Written(1, "1")}, **RUBRIC}
    case = ORDER | {"answer": answer, "stream": Written(False, "no")}
    suite = SuiteSpec.parse({"name": "s", "cases": [case]})
    assert SuiteSpec.parse(json.loads(json.dumps(suite.dump()))) == suite
    assert (suite.cases[0].answer.contains, suite.graders) == (["3.10"], {"judge"})


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        ({"contains": "A-4417"}, "It is **a‑4417**.", "It is A-44170."),
        ({"contains": "1200"}, "1,200.00 dollars", "11200 or 1200.5"),
        ({"contains": "12.5"}, "$12.50", "12.55"),
        ({"contains": "42"}, "价格是42元", "0.42"),
        ({"contains_any": ["yes", "true"]}, "True!", "No."),
        ({"excludes": "sorry"}, "Done.", "Sorry, no."),
        ({"equals": "Paris"}, ' "paris." ', "Paris, France"),
        ({"regex": r"^(a+)+$"}, "aaa\n", "a" * 100_000 + "b"),
        ({"schema": {"required": ["a"]}}, '```json\n{"a": 1}\n```', '{"b": 1}'),
        ({"f1": {"reference": "the red fox", "threshold": 0.8}}, "Red fox.", "A red hen."),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_answer_check_forgives_only_form(check, good, bad):
    answer = AnswerSpec.parse(check)
    assert shortfall(answer, good) is None
    assert shortfall(answer, bad)


@pytest.mark.parametrize(
    ("expected", "given", "loosely", "exactly"),
    [
        ({"a": {"b": 1}}, {"a": {"b": 1.0, "c": 2}, "d": 3}, True, True),
        ({"a": "Oslo"}, {"a": "oslo "}, True, False),
        ({"a": [1, 2]}, {"a": [2, 1]}, True, False),
        ({"a": [1, 2]}, {"a": [1, 2, 3]}, False, False),
        ({"a": 1}, {"a": True}, False, False),
        ({"a": 1}, {}, False, False),
    ],
)
def test_arguments_are_matched_as_a_subset(expected, given, loosely, exactly):
    assert (fits(expected, given), fits(expected, given, exact=True)) == (loosely, exactly)


@pytest.mark.parametrize(
    ("turns", "reason"),
    [
        ([[LOOK], "Shipped."], "ok"),
        ([[LIST], [LOOK], "Shipped."], "ok"),
        ([[LOOK, LIST], "Shipped."], "ok"),
        ([[LOOK], [LOOK], [LOOK], "Shipped."], "ok"),
        ([[LOOK]], "no_stop"),
        ([[LIST], "Shipped."], "no_tool_call"),
        ([[LOOK], "Lost."], "wrong_answer"),
        ([[LOOK], ""], "empty_reply"),
    ],
)
def test_every_valid_path_through_a_case_passes(stage, turns, reason):
    calls = [*ORDER["calls"], {"tool": "list_warehouses", "optional": True}]
    stage.play(*(sends(chat(t) if isinstance(t, str) else chat(calls=t)) for t in turns))
    case = order_case(calls=calls, answer={"contains": "shipped"})
    assert run_probe(target(stage), case, stream=False).verdict.reason == reason


def test_a_refusal_of_the_second_turn_does_not_refute_tools(stage):
    refusal = {"error": {"message": "Role tool is not supported."}}
    stage.play(sends(chat(calls=[LOOK])), sends(refusal, 400))
    case = order_case(answer={"contains": "shipped"})
    assert run_probe(target(stage), case, stream=False).verdict.reason == "bad_request"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_case_may_resume_after_a_tools_result(simulator, protocol):
    earlier = [
        {"role": "user", "content": "Where is my order?"},
        {"role": "assistant", "calls": [{"tool": "list_warehouses", "result": "Oslo"}]},
    ]
    case = order_case(system="Be kind.", messages=earlier, prompt="", answer={"equals": "Sent"})
    simulator.learn(SuiteSpec(name="s", cases=[case]))
    result = run_probe(target(simulator, protocol), case, stream=True)
    assert (result.verdict.reason, len(result.transcript.turns)) == ("ok", 2)
    assert all(text in result.transcript.turns[0].body for text in ("Be kind.", "Oslo"))


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (sends(chat("It does not FAIL.\n**PASS**")), "ok"),
        (sends(chat("FAIL")), "wrong_answer"),
        (sends(chat("PASS or FAIL, who knows")), "grader_failed"),
        (sends("", 500), "grader_failed"),
    ],
)
def test_a_rubric_is_graded_by_another_route(simulator, stage, script, reason):
    stage.play(script)
    case = CaseSpec.parse({"name": "c", "prompt": "Name a capital.", "answer": RUBRIC})
    graders = {"judge": target(stage, price={"request": 1})}
    result = run_probe(target(simulator), case, stream=False, graders=graders)
    assert result.verdict.reason == reason
    assert [turn.grading for turn in result.transcript.turns] == [False, True]
    assert (result.cost_usd > 1) == (result.transcript.turns[1].status == 200)


def test_nothing_is_spent_where_the_grader_is_missing(simulator):
    result = run_probe(target(simulator), order_case(answer=RUBRIC), stream=False)
    assert (result.verdict.reason, simulator.requests("m")) == ("grader_failed", 0)


@pytest.mark.parametrize("fault", [None, "wrong_answer", "empty_reply", "auth", "broken_stream"])
def test_a_search_api_is_graded_by_the_same_checks(simulator, fault):
    simulator.learn(SuiteSpec(name="s", cases=[CAPITAL]))
    simulator.set("m", Behaviour(fault=fault))
    route = target(simulator, "http-json", price={"input": 9, "request": 0.005}, **SEARCH)
    result = run_probe(route, CAPITAL, stream=True)
    assert (result.verdict.reason, result.streamed) == (fault or "ok", False)
    assert result.cost_usd == (0 if fault in ("auth", "broken_stream") else 0.005)


def test_a_prompt_stays_text_in_a_query(simulator):
    case = CaseSpec.parse({"name": "c", "prompt": "a&b=c #d+%41", "answer": {"contains": "found"}})
    simulator.learn(SuiteSpec(name="s", cases=[case]))
    request = {"method": "GET", "path": "m", "query": {"q": "{{prompt}}"}}
    route = target(simulator, "http-json", request=request)
    assert run_probe(route, case, stream=False).verdict.reason == "ok"


@pytest.mark.parametrize("page", ["probes.md", "suites.md"])
def test_the_examples_in_the_docs_are_valid(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    specs = {"providers": ProviderSpec, "routes": RouteSpec, "suites": SuiteSpec}
    examples = [yaml.safe_load(block) for block in re.findall(r"```yaml\n(.*?)```", text, re.S)]
    assert examples
    for example in examples:
        if "prompt" in example:
            example = {"suites": [{"name": "s", "cases": [{"name": "c", **example}]}]}
        assert [spec.parse(item) for key, spec in specs.items() for item in example.get(key, [])]
