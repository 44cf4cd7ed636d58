import pytest

from gate._metadata.analysis import analyse
from gate._sdk.model import load_model
from tests.metadata.records import document


@pytest.fixture(scope="session")
def model(sdk):
    return load_model(sdk)


@pytest.fixture(scope="session")
def analysed(model):
    """Analyses the given records as one file. `preload` is the records of an earlier one."""

    def call(*records, preload=(), exact=False):
        return analyse(document(records), model, preload=[document(preload)] if preload else [], exact=exact)

    return call
