import pytest

from controlplane.demo.simulator import Simulator
from tests.probing.support import Stage


@pytest.fixture
def simulator():
    with Simulator() as running:
        yield running


@pytest.fixture
def stage():
    with Stage() as running:
        yield running
