import pytest

from gate.checks.losses.analysis import analyse
from tests.support.records import document


@pytest.fixture(scope="session")
def analysed(schema):
    """Analyses the given records as one file. `preload` is the records of an earlier one."""

    def call(*records, preload=(), exact=False):
        return analyse(document(records), schema, preload=[document(preload)] if preload else [], exact=exact)

    return call
