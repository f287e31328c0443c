import json

import pytest

from evaluations.probing.run import run_probe
from evaluations.suites.importing import cases_from_log
from routes.validation import Invalid
from tests.probing.support import ORDER, chat, target

MESSAGES = [{"role": "system", "content": "Help."}, {"role": "user", "content": ORDER["prompt"]}]
REQUEST = {"messages": MESSAGES, "tools": [{"function": tool} for tool in ORDER["tools"]]}
RESPONSE = chat(calls=[("lookup_order", '{"order_id":"A-4417"}')])
CALLED = RESPONSE["choices"][0]["message"]
RESULT = {"role": "tool", "tool_call_id": "c0", "content": '{"is": "shipped"}'}
PAIR = {"request": REQUEST, "response": RESPONSE}


def log(*lines):
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)


@pytest.mark.parametrize(
    "lines",
    [
        [PAIR],
        [{"request": json.dumps(REQUEST), "response": json.dumps(RESPONSE)}],
        [REQUEST | {"response": CALLED}],
        [REQUEST | {"messages": [*MESSAGES, CALLED]}],
        [{"custom_id": "a", "body": REQUEST}, {"custom_id": "a", "response": {"body": RESPONSE}}],
    ],
)
def test_each_common_shape_of_log_gives_the_same_case(lines):
    suite, notes = cases_from_log("\ufeff" + log(*lines).replace("\n", "\r\n\r\n"))
    assert notes == []
    assert [case.dump() for case in suite.cases] == [
        {
            "name": "line-1",
            "system": "Help.",
            "prompt": ORDER["prompt"],
            "tools": ORDER["tools"],
            "calls": [{"tool": "lookup_order", "arguments": {"order_id": "A-4417"}}],
        }
    ]


def test_imported_cases_can_be_passed(simulator):
    said = {"role": "assistant", "content": "Order A-4417 has\u2028shipped today."}
    asked = {"messages": [{"role": "user", "content": [{"type": "text", "text": "Sum it up."}]}]}
    suite, _ = cases_from_log(
        log(
            REQUEST | {"messages": [*MESSAGES, CALLED, RESULT, said]},
            {"request": REQUEST | {"messages": [*MESSAGES, CALLED, RESULT]}, "response": said},
            {"request": asked, "response": chat('{"total": 3}')},
        )
    )
    simulator.learn(suite)
    results = [run_probe(target(simulator), case, stream=False) for case in suite.cases]
    assert [r.verdict.reason for r in results] == ["ok"] * 3
    assert [len(r.transcript.turns) for r in results] == [2, 1, 1]
    assert suite.cases[0].calls[0].result == {"is": "shipped"}


def test_lines_that_make_no_case_are_skipped_with_a_reason():
    image = {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}
    suite, notes = cases_from_log(
        log(
            PAIR,
            PAIR,
            {"request": REQUEST},
            PAIR | {"response": chat("It", finish="length")},
            PAIR | {"request": image},
            PAIR | {"response": chat(calls=[("refund", "{}")])},
        )
    )
    assert len(suite.cases) == 1
    reasons = ["repeats", "no reply", "truncated", "image", "not in `tools`"]
    for number, (note, reason) in enumerate(zip(notes, reasons, strict=True), 2):
        assert note.startswith(f"line {number}: skipped") and reason in note


def test_free_text_and_forced_calls_do_not_make_a_case_unfair():
    wordy = chat(calls=[("lookup_order", '{"order_id":"the one I made last week"}')])
    forced = REQUEST | {"tool_choice": "required"}
    suite, notes = cases_from_log(log({"request": forced, "response": wordy}))
    assert suite.cases[0].calls[0].arguments == {}
    assert suite.cases[0].system.endswith("Respond by calling lookup_order.")
    assert notes == ["line 1: free text is not matched in: lookup_order.order_id."]


@pytest.mark.parametrize(
    ("text", "message"), [(log(PAIR) + '{"request', "line 2"), ("", "No line"), ("{}", "line 1")]
)
def test_a_file_that_is_not_a_log_is_refused(text, message):
    with pytest.raises(Invalid, match=message):
        cases_from_log(text)
