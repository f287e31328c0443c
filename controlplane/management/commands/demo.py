import fcntl
from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from controlplane import database, server
from controlplane.demo import story
from controlplane.management.base import RouteproofCommand, port
from routes.validation import Invalid


class Command(RouteproofCommand):
    help = "Shows Routeproof on simulated providers, with no keys, in a separate data folder."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=port, default=8000)

    def handle(self, *, port: int, **_: Any) -> None:
        if not settings.DEMO:  # What follows deletes the database.
            raise Invalid(("", "Run this as `routeproof demo`."))
        with (settings.HOME / "running.lock").open("w") as lock:
            try:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                raise Invalid(("", "A demo is already running. Stop that one first.")) from None
            for file in settings.HOME.glob("*.sqlite3-*"):
                file.unlink()
            settings.DATABASES["default"]["NAME"].write_bytes(b"")
            database.migrate()
            token = _set_the_stage()

            def welcome(url: str) -> None:
                print(f"The demo is at {url}. Its providers and its history are simulated.")
                print("To poll the chain as a gateway does:")
                current = f"{url}/api/v1/chains/{story.CHAIN}/current"
                print(f"  curl -H 'Authorization: Bearer {token}' {current}", flush=True)

            server.serve(host="127.0.0.1", port=port, workers=1, once_listening=welcome)


def _set_the_stage() -> str:
    """Returns a gateway's token."""
    from controlplane import accounts
    from controlplane.config.applying import apply
    from controlplane.config.document import Document
    from controlplane.demo import past
    from controlplane.demo.simulator import Simulator
    from controlplane.models import User

    simulator = Simulator().start()
    for name, part in story.PARTS.items():
        simulator.set(f"simulated-{name}", part.behaviour())
    apply(Document.read(story.config(simulator.base_url())), actor="demo")
    past.invent_week()
    visitor = User(username="demo", role="operator")
    visitor.set_unusable_password()
    visitor.save()
    return accounts.create_token(name="demo-gateway", role="gateway", actor="demo")[1]
