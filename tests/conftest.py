import os

import pytest

from controlplane.demo.simulator import Simulator
from tests.support.server import Site
from tests.support.services import Postgres, Redis


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A program that a newcomer lacks skips its tests, and says so. In CI it fails them."""
    report = yield
    missing = call.excinfo and call.excinfo.errisinstance(FileNotFoundError)
    if missing and "is not installed" in str(call.excinfo.value) and not os.environ.get("CI"):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], str(call.excinfo.value))
    return report


@pytest.fixture
def simulator():
    with Simulator() as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def redis():
    with Redis() as server:
        yield server


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "site") as installed:
        yield installed


@pytest.fixture
def celery_site(tmp_path, postgres, redis):
    """On PostgreSQL and Redis. The test starts the worker and beat."""
    with Site(tmp_path / "site", DATABASE_URL=postgres.new_database(), REDIS_URL=redis.url) as site:
        yield site
