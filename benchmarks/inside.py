"""What the harness needs from within Django. Each prints JSON: `admin`, `tokens N`, `addresses`."""

import json
import sys
from typing import Any

from benchmarks.datasets import set_up_django

ACTOR = "benchmark"


def admin() -> list[str]:
    """An admin's token, and the cookie of a signed-in admin."""
    from django.conf import settings
    from django.test import Client

    from controlplane import accounts

    user = accounts.save_user(name=ACTOR, role="admin", password="simulated data", actor=ACTOR)
    browser = Client()
    browser.force_login(user, "django.contrib.auth.backends.ModelBackend")
    cookie = browser.cookies[settings.SESSION_COOKIE_NAME]
    token = accounts.create_token(name=ACTOR, role="admin", actor=ACTOR)[1]
    return [token, f"{cookie.key}={cookie.value}"]


def tokens(count: str) -> list[str]:
    from benchmarks.simulated_past import issue_gateway_tokens

    return issue_gateway_tokens(int(count), "waiting")


def addresses(token: str, cookie: str) -> Any:
    from benchmarks.site_map import explore

    return explore(token, cookie)


if __name__ == "__main__":
    set_up_django()
    from controlplane.database import disconnect

    jobs: dict[str, Any] = {"admin": admin, "tokens": tokens, "addresses": addresses}
    print(json.dumps(jobs[sys.argv[1]](*sys.argv[2:])))
    disconnect()
