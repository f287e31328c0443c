"""Health checks, answered with no thread, token or host check, and quick refusals in an outage."""

from django.conf import settings
from django.template.loader import render_to_string

from controlplane.bodies import RETRY, App, Message, Receive, Send, refuse, send_body, send_json
from controlplane.database import DATABASE_AWAY
from controlplane.polls.memory import Memory


def with_health(app: App, memory: Memory) -> App:
    async def checked(scope: Message, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if path in ("/healthz", "/readyz"):
            if scope["method"] not in ("GET", "HEAD"):
                return await refuse(send, 405, "Use GET.", [(b"allow", b"GET, HEAD")])
            return await send_json(
                send, *(_readiness(memory) if path == "/readyz" else (200, {"status": "ok"}))
            )
        if memory.away and not path.startswith(settings.STATIC_URL):
            # Otherwise each request would hold one of a few threads until its own timeout.
            if b"text/html" not in dict(scope["headers"]).get(b"accept", b""):
                return await refuse(send, 503, DATABASE_AWAY, RETRY)
            page = render_to_string("503.html").encode()
            return await send_body(send, 503, b"text/html; charset=utf-8", page, RETRY)
        return await app(scope, receive, send)

    return checked


def _readiness(memory: Memory) -> tuple[int, dict[str, str]]:
    """Ready means that polls can be answered.

    Every process loses the database at the same moment. If that made them unready, a load
    balancer would drop them all, along with the chains that they still hold.
    """
    if memory.fresh:
        return 200, {"status": "ok"}
    return (200, {"status": "stale"}) if memory.loaded else (503, {"status": "no_database"})
