import pytest

from gate.model.standin import StandIn
from tests.support.wire import Client


@pytest.fixture
def server(schema):
    with StandIn(schema) as server:
        yield server


@pytest.fixture
def gms(server):
    client = Client(server)
    yield client
    client.connection.close()
