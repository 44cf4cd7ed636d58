"""The pytest plugin. Every test run loads this file, so it imports nothing until it is used."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from gate.cli.pytest_plugin.fixture import DataHubGms
    from gate.cli.pytest_plugin.lost_writes import LostWritePlugin


@pytest.fixture(scope="session")
def _datahub_gms_referee(pytestconfig: "pytest.Config") -> "LostWritePlugin":
    """One server for each process, on a free port: the SDK remembers the first URL that it is given."""
    from gate.cli.pytest_plugin.lost_writes import appoint

    return appoint(pytestconfig)


@pytest.fixture
def datahub_gms(_datahub_gms_referee: "LostWritePlugin") -> Iterator["DataHubGms"]:
    """An empty DataHub at `datahub_gms.url` and DATAHUB_GMS_URL. The test fails if it loses a write."""
    with _datahub_gms_referee.test() as gms:
        yield gms
