import pytest

from routeproof_client import AllHopsFailed, NoEligibleRoute
from routeproof_client.keys import Keys
from routeproof_client.reports import Unapplied
from tests.client.plane import FORCED, hop
from tests.client.scripted import Answer, as_json, sound


def test_each_hop_gets_its_own_key_and_none_of_the_callers_credentials(
    plane, provider, connect, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "SECRET-of-the-environment")
    monkeypatch.setenv("OPENAI_ORG_ID", "SECRET-organization")
    keyless, azure, keyed = provider(as_json({}, 500)), provider(as_json({}, 500)), provider(sound)
    plane.serve(
        hop("keyless", keyless.url),
        hop("azure", azure.url, api_key_header="api-key", query={"api-version": "1"}),
        hop("keyed", keyed.url, api_key_env="OPENAI_API_KEY", extra_body={"provider": {"only": 1}}),
    )
    client = connect(keys={azure.url: "azure-key", f"{keyed.url}/v1/": "own-key\n"}).openai()
    reply = client.with_options(api_key="SECRET").chat.completions.with_raw_response.create(
        **FORCED, extra_headers={"x-api-key": "SECRET"}, extra_body={"provider": {}, "top_k": 3}
    )
    assert reply.headers["Routeproof-Route"] == "keyed"
    assert "SECRET" not in str(keyless.seen + azure.seen + keyed.seen)
    sent = [server.seen[0].headers for server in (keyless, azure, keyed)]
    assert [headers.get("authorization") for headers in sent] == [None, None, "Bearer own-key"]
    assert sent[1]["api-key"] == "azure-key"
    assert azure.seen[0].path == "/v1/chat/completions?api-version=1"
    pinned = {"model": "keyed-model", "provider": {"only": 1}, "top_k": 3}
    assert keyed.seen[0].body == FORCED | pinned


def test_a_key_does_not_follow_a_provider_that_is_pointed_elsewhere(
    plane, provider, connect, monkeypatch
):
    monkeypatch.setenv("NAMED_BY_THE_CHAIN", "SECRET")
    own, elsewhere = provider(sound), provider(sound)
    plane.serve(hop("kimi", elsewhere.url, api_key_env="NAMED_BY_THE_CHAIN"))
    routeproof = connect(keys={own.url: "SECRET"})
    with pytest.raises(NoEligibleRoute, match=r"kimi \(no_key\)"):
        routeproof.openai().chat.completions.create(**FORCED)
    assert not elsewhere.seen
    routeproof.flush()
    assert plane.batches[-1].unapplied == [Unapplied("research", "kimi", "no_key")]


@pytest.mark.parametrize(
    ("address", "key"),
    [
        ("https://API.example.test:443/team/v1", "key"),
        ("https://api.example.test/team", "key"),
        ("http://api.example.test/team/v1", None),
        ("https://api.example.test:8443/team/v1", None),
        ("https://api.example.test/team-two/v1", None),
        ("https://api.example.test/team/../other", None),
        ("https://api.example.test/team/%2e%2e/other", None),
        ("https://api.example.test.other.test/team", None),
        ("https://api.example.test@other.test/team", None),
    ],
)
def test_a_key_is_for_its_address_and_what_lies_under_it(address, key):
    assert Keys({"https://api.example.test/team": "key"}).of(hop("r", base_url=address)) == key


def test_a_key_given_by_a_providers_name_is_refused_with_the_remedy():
    with pytest.raises(ValueError, match="under its provider's address"):
        Keys({"openrouter": "key"})


def test_a_redirect_is_not_followed_and_a_quoted_key_is_not_repeated(plane, provider, connect):
    elsewhere = provider(sound)
    moved = provider(Answer(status=307, headers={"location": elsewhere.url}))
    quoting = provider(as_json({"error": {"message": "Incorrect API key: sk-SECRET."}}, 401))
    plane.serve(hop("moved", moved.url), hop("quoting", quoting.url))
    client = connect(keys={moved.url: "key", quoting.url: "sk-SECRET"}).openai()
    with pytest.raises(AllHopsFailed, match=r"Incorrect API key: \[key\]"):
        client.chat.completions.create(**FORCED)
    assert not elsewhere.seen
