"""Simulated providers on loopback, for the demo, the tests and the benchmarks.

    with Simulator() as simulator:
        simulator.set("quick", Behaviour(latency_ms=80, fault="no_tool_call"))
        ...  # A route with model `quick` at `simulator.base_url()` is now hollow.

A model that was never set is always right. Other processes can `POST /_behaviour/MODEL` with a
behaviour as JSON, and `GET /_requests/MODEL`. An `http-json` route has `request: {path: MODEL,
body: {query: "{{prompt}}"}}` and `result: results[].snippet`.
"""

import argparse
import asyncio
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

import yaml
from aiohttp import web

from controlplane.demo.agent import Agent
from controlplane.demo.behaviour import FAULTS, Behaviour, Dice
from controlplane.demo.endpoints import Endpoints, Received
from evaluations.suites.specs import SuiteSpec

__all__ = ["FAULTS", "Behaviour", "Simulator"]

_BASE_PATHS = {
    "openai-chat": "/v1",
    "openai-responses": "/v1",
    "anthropic": "",
    "gemini": "",
    "http-json": "/search",
}


class Simulator:
    def __init__(self, port: int = 0, suites: Iterable[SuiteSpec] = ()) -> None:
        self.port = port
        self._endpoints = Endpoints(Agent(suites))
        self._thread: threading.Thread | None = None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def base_url(self, protocol: str = "openai-chat") -> str:
        return self.url + _BASE_PATHS[protocol]

    def set(self, model: str, behaviour: Behaviour) -> None:
        self._endpoints.dice[model] = Dice(behaviour)

    def learn(self, suite: SuiteSpec) -> None:
        """Teaches the scripted agent an operator's suite."""
        self._endpoints.agent.learn(suite)

    def requests(self, model: str) -> int:
        return self._endpoints.requests[model]

    def probes(self, model: str) -> int:
        """The requests that opened a conversation."""
        return self._endpoints.probes[model]

    def received(self, model: str) -> list[Received]:
        """The last 50 requests."""
        return list(self._endpoints.received[model])

    def start(self) -> Self:
        listener = socket.create_server(("127.0.0.1", self.port), backlog=2048)
        self.port = listener.getsockname()[1]
        ready = threading.Event()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(listener, ready)), name="simulator", daemon=True
        )
        self._thread.start()
        ready.wait()
        return self

    def stop(self) -> None:
        if self._thread:
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join()
            self._thread = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    async def _serve(self, listener: socket.socket, ready: threading.Event) -> None:
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        ready.set()
        server = web.Server(self._endpoints, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=2048).start()
        await self._stopping.wait()
        await runner.cleanup()


def main() -> None:
    parser = argparse.ArgumentParser(description="Serves simulated providers on loopback.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--config", type=Path, help="a config file whose suites it should solve")
    options = parser.parse_args()
    config = yaml.safe_load(options.config.read_bytes()) if options.config else {}
    suites = [SuiteSpec.parse(suite) for suite in config.get("suites", [])]
    with Simulator(options.port, suites) as simulator, suppress(KeyboardInterrupt):
        print(simulator.url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
