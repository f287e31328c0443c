"""A stream of LiteLLM's, with its chunks taken from another source."""

import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any, Self


class Stream:
    """The proxy tests a stream's class and reads its attributes, so both stay the original's."""

    def __init__(
        self, original: Any, chunks: AsyncIterator[Any], on_close: Callable[[], None]
    ) -> None:
        self.__dict__.update(_original=original, _chunks=chunks, _on_close=on_close)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._original)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._original, name, value)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            return await anext(self._chunks)
        except BaseException:  # Its end, a fault or a caller that left.
            self._on_close()
            raise

    async def aclose(self) -> None:
        self._on_close()
        await close(self._original)


async def close(stream: Any) -> None:
    with contextlib.suppress(Exception):  # Not every kind of stream can be closed.
        await stream.aclose()
