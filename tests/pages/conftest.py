import pytest
from django.test import Client

from controlplane.models import User
from tests.pages.browser import chromium
from tests.support.clockwork import clockwork


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright's loop runs, Django refuses to query in this thread."""
    with chromium() as running:
        yield running


@pytest.fixture
def world(transactional_db, simulator):
    with clockwork(simulator) as running:
        yield running


@pytest.fixture
def signed_in(transactional_db):
    def client_of(role):
        client = Client()
        user, _ = User.objects.get_or_create(username=role, role=role)
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return client

    return client_of
