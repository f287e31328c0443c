import asyncio
from contextlib import ExitStack, closing

import pytest

from routeproof_client import Routeproof
from tests.client.plane import Plane
from tests.client.scripted import Scripted


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def plane(cleanup):
    plane = cleanup.enter_context(closing(Plane()))
    cleanup.callback(plane.wake)
    return plane


@pytest.fixture
def provider(cleanup):
    return lambda script: cleanup.enter_context(closing(Scripted(script)))


@pytest.fixture
def connect(plane, cleanup, tmp_path):
    def connect(**options):
        usual = {"gateway": "test", "cache_dir": tmp_path / "copies", "ready_timeout_s": 20}
        return cleanup.enter_context(Routeproof(plane.url, "token", **usual | options))

    return connect


@pytest.fixture
def routeproof(connect):
    return connect()


@pytest.fixture(params=["sync", "async"])
def ask(request, routeproof):
    """Sends a chat request. A stream's chunks go to `on_chunk` as they come, and are returned."""

    def ask_sync(on_chunk=lambda chunk: None, **body):
        with routeproof.openai() as client:
            reply = client.chat.completions.create(**body)
            return [(on_chunk(c), c)[1] for c in reply] if body.get("stream") else reply

    async def ask_async(on_chunk=lambda chunk: None, **body):
        async with routeproof.async_openai() as client:
            reply = await client.chat.completions.create(**body)
            return [(on_chunk(c), c)[1] async for c in reply] if body.get("stream") else reply

    return ask_sync if request.param == "sync" else lambda **body: asyncio.run(ask_async(**body))
