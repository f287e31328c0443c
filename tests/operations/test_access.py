"""Every URL, against every kind of caller and every method. A new URL fails until it is listed."""

import re
from contextlib import ExitStack

import httpx2
import pytest
from django.urls import URLResolver, get_resolver

from tests.operations.support import Browser, add_user, signed_in, sql
from tests.support.waiting import until

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
TOKENS = {f"{role} token" for role in ("gateway", "viewer", "operator", "admin")}
USERS = {f"{role} user" for role in ("viewer", "operator", "admin")}
ANYONE = {"anonymous", *TOKENS, *USERS}
READ = TOKENS - {"gateway token"}
REPORT = TOKENS - {"viewer token"}
OPERATE = {"operator token", "admin token"}
ADMINISTER = {"admin token"}
OPERATORS = {"operator user", "admin user"}
ADMINS = {"admin user"}

# Who may use which methods of which URLs. Whatever is left out is open to nobody.
RULES = [
    (ANYONE, "GET", "healthz readyz static/<version>/<name> login setup"),
    (ANYONE, "POST", "login logout setup"),
    (READ, "GET", "metrics"),
    (
        USERS,
        "GET",
        """/ chains/<name> chains/<name>/playground chains/<name>/comparison chains/<name>/versions
        chains/<name>/versions/<int:number> chains/<name>/connect chains/<name>/history.csv
        routes routes/<name> routes/<name>/history.csv tests/<run> probes probes.csv
        probes/<int:pk> blocklist gateways spend spend.csv audit audit.csv config config/export
        providers/<name> suites/<name> api-docs api-docs/openapi.json""",
    ),
    (
        OPERATORS,
        "GET POST",
        """chains/<name>/pin chains/<name>/unpin routes/<name>/block routes/<name>/unblock
        add/route routes/<name>/edit routes/<name>/remove add/suite suites/<name>/edit
        suites/<name>/remove add/chain chains/<name>/edit chains/<name>/remove""",
    ),
    (OPERATORS, "POST", "routes/<name>/test demo/hollow demo/heal"),
    (
        ADMINS,
        "GET POST",
        """add/provider providers/<name>/edit providers/<name>/remove config/import config/probing
        users users/<int:pk> tokens alerts""",
    ),
    (
        ADMINS,
        "POST",
        """providers/<name>/test providers/<name>/models tokens/<int:pk>/revoke alerts/test
        alerts/remove""",
    ),
]
API_RULES = [
    (
        TOKENS,
        "GET",
        "chains chains/<name> chains/<name>/current chains/<name>/export/<gateway> openapi.json",
    ),
    (REPORT, "POST", "reports"),
    (
        READ,
        "GET",
        """chains/<name>/ranking chains/<name>/comparison chains/<name>/versions
        chains/<name>/versions/<int:version> routes/<name>/status routes/<name>/history providers
        providers/<name> routes routes/<name> suites suites/<name> config probes probes/<int:pk>
        blocks blocks/<int:pk> events events/<int:pk> gateways spend problems""",
    ),
    (
        OPERATE,
        "POST",
        """chains/<name>/pin chains/<name>/unpin routes/<name>/block routes/<name>/unblock
        routes/<name>/probe routes suites chains""",
    ),
    (OPERATE, "PUT PATCH DELETE", "routes/<name> suites/<name> chains/<name>"),
    (ADMINISTER, "POST", "providers config tokens"),
    (ADMINISTER, "PUT PATCH DELETE", "providers/<name>"),
    (ADMINISTER, "GET", "tokens tokens/<int:pk>"),
    (ADMINISTER, "DELETE", "tokens/<int:pk>"),
]
ALLOWED = {
    (prefix + url.lstrip("/"), method): callers
    for prefix, rules in (("", RULES), ("api/v1/", API_RULES))
    for callers, methods, urls in rules
    for url in urls.split()
    for method in methods.split()
}
URLS = sorted({url for url, _ in ALLOWED})


def routed(patterns, prefix=""):
    for entry in patterns:
        if isinstance(entry, URLResolver):
            yield from routed(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern).replace("<str:", "<")


@pytest.fixture
def served(site):
    site.serve()
    return site


def test_every_url_is_listed():
    assert sorted([*routed(get_resolver().url_patterns), "healthz", "readyz"]) == URLS


def test_every_url_admits_its_roles_and_no_others(served):
    link = until(lambda: re.search(r"/setup\?code=\w+", served.log))[0]
    callers = {"anonymous": Browser(served.url)}
    for name in TOKENS:
        bearer = {"Authorization": f"Bearer {served.token(name.split()[0])}"}
        callers[name] = Browser(served.url, headers=bearer)
    assert callers["anonymous"].get(link).status_code == 200
    callers |= {name: signed_in(served, name.split()[0]) for name in USERS}

    wrong = []
    with ExitStack() as closing:
        for name, http in callers.items():
            closing.callback(http.close)
            http.headers["X-CSRFToken"] = http.csrf()
            for url in sorted(URLS, key="logout".__eq__):
                path = "/" + re.sub(r"<\w+>", "absent", re.sub(r"<int:\w+>", "999999", url))
                for method in METHODS:
                    answer = http.request(method, path)
                    to_login = answer.headers.get("Location", "").startswith("/login?next=")
                    refused = to_login or answer.status_code in (401, 403, 405)
                    allowed = name in ALLOWED.get((url, method.replace("HEAD", "GET")), ())
                    if url == "setup":  # There is an admin now, so it is closed to everyone.
                        allowed = False
                    if refused == allowed or answer.status_code >= 500:
                        wrong.append((name, method, url, answer.status_code))
    assert not wrong
    assert httpx2.get(served.url + link).status_code == 403


def test_no_page_takes_a_post_without_its_csrf_token(served):
    admin = signed_in(served, "admin")
    forged = {"csrfmiddlewaretoken": admin.csrf()}, {"Origin": "https://elsewhere.example"}
    for url, method in ALLOWED:
        if method == "POST" and not url.startswith("api/"):
            path = "/" + re.sub(r"<[\w:]+>", "1", url)
            assert admin.post(path).status_code == 403, url
            assert admin.post(path, data=forged[0], headers=forged[1]).status_code == 403, url


@pytest.mark.parametrize("trusted", ["", "127.0.0.0/8"])
def test_guessing_is_throttled_by_the_address_that_can_be_believed(site, trusted):
    site.env["ROUTEPROOF_TRUSTED_PROXIES"] = trusted
    add_user(site, "admin")
    site.serve()

    def attempt(forwarded, *password):
        headers = {"X-Forwarded-For": forwarded}
        return Browser(site.url).sign_in("admin", *password, headers=headers).status_code

    for guess in range(10):  # What comes before the proxy's own entry is the client's invention.
        attempt(f"198.51.100.{guess}, 203.0.113.5", f"guess-{guess}")

    assert attempt("203.0.113.5") == 429
    assert attempt("203.0.113.6") == (302 if trusted else 429)
    seen = sql(site, "SELECT DISTINCT ip_address FROM axes_accessattempt")
    assert seen == [("203.0.113.5" if trusted else "127.0.0.1",)]
    assert "login.throttled" in site.log and "guess-" not in site.log
