import pytest

from gate._sdk.schema import load_schema
from gate._standin import StandIn
from tests.standin.wiring import Client


@pytest.fixture(scope="session")
def schema(sdk):
    return load_schema(sdk)


@pytest.fixture
def server(schema):
    with StandIn(schema) as server:
        yield server


@pytest.fixture
def gms(server):
    client = Client(server)
    yield client
    client.connection.close()
