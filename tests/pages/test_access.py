"""Signing in, roles, static files, and the pages that say no."""

import gzip
import re

import pytest
from django.http import HttpResponse
from django.test import Client
from django.urls import path, resolve

from controlplane import accounts
from controlplane.models import Token, User
from tests.pages.browser import PASSWORD
from tests.pages.reading import Html, session
from tests.support.server import Site, config_for
from tests.support.services import Postgres
from tests.support.waiting import until

urlpatterns = [path("forgotten", lambda request: HttpResponse("Secret"))]


@pytest.mark.urls(__name__)
def test_a_page_that_declares_no_roles_is_refused_even_to_an_admin(signed_in):
    assert signed_in("admin").get("/forgotten").status_code == 403


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_nobody_sees_a_link_or_a_form_that_their_role_cannot_use(world, signed_in, role):
    world.set_up(["good", "spare"])
    world.run(60)
    operator, client = signed_in("operator"), signed_in(role)
    operator.post("/routes/spare/block", {"reason": "A drill."})
    operator.post("/chains/main/pin", {"reason": "A drill."})
    seen, waiting = set(), ["/"]
    while waiting:
        address = waiting.pop()
        if (kind := re.sub(r"\d+|\?.*", "", address)) in seen or "static" in address:
            continue
        seen.add(kind)
        response = client.get(address)
        assert response.status_code == 200, address
        if response.streaming:
            continue
        page = Html(response)
        waiting += [a["href"].split("#")[0] for a in page.all("a") if a["href"].startswith("/")]
        for form in page.all("form", method="post"):
            assert role in resolve(form.get("action", address.split("?")[0])).func.roles["POST"]
    assert {"/blocklist", "/providers/sim", "/chains/main/versions/", "/probes/"} <= seen
    assert ("/routes/good/block" in seen) == (role == "operator")


def test_signing_in_returns_to_the_page_but_never_to_another_site(client, db):
    accounts.save_user(name="ada", role="viewer", password=PASSWORD, actor="test")
    assert client.get("/routes?q=a").url == "/login?next=/routes%3Fq%3Da"
    form = {"username": "ada", "password": PASSWORD}
    assert client.post("/login", form | {"next": "/routes?q=a"}).url == "/routes?q=a"
    assert client.post("/login", form | {"next": "https://example.com/"}).url == "/"
    client.post("/logout")
    assert client.get("/", headers={"HX-Request": "true"}).status_code == 401


def test_ten_wrong_passwords_lock_a_name_out_with_a_page_that_says_so(client, db, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    accounts.save_user(name="ada", role="viewer", password=PASSWORD, actor="test")
    for _ in range(10):
        client.post("/login", {"username": "ada", "password": "a guess"})
    refused = client.post("/login", {"username": "ada", "password": PASSWORD})
    assert refused.status_code == 429
    assert "Too many attempts" in refused.text


def test_the_setup_link_needs_its_code_and_works_once(client, transactional_db):
    link, form = f"/setup?code={accounts.setup_code()}", {"username": "ada", "password": PASSWORD}
    assert client.post("/setup?code=guess", form).status_code == 403
    assert "too short" in client.post(link, form | {"password": "short"}).text
    assert client.post(link, form).url == "/"
    assert Client().post(link, form | {"username": "eve"}).status_code == 403
    assert [user.username for user in User.objects.all()] == ["ada"]


def test_a_form_without_its_csrf_token_gets_a_page_that_explains(db):
    refused = Client(enforce_csrf_checks=True).post("/login")
    assert refused.status_code == 403
    assert "This form has expired" in refused.text


def test_the_demos_controls_and_user_do_nothing_outside_the_demo(client, signed_in):
    User.objects.create(username="demo", role="operator")
    assert client.get("/").status_code == 302
    assert signed_in("admin").post("/demo/hollow").status_code == 404


def test_a_token_is_shown_once_and_can_be_revoked(signed_in):
    admin = signed_in("admin")
    secret = re.search(r"rp_[\w-]+", admin.post("/tokens", {"name": "eu", "role": "viewer"}).text)[
        0
    ]
    bearer = {"Authorization": f"Bearer {secret}"}
    assert Client().get("/api/v1/routes", headers=bearer).status_code == 200
    assert secret not in admin.get("/tokens").text
    admin.post(f"/tokens/{Token.objects.get().pk}/revoke")
    assert Client().get("/api/v1/routes", headers=bearer).status_code == 401


def test_adding_a_user_never_resets_one_and_the_last_admin_stays(signed_in):
    admin = signed_in("admin")
    form = {"name": "admin", "role": "viewer", "password": PASSWORD}
    assert admin.post("/users", form).status_code == 409
    own = f"/users/{User.objects.get().pk}"
    assert "only admin" in admin.post(own, {"remove": "yes"}).text
    assert admin.post(own, form | {"role": "admin"}).status_code == 302
    assert admin.get("/users").status_code == 200


def test_plotly_is_compressed_cached_and_only_on_chart_pages(client, signed_in):
    viewer = signed_in("viewer")
    assert "plotly" not in viewer.get("/").text
    [url] = [
        s["src"] for s in Html(viewer.get("/spend")).all("script") if "plotly" in s.get("src", "")
    ]
    response = client.get(url, headers={"Accept-Encoding": "gzip"})
    assert gzip.decompress(response.content) == client.get(url).content
    assert len(response.content) < 1_600_000
    assert "immutable" in response["Cache-Control"]
    assert client.get("/static/older/plotly.js")["Cache-Control"] == "no-store"
    assert client.get(url.replace("plotly.js", "widgetbundle.js")).status_code == 404


def test_pages_answer_503_while_postgresql_is_away_and_then_recover(tmp_path, simulator):
    with Postgres() as postgres, Site(tmp_path, DATABASE_URL=postgres.new_database()) as site:
        site.apply(config_for(simulator, ["good"]))
        site.serve()
        person = session(site, "viewer")
        until(lambda: site.chain()["hops"][0]["measured"])
        for address in ("/chains/main", "/chains/main?range=7d", "/routes/good", "/spend"):
            assert Html(person.get(address)).figures, address

        postgres.stop()
        away = person.get("/chains/main")
        assert away.status_code == 503
        assert "The database is not answering" in away.text
        assert person.get(Html(away).all("link", rel="stylesheet")[0]["href"]).status_code == 200
        postgres.start()
        until(lambda: person.get("/chains/main").status_code == 200)
