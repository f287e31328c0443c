import pytest

from tests.support.clockwork import clockwork


@pytest.fixture
def world(transactional_db, simulator):
    with clockwork(simulator) as running:
        yield running
