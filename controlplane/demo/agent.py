"""The scripted agent behind each simulated model: right by default, or wrong in one chosen way."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import count, takewhile
from typing import Any

from msgspec import Struct

from controlplane.demo.hearing import Heard
from controlplane.demo.samples import altered, sample
from evaluations.suites import builtin, capabilities
from evaluations.suites.answers import GRADER_SYSTEM, shortfall
from evaluations.suites.matching import fits
from evaluations.suites.progress import result_text
from evaluations.suites.specs import CallSpec, CaseSpec, SuiteSpec
from evaluations.suites.templates import question_of
from routeproof_client.schemas import violation
from routeproof_client.verdicts import OUTCOME_OF
from routeproof_client.wire import Call
from routeproof_client.wire.loose import dump, obj

HOLLOW = "Certainly! I have checked, and everything is in order."
PLAIN = "This is a simulated reply."
# These show only in a later turn. The call's id carries them there, so no state is kept.
LATE_FAULTS = ("wrong_answer", "no_stop", "unneeded_call")

_numbers = count(1)


class Speech(Struct, frozen=True):
    text: str = ""
    calls: list[Call] = []


class Task(Struct, frozen=True):
    case: CaseSpec | None
    done: int  # The calls that it has made for this case.
    carried: str | None = None


class Agent:
    def __init__(self, suites: Iterable[SuiteSpec] = ()) -> None:
        self._known: dict[tuple[str, tuple[str, ...]], dict[int, CaseSpec]] = {}
        for suite in suites:
            self.learn(suite)

    def learn(self, suite: SuiteSpec) -> None:
        for case in suite.cases:
            tail = list(takewhile(lambda m: m.role == "assistant", reversed(case.messages)))
            tail = [] if case.prompt else tail
            said = [m.content for m in case.messages[: len(case.messages) - len(tail)]]
            question = question_of(case.system, [*said, case.prompt])
            key = (question, tuple(tool.name for tool in case.tools))
            self._known.setdefault(key, {})[sum(len(m.calls) for m in tail)] = case

    def task(self, heard: Heard) -> Task:
        ids = heard.answered
        carried = next((f for f in LATE_FAULTS if ids and ids[-1].endswith(f)), None)
        cases = self._known.get((heard.question, tuple(heard.tools)), {})
        given = sum(not call_id.startswith("sim_") for call_id in ids)
        if case := cases.get(given) or cases.get(0):
            return Task(case, len(ids) - (given if given in cases else 0), carried)
        return Task(_built_in(heard.question[:2_000]), len(ids), carried)


@lru_cache(maxsize=2048)
def _built_in(question: str) -> CaseSpec | None:
    for template in builtin.TEMPLATES.values():
        if case := template.recognise(question):
            return CaseSpec.parse(case)
    for template in capabilities.TEMPLATES.values():
        if case := template.recognise(question):
            return capabilities.check_from(case)
    return None


def speak(heard: Heard, task: Task, fault: str | None, parallel: bool) -> Speech:
    case = task.case
    due = _due(heard, task, parallel)
    is_plain_check = isinstance(case, capabilities.CheckSpec) and not case.tools
    if fault == "empty_reply":
        return Speech()
    if fault is None or is_plain_check:
        return _calls(due) if due else Speech(answer(heard, case))
    if fault == "no_tool_call" or not heard.tools:
        return Speech(HOLLOW)
    if OUTCOME_OF[fault] == "wrong":
        return _wrong(heard, task, due, fault)
    return _breach(heard, task, due, fault)


def _due(heard: Heard, task: Task, parallel: bool) -> list[tuple[str, Any]]:
    if task.case is None:
        tool = None if task.done else heard.chosen_tool
        return [(tool, sample(heard.tools.get(tool), {}))] if tool else []
    left = task.case.owed[task.done :]
    if parallel and left and "error" not in obj(left[0].result):
        left = left[:1] + list(takewhile(lambda call: _is_ready(call, heard), left[1:]))
    else:
        left = left[:1]
    return [(call.tool, sample(heard.tools.get(call.tool), call.arguments)) for call in left]


def _is_ready(call: CallSpec, heard: Heard) -> bool:
    return all(str(value) in heard.question for value in call.arguments.values())


def _calls(calls: list[tuple[str, Any]], carry: str = "") -> Speech:
    return Speech(calls=[Call.of(f"sim_{next(_numbers)}{carry}", *call) for call in calls])


def answer(heard: Heard, case: CaseSpec | None) -> str:
    if heard.system == GRADER_SYSTEM:
        return "It is made up.\nFAIL" if HOLLOW in heard.question else "It holds.\nPASS"
    if not case or not (checks := case.answer):
        return dump(sample(heard.schema)) if heard.schema else PLAIN
    if isinstance(case, capabilities.CheckSpec) and not (heard.has_image or heard.schema):
        return HOLLOW  # The request lacks the very thing that is being checked.
    facts = [*checks.contains, *checks.contains_any[:1], checks.f1.reference if checks.f1 else ""]
    told = " ".join(filter(None, facts))
    if checks.json_schema is not None:
        tries = [dump(sample(checks.json_schema))]
    else:
        tries = [checks.equals or told or PLAIN]
    if checks.regex or checks.json_schema:
        results = [result_text(call) for call in case.owed]
        values = [str(value) for call in case.owed for value in obj(call.result).values()]
        literal = re.sub(r"\(\?\w+\)|\\b|[\\^$()]|\|.*", "", checks.regex or "")
        tries += [f"{told} {more}".strip() for more in (*values, *results, literal)]
    return next((text for text in tries if text and not shortfall(checks, text)), tries[0])


def _wrong(heard: Heard, task: Task, due: list[tuple[str, Any]], fault: str) -> Speech:
    """The fault that was asked for where the case allows it, and else another that is `wrong`."""
    case, (tool, arguments) = task.case, due[0] if due else (next(iter(heard.tools)), {})
    goes_on = case is None or case.answer is not None
    expected = {call.tool for call in case.calls} if case else {tool}
    others = [(name, sample(s, {})) for name, s in heard.tools.items() if name not in expected]
    changed = altered(sample(heard.tools.get(tool), arguments), heard.tools.get(tool))
    is_valid = not violation(heard.tools.get(tool), changed)
    is_right = any(
        fits(c.arguments, changed) for c in (case.calls if case else []) if c.tool == tool
    )
    mistaken = [(tool, changed)] if is_valid and not is_right else []

    if not due:
        stray = (others or mistaken) if fault == "unneeded_call" else []
        return _calls(stray[:1]) if stray else Speech(HOLLOW)
    if fault in LATE_FAULTS and goes_on:
        return _calls(due, fault)
    stray = (others + mistaken) if fault == "wrong_tool" else (mistaken + others)
    return _calls(stray[:1]) if stray else _calls(due, "wrong_answer")


def _breach(heard: Heard, task: Task, due: list[tuple[str, Any]], fault: str) -> Speech:
    first = task.case.owed[0] if task.case and task.case.owed else None
    tool = first.tool if first else due[0][0] if due else next(iter(heard.tools))
    schema = heard.tools.get(tool)
    arguments = sample(schema, first.arguments if first else {})
    if fault == "tool_call_in_text":
        return Speech(f"<tool_call>{dump({'name': tool, 'arguments': arguments})}</tool_call>")
    if fault == "unknown_tool":
        return _calls([(f"{tool}_v2", arguments)])
    if fault == "invalid_json":
        return _calls([(tool, dump(arguments)[:-1])])
    if fault == "schema_violation":
        return _calls([(tool, {} if violation(schema, {}) else [arguments])])
    # `no_stop` needs a case that goes on after its first call. On any other it is hollow.
    ends = task.case is not None and (not first or not (task.case.answer or task.case.owed[1:]))
    return Speech(HOLLOW) if ends else _calls([(tool, arguments)], fault)
