import pytest

from gate._analysis.analysis import analyse
from gate._sdk.schema import load_schema
from tests.analysis.records import document


@pytest.fixture(scope="session")
def schema(sdk):
    return load_schema(sdk)


@pytest.fixture(scope="session")
def analysed(schema):
    """Analyses the given records as one file. `preload` is the records of an earlier one."""

    def call(*records, preload=(), exact=False):
        return analyse(document(records), schema, preload=[document(preload)] if preload else [], exact=exact)

    return call
