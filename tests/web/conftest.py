import pytest

from tests.remote import shared_server


@pytest.fixture(scope="module")
def server():
    return shared_server()
