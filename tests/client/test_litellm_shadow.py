import pytest

from controlplane.demo.simulator import Behaviour
from tests.client.plane import FORCED, hop
from tests.client.proxy import Proxy, deployment
from tests.client.scripted import said
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def test_shadow_mode_reports_each_attempt_and_changes_nothing(simulator, plane, tmp_path):
    simulator.set("down-model", Behaviour(fault="server_error"))
    simulator.set("hollow-model", Behaviour(fault="no_tool_call"))
    plane.serve(*(hop(route, simulator.url) for route in ("good", "hollow", "down")))
    groups = {"research": "down-model", "second": "hollow-model", "unused": "good-model"}
    config = {
        "model_list": [deployment(g, model, simulator.base_url()) for g, model in groups.items()],
        "litellm_settings": {"callbacks": ["routeproof_client.litellm.plugin"]},
        "router_settings": {"fallbacks": [{"research": ["second"]}], "num_retries": 0},
    }
    settings = {"ROUTEPROOF_URL": plane.url, "ROUTEPROOF_TOKEN": "token"}
    with Proxy(tmp_path, config, **settings, ROUTEPROOF_MODE="shadow") as proxy:
        for streamed in False, True:
            text, arguments = said(proxy.ask(**FORCED, stream=streamed)[1])
            assert text and not arguments
        until(lambda: len(plane.verdicts) == 2)
    assert plane.verdicts == [[("down", "server_error"), ("hollow", "no_tool_call")]] * 2
    assert simulator.requests("good-model") == 0
