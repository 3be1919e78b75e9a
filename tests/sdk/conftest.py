import pytest

from tests.remote import Blocking, shared_server
from tests.sdk.scripted import scripted
from tokpin import AsyncClient, Client


@pytest.fixture(scope="session")
def server():
    return shared_server()


@pytest.fixture(params=["sync", "async"])
def connect(request):
    """Makes clients of each kind in turn, and closes them."""
    clients = []

    def make(*args, **options):
        clients.append(Client(*args, **options) if request.param == "sync" else Blocking(AsyncClient(*args, **options)))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture
def fake():
    with scripted() as service:
        yield service
