import pytest

from gate._analysis.analysis import analyse
from gate._files.sending import send
from gate._sdk.schema import load_schema
from tests.analysis.records import document


@pytest.fixture(scope="session")
def schema(sdk):
    return load_schema(sdk)


@pytest.fixture(scope="session")
def sent(schema):
    """What the CLI makes of the given records, as one file."""
    return lambda *records, **options: send(document(records), schema, **options)


@pytest.fixture(scope="session")
def analysed(schema):
    return lambda *records: analyse(document(records), schema)
