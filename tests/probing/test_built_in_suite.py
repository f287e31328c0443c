from random import Random

import pytest

from controlplane.demo.simulator import FAULTS, Behaviour
from evaluations.probing.run import run_probe
from evaluations.suites.builtin import CASE_NAMES, make_case
from evaluations.suites.capabilities import make_check, make_ping
from evaluations.suites.progress import opening, result_text
from routeproof_client.verdicts import OUTCOME_OF, SCORED
from routes.specs import CAPABILITIES
from tests.probing.support import PROTOCOLS, chat, sends, target

every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
both_modes = pytest.mark.parametrize("stream", [False, True])


def verdicts(route, stream=False):
    rng = Random(1)
    return {n: run_probe(route, make_case(n, rng), stream=stream).verdict for n in CASE_NAMES}


def leaves(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [leaf for item in items for leaf in leaves(item)]
    return [value]


@every_protocol
@both_modes
@pytest.mark.parametrize("parallel", [False, True])
def test_a_correct_agent_passes_every_case(simulator, protocol, stream, parallel):
    simulator.set("m", Behaviour(parallel=parallel))
    found = verdicts(target(simulator, protocol), stream)
    assert len(found) >= 30
    assert {name: v for name, v in found.items() if v.reason != "ok"} == {}


@every_protocol
@both_modes
def test_each_scripted_fault_gets_its_own_reason(simulator, protocol, stream):
    case = make_case("stop-on-a-condition", Random(2))
    found = {}
    for fault in FAULTS:
        simulator.set("m", Behaviour(fault=fault))
        route = target(simulator, protocol, timeout_ms=50 if fault == "timeout" else 30_000)
        found[fault] = run_probe(route, case, stream=stream).verdict.reason
    assert found == {fault: fault for fault in FAULTS}


@pytest.mark.parametrize("fault", [fault for fault in FAULTS if OUTCOME_OF[fault] in SCORED])
def test_a_faulty_agent_passes_no_case(simulator, fault):
    simulator.set("m", Behaviour(fault=fault))
    outcomes = [verdict.outcome for verdict in verdicts(target(simulator)).values()]
    assert set(outcomes) <= {"wrong", OUTCOME_OF[fault]}
    assert outcomes.count(OUTCOME_OF[fault]) >= len(CASE_NAMES) - 2


def test_a_simulated_pass_rate_is_of_whole_probes(simulator):
    simulator.set("m", Behaviour(pass_rate=0.75))
    passes = [verdict.reason == "ok" for verdict in verdicts(target(simulator)).values()]
    assert passes == [(n + 1) % 4 != 0 for n in range(len(CASE_NAMES))]
    assert simulator.probes("m") == len(CASE_NAMES) < simulator.requests("m")


@pytest.mark.parametrize("name", CASE_NAMES)
def test_a_case_is_fresh_and_gives_every_value_before_it_is_needed(name):
    rng = Random(3)
    cases = [make_case(name, rng) for _ in range(30)]
    assert len({repr(opening(case)) for case in cases}) >= 29
    for case in cases:
        known = " ".join(message.text for message in opening(case).messages)
        for call in case.owed:
            assert all(str(v) in known for v in leaves(call.arguments) if v is not False)
            known += result_text(call)
        assert all(fact in known for fact in (case.answer.contains if case.answer else []))


@every_protocol
@pytest.mark.parametrize("capability", CAPABILITIES)
def test_a_check_tells_a_capability_from_its_lack(simulator, protocol, capability):
    route, check = target(simulator, protocol), make_check(capability, Random(4))
    assert run_probe(route, check, stream=True).verdict.reason == "ok"
    simulator.set("m", Behaviour(lacks=(capability,)))
    assert run_probe(route, check, stream=True).verdict.reason == "unsupported"


@pytest.mark.parametrize(("stream", "reason"), [(True, "unsupported"), (False, "ok")])
def test_a_server_that_ignores_stream_works_only_in_plain_mode(stage, stream, reason):
    stage.play(sends(chat("Hello.")))
    result = run_probe(target(stage), make_check("streaming", Random(4)), stream=stream)
    assert (result.verdict.reason, result.streamed) == (reason, stream)


def test_no_case_needs_an_optional_capability(simulator):
    simulator.set("m", Behaviour(lacks=tuple(set(CAPABILITIES) - {"tools"})))
    assert {verdict.reason for verdict in verdicts(target(simulator)).values()} == {"ok"}


@pytest.mark.parametrize(("fault", "reason"), [("no_tool_call", "ok"), ("empty_reply",) * 2])
def test_a_ping_passes_on_any_reply_that_is_not_empty(simulator, fault, reason):
    simulator.set("m", Behaviour(fault=fault, lacks=("tools",)))
    assert run_probe(target(simulator), make_ping(Random(5)), stream=True).verdict.reason == reason
