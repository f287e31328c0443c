"""What was sent and what came back in one probe, safe to store and show."""

import re
import shlex

from msgspec import Struct
from msgspec.structs import replace

from evaluations.probing.redaction import Redactor
from routeproof_client.wire import Call

MAX_CHARACTERS = 400_000  # Shared by all the turns of a probe.
_MAX_CALLS = 20
_WITHHELD = "[withheld: the stream spelled out a key]"


class Turn(Struct, kw_only=True):
    route: str
    grading: bool = False  # A grader's turn, not the probed route's.
    method: str
    url: str
    headers: dict[str, str]
    variables: list[str] = []  # Each stands in `url` or `headers`, as `$NAME`, for a secret.
    body: str = ""
    status: int | None = None
    reply_headers: dict[str, str] = {}
    raw_reply: str = ""
    text: str = ""
    reasoning: str = ""
    calls: list[Call] = []
    results: list[str] = []  # What we answered each call with.
    latency_ms: int | None = None
    clipped: bool = False  # `body` was too long to keep whole.


class Transcript(Struct, kw_only=True):
    case: str = ""
    system: str = ""
    earlier: list[tuple[str, str]] = []  # Role and text.
    prompt: str = ""
    tools: list[str] = []
    expected: list[str] = []
    turns: list[Turn] = []


def sealed(transcript: Transcript, redact: Redactor) -> Transcript:
    """Rid of keys, and cut to a bounded size."""
    share = MAX_CHARACTERS // (len(transcript.turns) + 1)
    earlier, expected = transcript.earlier[-40:], transcript.expected
    return replace(
        transcript,
        system=_clip(transcript.system, share // 4),
        earlier=[(role, _clip(text, share // 4 // len(earlier))) for role, text in earlier],
        prompt=_clip(transcript.prompt, share // 4),
        expected=[_clip(line, share // 4 // len(expected)) for line in expected],
        turns=[_sealed_turn(turn, redact, share) for turn in transcript.turns],
    )


def _sealed_turn(turn: Turn, redact: Redactor, share: int) -> Turn:
    calls = turn.calls[:_MAX_CALLS]
    said = [turn.text, turn.reasoning, *(f"{c.id} {c.name} {c.arguments}" for c in turn.calls)]
    # Most replies hold no key, and one search over it all is far cheaper than one for each field.
    everything = "\n".join([turn.body, turn.raw_reply, *said, *turn.reply_headers.values()])
    scrub = redact if redact.finds(everything) else Redactor(())
    raw = turn.raw_reply
    if scrub is redact and "data:" in raw and redact.finds("\n".join(said)):
        raw = _WITHHELD  # Its deltas may each hold a few characters of the key.

    def kept(text: str, limit: int) -> str:
        return _clip(scrub(text), limit)

    each = share // 8 // max(len(calls), 1)
    return replace(
        turn,
        body=kept(turn.body, share // 2),
        clipped=len(turn.body) > share // 2,
        reply_headers={name: kept(value, 200) for name, value in turn.reply_headers.items()},
        raw_reply=kept(raw, share // 6),
        text=kept(turn.text, share // 16),
        reasoning=kept(turn.reasoning, share // 32),
        calls=[Call(kept(c.id, 99), kept(c.name, 199), kept(c.arguments, each)) for c in calls],
        results=[_clip(result, each // 2) for result in turn.results[:_MAX_CALLS]],
    )


def _clip(text: str, limit: int) -> str:
    text = text.replace("\0", "\ufffd")
    if len(text) <= limit:
        return text
    tail = limit // 4  # The end of a stream says how it finished.
    left_out = f"\n[{len(text) - limit:,} characters left out]\n"
    return text[: limit - tail] + left_out + text[len(text) - tail :]


def curl_command(turn: Turn) -> str:
    """Repeats the turn in a POSIX shell. Only the secrets' own variables are expanded."""
    lines = [f"curl -sS -N --globoff -X {shlex.quote(turn.method)} {_word(turn.url, turn)}"]
    lines += [f"-H {_word(f'{name}: {value}', turn)}" for name, value in turn.headers.items()]
    if turn.body:
        lines.append(f"--data-raw {shlex.quote(turn.body)}")
    note = "# The body was too long to keep, so part of it is missing.\n" if turn.clipped else ""
    return note + " \\\n  ".join(lines)


def _word(text: str, turn: Turn) -> str:
    return "".join(
        f'"{piece}"'
        if piece.startswith("$") and piece[1:] in turn.variables
        else shlex.quote(piece)
        for piece in re.split(r"(\$[A-Za-z_]\w*)", text)
        if piece
    )
