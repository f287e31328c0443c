"""Config files as people save them, and the mistakes that they make in them."""

import json

import pytest

from controlplane.config import applying
from controlplane.config.document import Document
from controlplane.config.reading import read_yaml, write_yaml
from controlplane.demo.simulator import Behaviour
from evaluations.controls import Conflict
from routes import keys
from routes.models import Event, Provider
from routes.validation import Invalid
from tests.support.server import ROOT

CLEAN = """\
providers:
  - name: local
    base_url: http://127.0.0.1:9/v1
routes:
  - name: a
    provider: local
    model: "3.10"
    labels: {trains: "no", tier: "1", café: "true"}
    extra_body: {top_k: 5, think: false, zip: "01234"}
  - name: b
    provider: local
    model: "3.10"
chains:
  - name: main
"""
ANCHORED = CLEAN.replace(
    "providers:", "x-shared: &shared {provider: local, model: 3.10}\nproviders:"
).replace('    provider: local\n    model: "3.10"\n', "    <<: *shared\n")


def read(source):
    return Document.read(read_yaml(source))


def apply(source, **options):
    return applying.apply(read(source), actor="test", **options)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace('"', ""),
        f"---\n{CLEAN}suites:\n...\n",
        f"{CLEAN}---\n",
        CLEAN.replace("/v1", "/v1/"),
        CLEAN.replace("/v1", "/v1/chat/completions"),
        ANCHORED,
        json.dumps(read(CLEAN).dump(), indent="\t"),
    ],
    ids=range(10),
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved):
    assert read(saved) == read(CLEAN)
    assert read(saved).routes[0].extra_body == {"top_k": 5, "think": False, "zip": "01234"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    labels", "    lables", "routes[a]: Unknown key `lables`. Did you mean `labels`?"),
        ("chains:", "chain:", "Unknown key `chain`. Did you mean `chains`?"),
        ("provider: local", "provider: locl", "no provider `locl`. Did you mean `local`?"),
        ("name: main", "name: main\n    routes: [a, c]", "chains[main].routes: There is no route"),
        ("name: main", "name: main\n    suite: tool-contact", "Did you mean `tool-contract`?"),
        ("name: main", "name: main\n    requires: [tool]", "Did you mean `tools`?"),
        ("name: main", "name: main\n    latency_budget_ms: 4s", "chains[main].latency_budget_ms"),
        ("name: main", "name: main\n    name: other", "line 15: `name` is given twice."),
        ("name: b", "name: a", "There are 2 routes named `a`."),
        ("name: b", "name: my/route", "routes[my/route].name: A name is up to"),
        ('    model: "3.10"\nchains', "chains", "routes[b].model: This is required."),
        ("    base_url", "\tbase_url", "Indent with spaces"),
        ("http://127", "127", "starts with https://"),
        ("/v1", "/v1\n    api_key_env: ROUTEPROOF_SECRET_KEY", "Routeproof's own settings"),
        ("providers:", "model_list: []\nproviders:", "routeproof import litellm"),
        (CLEAN, "# nothing yet\n", "The config is empty."),
    ],
)  # fmt: skip
def test_a_mistake_names_the_place_and_the_fix_and_changes_nothing(db, old, new, message):
    with pytest.raises(Invalid) as refusal:
        apply(CLEAN.replace(old, new), prune=True)
    assert message in str(refusal.value)
    assert list(applying.export()) == ["probing"]


@pytest.mark.parametrize(
    "line",
    [
        "/v1\n    api_key: sk-SECRET",
        "/v1\n    api_key_env: sk-SECRET",
        "/v1\n    api_key_env: gsk_SECRETa1b2c3d4e5f6g7h8i9j0k1l2",
        "/v1\n    headers: {Authorization: Bearer SECRET}",
        "/v1\n    query: {key: SECRET}",
        "/v1?key=SECRET",
    ],
)
def test_a_key_in_the_config_is_refused_and_not_repeated(line):
    with pytest.raises(Invalid) as refusal:
        read(CLEAN.replace("/v1", line))
    assert "SECRET" not in str(refusal.value)


def test_a_file_in_a_legacy_encoding_gets_a_clear_message():
    with pytest.raises(Invalid, match="Save the file as UTF-8"):
        read(CLEAN.encode("cp1252"))


@pytest.mark.parametrize(
    "source", [CLEAN.replace('"3.10"', '"1e3"'), (ROOT / "examples/routeproof.yaml").read_text()]
)
def test_an_export_applies_back_with_no_changes(db, source):
    assert apply(source)
    assert apply(write_yaml(applying.export()), prune=True) == []


def test_apply_keeps_what_it_does_not_name_unless_told_to_prune(db):
    apply(CLEAN + "probing: {daily_usd: 9}")
    smaller = CLEAN[: CLEAN.index("  - name: b")]
    assert apply(smaller) == []
    planned = [(c.verb, c.kind) for c in apply(smaller, prune=True, dry_run=True)]
    assert planned == [("removed", "route"), ("removed", "chain"), ("changed", "probing")]
    assert len(applying.export()["routes"]) == 2

    apply(smaller, prune=True)
    assert [route["name"] for route in applying.export()["routes"]] == ["a"]
    assert Event.objects.get(action="route.removed").before["model"] == "3.10"


def test_a_stored_key_is_encrypted_and_never_follows_a_new_address(db):
    spec = {"name": "p", "base_url": "http://127.0.0.1:9/v1"}
    provider = applying.save("provider", spec, actor="test", api_key="sk-SECRET\n")
    assert keys.key_of(provider) == "sk-SECRET"
    stored = [list(model.objects.values()) for model in (Provider, Event)]
    assert "SECRET" not in repr([stored, applying.export()])

    moved = {**spec, "base_url": "http://127.0.0.1:10/v1"}
    with pytest.raises(Invalid, match="enter the key again"):
        applying.save("provider", moved, actor="test", replacing="p")
    apply(json.dumps({"providers": [moved]}))
    with pytest.raises(keys.KeyProblem, match="old address"):
        keys.key_of(applying.find("provider", "p"))


def test_a_key_variable_may_end_in_a_newline_and_a_missing_one_is_named(
    world, simulator, monkeypatch
):
    simulator.set("a", Behaviour(key="sk-right"))
    config = world.set_up(["a"])
    config["providers"][0]["api_key_env"] = "SIM_KEY"
    world.apply(config)
    [probe] = world.test_by_hand(suite="ping")
    assert (probe.reason, simulator.requests("a")) == ("auth", 0)
    assert "SIM_KEY is not set" in probe.detail

    monkeypatch.setenv("SIM_KEY", "sk-right\r\n")
    assert [probe.reason for probe in world.test_by_hand(suite="ping")] == ["ok"]


def test_something_in_use_cannot_be_removed(db):
    apply(CLEAN)
    with pytest.raises(Conflict, match=r"take it out of routes\[a\].provider, routes\[b\]"):
        applying.remove("provider", "local", actor="test")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("```yaml\nchains: []\n```\n", "code fence"),
        ("chains:\n  - name:\u00a0a\n    kind: quality\n", "Line 2 has a no-break space"),
    ],
)
def test_what_pasting_brings_along_is_named(text, cause):
    with pytest.raises(Invalid, match=cause):
        read_yaml(text.encode())


def test_a_field_left_empty_is_called_empty():
    with pytest.raises(Invalid, match=r"routes\[one\].provider: This is empty"):
        Document.read(read_yaml("routes: [{name: one, provider: , model: m}]"))


def test_setting_the_rate_leaves_the_cap_as_it_was(db):
    apply("probing: {daily_usd: 0.5}")
    apply("probing: {per_route_per_hour: 6}")
    probing = applying.export()["probing"]
    assert (probing["daily_usd"], probing["per_route_per_hour"]) == (0.5, 6)
