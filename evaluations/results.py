"""What a finished job holds until it is counted, and how its transcript is stored."""

import zlib

import msgspec
from msgspec import Struct

from evaluations.probing.transcript import Transcript
from routeproof_client.verdicts import Verdict


class Result(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    at: float
    streamed: bool = False
    owed_calls: bool = False
    segment: str | None = None
    latency_ms: int | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    cost_usd: float = 0.0
    retry_after_s: float | None = None


def pack_transcript(transcript: Transcript) -> bytes:
    return zlib.compress(msgspec.json.encode(transcript), 3)


def unpack_transcript(data: bytes | memoryview) -> Transcript:
    return msgspec.json.decode(zlib.decompress(data), type=Transcript)
