import pytest

from tests.remote import shared_server
from tests.server.calls import Raw, tiny
from tokpin_core.store import Store


@pytest.fixture(scope="session")
def server():
    return shared_server()


@pytest.fixture(scope="session")
def raw(server):
    return Raw(server)


@pytest.fixture
def store(tmp_path):
    """A store of its own, which holds "tiny"."""
    Store(tmp_path / "store").add(tiny("ab"), "tiny")
    return tmp_path / "store"
