"""What the client adds to a request, beside the plain openai SDK calling the same provider.

The provider is simulated and answers at once from another process. The two clients take turns,
so both see the same machine. Polls and reports go to a real control plane all the while.
"""

import asyncio
import json
import multiprocessing
import socket
import statistics
import tempfile
import time
from typing import Any

import openai

from routeproof_client import Routeproof
from tests.support.server import Site

ROUTES = 10
TURNS = 1000
SECONDS_A_CASE = 4
SCHEMA = {
    "type": "object",
    "properties": {"order_id": {"type": "string"}},
    "required": ["order_id"],
}


def request(tools: int, messages: int, **more: Any) -> dict[str, Any]:
    return {
        "model": "research",
        "messages": [{"role": "user", "content": "Where is order A-4417? " * 90}] * messages,
        "tools": [
            {"type": "function", "function": {"name": f"tool_{n}", "parameters": SCHEMA}}
            for n in range(tools)
        ],
        **more,
    }


CASES = {
    "a call, 1 tool, 2 KB": request(1, 1, tool_choice="required"),
    "a call, 50 tools, 200 KB": request(50, 100, tool_choice="required"),
    "a streamed call": request(1, 1, tool_choice="required", stream=True),
    "streamed prose, 100 chunks": request(1, 1, stream=True),
}


def canned_replies() -> dict[tuple[bool, bool], bytes]:
    """By whether the request streams, and whether it forces a call."""
    function = {"name": "tool_0", "arguments": '{"order_id": "A-4417"}'}
    call = {"tool_calls": [{"index": 0, "id": "c", "type": "function", "function": function}]}

    def document(finish: str | None, **choice: Any) -> str:
        return json.dumps({"id": "r", "choices": [{"index": 0, "finish_reason": finish, **choice}]})

    def events(deltas: list[Any]) -> str:
        data = [*(document(None, delta=d) for d in deltas), document("stop", delta={}), "[DONE]"]
        return "".join(f"data: {item}\n\n" for item in data)

    def http(kind: str, body: str) -> bytes:
        head = f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {len(body)}"
        return f"{head}\r\n\r\n{body}".encode()

    whole = http("application/json", document("tool_calls", message=call))
    return {
        (False, False): whole,
        (False, True): whole,
        (True, True): http("text/event-stream", events([call])),
        (True, False): http("text/event-stream", events([{"content": "word "}] * 100)),
    }


def provide(listener: socket.socket) -> None:
    replies = canned_replies()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                size = int(head.partition(b"content-length:")[2].split()[0])
                body = await reader.readexactly(size)
                writer.write(replies[b'"stream":true' in body, b'"tool_choice"' in body])
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def serve() -> None:
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    asyncio.run(serve())


async def timed(client: Any, body: dict[str, Any]) -> float:
    began = time.perf_counter()
    reply = client.chat.completions.create(**body)
    if isinstance(client, openai.AsyncOpenAI):
        reply = await reply
        if body.get("stream"):
            [chunk async for chunk in reply]
    elif body.get("stream"):
        list(reply)
    return (time.perf_counter() - began) * 1000


async def compare(routeproof: Routeproof, address: str) -> None:
    pairs = {
        "sync": (openai.OpenAI(base_url=address, api_key="unused"), routeproof.openai()),
        "async": (
            openai.AsyncOpenAI(base_url=address, api_key="unused"),
            routeproof.async_openai(),
        ),
    }
    print(f"{'Median ms':36}{'plain SDK':>10}{'with chain':>12}{'added':>8}{'turns':>8}")
    for kind, (plain, chained) in pairs.items():
        for name, body in CASES.items():
            await timed(plain, body), await timed(chained, body)
            turns: list[tuple[float, float]] = []
            until = time.monotonic() + SECONDS_A_CASE
            while len(turns) < TURNS and time.monotonic() < until:
                turns.append((await timed(plain, body), await timed(chained, body)))
            base, ours = map(statistics.median, zip(*turns, strict=True))
            added = statistics.median(after - before for before, after in turns)
            print(f"{f'{kind}, {name}':36}{base:10.2f}{ours:12.2f}{added:8.2f}{len(turns):8}")


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    provider = multiprocessing.Process(target=provide, args=(listener,), daemon=True)
    provider.start()
    routes = [{"name": f"r{n}", "provider": "simulated", "model": f"m{n}"} for n in range(ROUTES)]
    with tempfile.TemporaryDirectory() as folder, Site(folder) as site:
        site.apply(
            {
                "providers": [{"name": "simulated", "base_url": address}],
                "routes": routes,
                "chains": [{"name": "research"}],
                "probing": {"per_route_per_hour": 0},
            }
        )
        site.serve()
        with Routeproof(site.url, site.token("gateway"), cache_dir=folder) as routeproof:
            asyncio.run(compare(routeproof, address))
    provider.terminate()


if __name__ == "__main__":
    main()
