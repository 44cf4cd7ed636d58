import pytest

from gate._standin import StandIn
from tests.standin.wiring import Client


@pytest.fixture
def server(sdk):
    server = StandIn(sdk.schema_file)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def gms(server):
    client = Client(server)
    yield client
    client.connection.close()
