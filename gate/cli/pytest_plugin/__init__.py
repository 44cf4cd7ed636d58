"""The pytest plugin, which provides the `datahub_gms` fixture.

Start reading at `lost_writes`, which runs the stand-in and fails the tests; `fixture` is the object that a
test gets. They may import any package of the gate. Every pytest run loads this file, so it imports them only
when the fixture is used.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from gate.cli.pytest_plugin.fixture import DataHubGms
    from gate.cli.pytest_plugin.lost_writes import LostWritePlugin


@pytest.fixture(scope="session")
def _datahub_gms_plugin(pytestconfig: "pytest.Config") -> "LostWritePlugin":
    """Start one stand-in for the whole process, because the SDK remembers the first URL that it is given."""
    from gate.cli.pytest_plugin.lost_writes import start_plugin

    return start_plugin(pytestconfig)


@pytest.fixture
def datahub_gms(_datahub_gms_plugin: "LostWritePlugin") -> Iterator["DataHubGms"]:
    """An empty DataHub at `datahub_gms.url` and DATAHUB_GMS_URL. The test fails if it loses a write."""
    with _datahub_gms_plugin.provide_fixture() as gms:
        yield gms
