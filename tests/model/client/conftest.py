import pytest

from gate.checks.losses.analysis import analyse
from gate.model.client.sending import send
from tests.support.records import document


@pytest.fixture(scope="session")
def sent(schema):
    """What the CLI makes of the given records, as one file."""
    return lambda *records, **options: send(document(records), schema, **options)


@pytest.fixture(scope="session")
def analysed(schema):
    return lambda *records: analyse(document(records), schema)
