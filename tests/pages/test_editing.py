"""The config forms."""

import pytest

from controlplane.config import applying
from controlplane.demo.simulator import Behaviour, Simulator
from routes import keys
from routes.catalog import catalog
from routes.models import Pin
from tests.pages.reading import Html

KEY = "sk-typed-in-the-browser-0123456789"


def submit(client, address, **changes):
    return client.post(address, Html(client.get(address)).posts() | changes)


def test_saving_a_form_untouched_changes_nothing(world, signed_in):
    case = {"name": "c", "prompt": "Two\nlines: <b>\n", "answer": {"equals": "1e3"}}
    pinned = {
        "name": "new",
        "model": "3.10",
        "capabilities": ["vision", "tools"],
        "labels": {"items": "no"},
        "extra_body": {"provider": {"only": ["a"], "sort": None}, "top_p": 1.0},
        "price": {"input": 0.00000015},
        "context_tokens": 128_000,
    }
    config = {
        "providers": [{"name": "p", "base_url": world.simulator.url, "headers": {"X-A": "1"}}],
        "routes": [
            {"provider": "p", **route}
            for route in (pinned, {"name": "edit", "model": "m", "capabilities": []})
        ],
        "suites": [{"name": "s", "cases": [case]}],
        "chains": [
            {"name": "all"},
            {"name": "none", "routes": []},
            {"name": "ping", "kind": "liveness"},
            {
                "name": "own",
                "routes": ["new", "edit"],
                "requires": [],
                "suite": "s",
                "prefer": "price",
            },
        ],
        "probing": {"daily_usd": 1_234_567.25},
    }
    world.apply(config)
    admin, before = signed_in("admin"), applying.export()
    for kind in ("providers", "routes", "suites", "chains"):
        for thing in config[kind]:
            saved = submit(admin, f"/{kind}/{thing['name']}/edit")
            assert admin.get(saved.url).status_code == 200
    assert submit(admin, "/config/probing").status_code == 302
    assert applying.export() == before


@pytest.mark.parametrize(
    ("field", "typed", "said"),
    [
        ("name", "a b", "A name is up to 100"),
        ("name", "good", "already a route"),
        ("model", "", "This is required."),
        ("context_tokens", "lots", "valid integer"),
        ("labels", "a: [", "not valid YAML"),
        ("extra_body", "api_key: x", "served to gateways"),
        ("more", "price: {input: -1}", "price.input"),
        ("more", "model: other", "has a field of its own"),
    ],
)
def test_a_mistake_shows_beside_its_field_and_nothing_typed_is_lost(
    world, signed_in, field, typed, said
):
    world.set_up(["good"])
    form = {"name": "second", "model": "m", field: typed}
    refused = submit(signed_in("operator"), "/add/route", **form)
    assert refused.status_code in (400, 409)
    assert said in refused.text.split(f'id="{field}-help"')[1].split("</div>")[0]
    assert form.items() <= Html(refused).posts().items()
    assert list(catalog().routes) == ["good"]


def test_the_example_suite_can_be_saved_as_it_is(world, signed_in):
    assert submit(signed_in("operator"), "/add/suite", name="orders").url == "/suites/orders"


@pytest.mark.parametrize(
    ("address", "field"),
    [("/chains/main/edit", "latency_budget_ms"), ("/config/probing", "timeout_ms")],
)
def test_the_second_of_two_editors_is_shown_the_first_ones_change(world, signed_in, address, field):
    world.set_up(["good"])
    admin = signed_in("admin")
    opened = Html(admin.get(address)).posts()
    admin.post(address, opened | {field: "1111"})

    refused = admin.post(address, opened | {field: "2222"})
    assert refused.status_code == 409
    assert f"{field}: 1111" in refused.text
    assert "2222" not in str(applying.export()["chains"] + [applying.export()["probing"]])
    admin.post(address, Html(refused).posts())
    assert "2222" in str(applying.export()["chains"] + [applying.export()["probing"]])


def test_a_stored_key_is_never_shown_and_does_not_follow_a_new_address(world, signed_in):
    admin, address = signed_in("admin"), world.simulator.base_url()
    submit(admin, "/add/provider", name="p", base_url=address, api_key=f"{KEY}\n")
    submit(admin, "/providers/p/edit", more="concurrency: 2")
    assert keys.key_of(catalog().providers["p"]) == KEY
    for page in ("/providers/p", "/providers/p/edit", "/config", "/config/export", "/audit"):
        assert KEY not in admin.get(page).text

    with Simulator() as elsewhere:
        moved = submit(admin, "/providers/p/edit", base_url=elsewhere.base_url())
        assert "enter the key again" in moved.text
        assert catalog().providers["p"].spec.base_url == address
    assert KEY not in submit(admin, "/providers/p/edit", api_key_env=KEY).text
    submit(admin, "/providers/p/edit", forget_key="on")
    assert keys.key_of(catalog().providers["p"]) is None


def test_an_operator_cannot_point_a_key_anywhere(world, signed_in):
    world.set_up(["good"])
    operator, before = signed_in("operator"), applying.export()
    for address in ("edit", "test", "models", "remove"):
        assert operator.post(f"/providers/sim/{address}").status_code == 403
    for address in ("/add/provider", "/config/import", "/config/probing"):
        assert operator.post(address).status_code == 403
    refused = submit(operator, "/routes/good/edit", more=f"base_url: {world.simulator.url}")
    assert "Unknown key" in refused.text
    assert applying.export() == before


def test_picked_models_get_names_of_their_own(world, signed_in):
    world.set_up(["kimi"])
    world.simulator.set("a/kimi", Behaviour())
    admin = signed_in("admin")
    assert "a/kimi" in admin.post("/providers/sim/test").text
    admin.post("/providers/sim/models", {"models": ["a/kimi", "b/kimi", "模型"]})
    assert {name: route.spec.model for name, route in catalog().routes.items()} == {
        "kimi": "kimi",
        "kimi-sim": "a/kimi",
        "kimi-sim-2": "b/kimi",
        "model": "模型",
    }


def test_a_failed_connection_says_what_to_check(world, signed_in):
    world.apply({"providers": [{"name": "p", "base_url": f"{world.simulator.url}/nowhere"}]})
    assert "no model list" in signed_in("admin").post("/providers/p/test").text


def test_a_paste_is_not_applied_over_a_change_made_since_its_preview(world, signed_in):
    world.set_up(["good"])
    admin = signed_in("admin")
    paste = "chains: [{name: main, latency_budget_ms: 900}]"
    preview = Html(admin.post("/config/import", {"config": paste})).posts()
    submit(admin, "/chains/main/edit", latency_budget_ms="500")
    assert "has changed since your preview" in admin.post("/config/import", preview).text
    assert catalog().chain("main").spec.latency_budget_ms == 500


def test_something_in_use_is_not_removed(world, signed_in):
    world.set_up(["good", "spare"], chain={"routes": ["good"]})
    operator = signed_in("operator")
    assert "still in use" in operator.post("/routes/good/remove").text
    operator.post("/routes/spare/remove")
    assert list(catalog().routes) == ["good"]


def test_a_pin_puts_routes_first_or_brings_back_a_version_until_it_is_lifted(world, signed_in):
    world.set_up(["a", "b", "c"])
    operator = signed_in("operator")
    assert "Say why" in submit(operator, "/chains/main/pin").text
    assert "30m, 2h" in submit(operator, "/chains/main/pin", reason="r", expires_in="soon").text
    submit(operator, "/chains/main/pin", reason="A drill.", routes=["c", "", "b"])
    assert world.hops() == ["c", "b", "a"]
    assert "c: hop 3 → hop 1" in operator.get("/chains/main/versions").text
    operator.post("/chains/main/pin", {"reason": "Back.", "version": "1"})
    assert world.hops() == ["a", "b", "c"]
    submit(operator, "/chains/main/unpin", reason="Done.")
    assert not Pin.active().exists()


def test_the_remove_page_says_what_depends_on_a_route_or_a_provider(world, signed_in):
    world.set_up(["only"])
    admin = signed_in("admin")
    assert "This would leave main empty." in admin.get("/routes/only/remove").text
    in_use = admin.get("/providers/sim/remove").text
    assert "its 1 route<" in in_use
    assert "Remove this provider" not in in_use
    admin.post("/routes/only/remove")
    assert "Remove this provider" in admin.get("/providers/sim/remove").text
