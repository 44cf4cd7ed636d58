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
    """Start one stand-in for the pytest session, and return the plugin that fails tests for lost writes.

    There is only one, because the SDK remembers the first URL that it is given.
    """
    from gate.cli.pytest_plugin.lost_writes import start_plugin

    return start_plugin(pytestconfig)


@pytest.fixture
def datahub_gms(_datahub_gms_plugin: "LostWritePlugin") -> Iterator["DataHubGms"]:
    """Give a test a freshly reset stand-in for DataHub, at `datahub_gms.url` and DATAHUB_GMS_URL.

    It holds only the project's preloads. The test fails if it sends a write that DataHub would not keep.
    """
    with _datahub_gms_plugin.provide_fixture() as gms:
        yield gms
