"""Runs one probe: from a case and a target to a verdict."""

import time
from collections.abc import Mapping

from msgspec import Struct

from evaluations.probing.conversation import Conversation
from evaluations.probing.listing import ListingFailed, list_models
from evaluations.probing.prices import estimate_cost
from evaluations.probing.redaction import Redactor
from evaluations.probing.target import Target
from evaluations.probing.transcript import Transcript, Turn, curl_command, sealed
from evaluations.suites.answers import GRADER_SYSTEM, expectations, grade_in, grading_prompt
from evaluations.suites.capabilities import CheckSpec
from evaluations.suites.progress import Progress, opening
from evaluations.suites.specs import CaseSpec, RubricSpec
from routeproof_client.judge import OK
from routeproof_client.verdicts import Verdict
from routeproof_client.wire import Message, Prompt, Reply
from routeproof_client.wire.loose import excerpt

__all__ = [
    "ListingFailed",
    "ProbeResult",
    "Target",
    "Transcript",
    "Turn",
    "curl_command",
    "estimate_cost",
    "list_models",
    "run_probe",
]

MAX_DETAIL = 600
_MAX_GRADED = 40_000  # Characters of an answer that a grader is paid to read.


class ProbeResult(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    streamed: bool = False  # The mode that was asked for.
    latency_ms: int | None = None  # Of the slowest turn; for a stream, to its first output.
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False  # The provider gave no usage.
    cost_usd: float = 0.0  # With the grader's.
    retry_after_s: float | None = None
    transcript: Transcript


def run_probe(
    target: Target, case: CaseSpec, *, stream: bool, graders: Mapping[str, Target] = {}
) -> ProbeResult:
    """Blocks for at most the target's timeout. Nothing that a provider does makes it raise."""
    deadline = time.monotonic() + target.timeout_ms / 1000
    is_model = target.provider.protocol != "http-json"
    stream = stream and is_model
    rubric = case.answer and case.answer.rubric
    grader = graders.get(rubric.grader) if rubric else None
    redact = Redactor(target.secrets + (grader.secrets if grader else ()))
    prompt = opening(case)
    talk, reply = Conversation(target, stream, deadline), Reply()

    if case.owed and not is_model:
        verdict = Verdict("unsupported", "An `http-json` route cannot make tool calls.")
    elif rubric and not grader:
        verdict = Verdict("grader_failed", f"The grader `{rubric.grader}` cannot be used.")
    else:
        verdict, reply = _play(talk, case, prompt)
    is_stream_check = stream and isinstance(case, CheckSpec) and case.must_stream
    if verdict is OK and is_stream_check and not reply.streamed:
        verdict = Verdict("unsupported", "A stream was asked for, and one whole body came.")

    turns, cost_usd = talk.turns, talk.cost_usd
    if verdict is OK and rubric and grader:
        grading = Conversation(grader, False, deadline)
        verdict = _grade(grading, rubric, case.prompt, redact(reply.text)[:_MAX_GRADED])
        for turn in grading.turns:
            turn.grading = True
        turns, cost_usd = turns + grading.turns, cost_usd + grading.cost_usd

    transcript = Transcript(
        case=case.name,
        system=case.system,
        earlier=[_line(message) for message in prompt.messages[: -1 if case.prompt else None]],
        prompt=case.prompt,
        tools=[tool.name for tool in case.tools],
        expected=expectations(case),
        turns=turns,
    )
    return ProbeResult(
        verdict=Verdict(verdict.reason, verdict.detail and redact(verdict.detail)[:MAX_DETAIL]),
        streamed=stream,
        latency_ms=talk.latency_ms,
        input_tokens=talk.input_tokens,
        output_tokens=talk.output_tokens,
        estimated=talk.estimated,
        cost_usd=cost_usd,
        retry_after_s=reply.retry_after_s,
        transcript=sealed(transcript, redact),
    )


def _play(talk: Conversation, case: CaseSpec, prompt: Prompt) -> tuple[Verdict, Reply]:
    progress, reply = Progress(case), Reply()
    try:
        reply = talk.ask(prompt)
        while isinstance(step := progress.step(reply), list):
            reply = talk.give(reply, step)
    except RecursionError:
        return Verdict("malformed_response", "The reply is nested too deeply."), reply
    return step, reply


def _grade(grading: Conversation, rubric: RubricSpec, question: str, answer: str) -> Verdict:
    message = Message("user", grading_prompt(rubric, question, answer))
    reply = grading.ask(Prompt([message], GRADER_SYSTEM))
    grader = f"The grader `{rubric.grader}`"
    if failure := reply.failure or reply.doubt:
        return Verdict("grader_failed", f"{grader} failed ({failure.reason}). {failure.detail}")
    if (passed := grade_in(reply.text)) is None:
        return Verdict("grader_failed", f"{grader} gave no grade: {excerpt(reply.text)}")
    return OK if passed else Verdict("wrong_answer", f"{grader} said: {excerpt(reply.text)}")


def _line(message: Message) -> tuple[str, str]:
    calls = [f"{call.name}({call.arguments})" for call in message.calls]
    return message.role, "\n".join(filter(None, [message.text, *calls]))
