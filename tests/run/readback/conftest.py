import pytest

from gate.compose.server import ComposeServer
from gate.host import waiting
from gate.run import embedded
from tests.run.readback.rig import Rig
from tests.support.faulty import Faulty, SimulatedTime
from tests.support.sample import VARIANT, streamt_profile

SHORT_DEADLINES = "[deadlines]\naspects = 2\nrelationships = 2"


@pytest.fixture
def rehearse(gms_gate, sample_file, tmp_path, shared_transit):
    """Rehearses the sample's file under the streamt profile."""

    def call(*flags, deadlines=SHORT_DEADLINES):
        profile = streamt_profile(tmp_path / "profile", deadlines)
        return gms_gate("rehearse", "--file", sample_file, "--profile", profile, "--variant", VARIANT, *flags)

    return call


@pytest.fixture
def clock(monkeypatch):
    """Simulated time, in which the stand-in is waited for as a real stack is."""
    for name in ("poll_seconds", "settle_seconds", "lag_is_exact"):
        monkeypatch.setattr(embedded.EmbeddedServer, name, getattr(ComposeServer, name))
    monkeypatch.setattr(waiting, "clock", SimulatedTime())
    return waiting.clock


@pytest.fixture
def rig(schema, clock):
    with Faulty(schema) as stand_in:
        clock.pace(stand_in)
        yield (rig := Rig(stand_in))
        rig.gms.close()
