import pytest

from tests.operations.support import Webhook
from tests.support.clockwork import clockwork
from tests.support.server import Site


@pytest.fixture
def webhook():
    with Webhook() as hook:
        yield hook
        hook.shutdown()


@pytest.fixture
def world(transactional_db, simulator):
    with clockwork(simulator) as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def either_site(request, tmp_path):
    """A site that probes by itself, once on each database."""
    settings = {}
    if request.param == "postgresql":
        settings["DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with Site(tmp_path / "site", **settings) as site:
        yield site
