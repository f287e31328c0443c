"""Follows a model through one case: judges each turn, and plays the tools."""

from evaluations.suites.answers import shortfall
from evaluations.suites.capabilities import CheckSpec
from evaluations.suites.matching import detail_of, fits
from evaluations.suites.specs import CallSpec, CaseSpec, PastCallSpec
from routeproof_client.judge import OK, judge
from routeproof_client.verdicts import Verdict
from routeproof_client.wire import Call, Message, Prompt, Reply, Tool
from routeproof_client.wire.loose import dump, excerpt
from routeproof_client.wire.reply import made_up_id

MAX_IDLE_TURNS = 3  # Turns that only repeat calls. A retry or two is fair.
SPARE_TURNS = 8


def result_text(call: PastCallSpec) -> str:
    return call.result if isinstance(call.result, str) and call.result else dump(call.result)


def opening(case: CaseSpec) -> Prompt:
    check = case if isinstance(case, CheckSpec) else None
    messages: list[Message] = []
    for earlier in case.messages:
        calls = [
            Call(made_up_id(1000 + len(messages) + n), past.tool, dump(past.arguments))
            for n, past in enumerate(earlier.calls)
        ]
        messages.append(Message(earlier.role, earlier.content, calls))
        messages += [
            Message("tool", result_text(past), answers=call)
            for past, call in zip(earlier.calls, calls, strict=True)
        ]
    if case.prompt.strip():
        messages.append(Message("user", case.prompt, png=check.png if check else ""))
    tools = [Tool(tool.name, tool.description, tool.parameters) for tool in case.tools]
    return Prompt(messages, case.system, tools, check.response_schema if check else None)


class Progress:
    def __init__(self, case: CaseSpec) -> None:
        self._case = case
        self._check = case if isinstance(case, CheckSpec) else None
        self._schemas = {tool.name: tool.parameters for tool in case.tools}
        self._open = sorted(case.calls, key=lambda c: (c.optional, -detail_of(c.arguments)))
        self._made: list[CallSpec] = []
        self._seen: set[tuple[str, str]] = set()
        self._turns = self._idle = 0

    @property
    def owed(self) -> list[CallSpec]:
        return [call for call in self._open if not call.optional]

    def step(self, reply: Reply) -> Verdict | list[str]:
        """The probe's verdict, or else the results to send back for this turn's calls."""
        self._turns += 1
        step = self._step(reply)
        if isinstance(step, list):
            return step
        if step.outcome == "wrong" and reply.doubt:
            return reply.doubt
        if step.reason == "unsupported" and self._turns > 1:
            # The route took the first turn, so it is our echo that it refuses.
            return Verdict("bad_request", step.detail)
        return step

    def _step(self, reply: Reply) -> Verdict | list[str]:
        verdict = judge(reply, self._schemas, owed=bool(self.owed))
        if verdict.reason == "truncated" and not (self._case.tools or self._case.answer):
            return OK if (reply.text or reply.reasoning).strip() else verdict
        if verdict.reason == "no_call_owed":
            return self._answered(reply.text)
        return self._called(reply.calls) if verdict is OK else verdict

    def _answered(self, text: str) -> Verdict:
        if self.owed:
            return Verdict("malformed_response", "The reply holds output of a kind not asked for.")
        bare_json = bool(self._check and self._check.response_schema)
        if self._case.answer and (fault := shortfall(self._case.answer, text, bare_json=bare_json)):
            return Verdict("wrong_answer", f"The answer {excerpt(fault)}: {excerpt(text)}")
        return OK

    def _called(self, calls: list[Call]) -> Verdict | list[str]:
        before = len(self._seen), len(self._open)
        matched = [self._match(call) for call in calls]
        if None in matched:
            return self._unexpected(calls[matched.index(None)])
        if self.owed and self._check and self._check.in_one_turn:
            return Verdict("unsupported", "It made one call where two were asked for at once.")
        if self._case.owed and not self.owed and self._case.answer is None:
            return OK
        self._idle += before == (len(self._seen), len(self._open))
        if self._idle > MAX_IDLE_TURNS or self._turns >= len(self._case.calls) + SPARE_TURNS:
            said = f"It was still calling `{calls[0].name}` after {self._turns} turns."
            return Verdict("no_stop", said)
        return [result_text(spec) for spec in matched if spec]

    def _match(self, call: Call) -> CallSpec | None:
        """A call that was made before gets the same result again."""
        self._seen.add((call.name, call.arguments))
        arguments = call.value
        for place, spec in enumerate([*self._open, *reversed(self._made)]):
            if spec.tool == call.name and fits(spec.arguments, arguments, spec.exact):
                if place < len(self._open) and not spec.optional:
                    self._made.append(self._open.pop(place))
                return spec
        return None

    def _unexpected(self, call: Call) -> Verdict:
        came = f"{call.name}({excerpt(call.arguments)})"
        if not self.owed:
            return Verdict("unneeded_call", f"No further call was due, and it called {came}.")
        same_tool = [spec for spec in self.owed if spec.tool == call.name]
        wanted = (same_tool or self.owed)[0]
        said = f"Expected {wanted.tool}({excerpt(dump(wanted.arguments))}), and got {came}."
        return Verdict("wrong_arguments" if same_tool else "wrong_tool", said)
