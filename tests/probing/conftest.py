import pytest

from controlplane.demo.simulator import Simulator
from evaluations.suites.specs import SuiteSpec
from tests.probing.support import Stage, order_case


@pytest.fixture
def simulator():
    with Simulator(suites=[SuiteSpec(name="orders", cases=[order_case()])]) as running:
        yield running


@pytest.fixture
def stage():
    with Stage() as running:
        yield running
