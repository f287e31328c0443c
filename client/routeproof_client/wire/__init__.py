"""The four model protocols, each as a small adapter onto one reply type."""

from routeproof_client.wire.adapter import Adapter, Message, Prompt, Tool
from routeproof_client.wire.errors import retry_after
from routeproof_client.wire.reader import ADAPTERS, Reader, read_reply
from routeproof_client.wire.reply import Call, Reply

__all__ = [
    "ADAPTERS",
    "Adapter",
    "Call",
    "Message",
    "Prompt",
    "Reader",
    "Reply",
    "Tool",
    "read_reply",
    "retry_after",
]
