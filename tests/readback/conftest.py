import pytest

from gate._engine import embedded
from tests.readback.faulty import Faulty
from tests.support import VARIANT, streamt_profile

SHORT_DEADLINES = "[deadlines]\naspects = 1.5\nrelationships = 1.5"


@pytest.fixture
def faulty_server(monkeypatch, shared_transit):
    """`faulty_server(spoil)` hands each new stand-in to `spoil` before it starts."""

    def arrange(spoil):
        def make(schema_file):
            spoil(server := Faulty(schema_file))
            return server

        monkeypatch.setattr(embedded, "StandIn", make)

    return arrange


@pytest.fixture
def rehearse(gms_gate, sample_file, tmp_path, shared_transit):
    """Rehearses the sample's file under the streamt profile."""

    def call(*flags, deadlines=SHORT_DEADLINES):
        profile = streamt_profile(tmp_path / "profile", deadlines)
        return gms_gate("rehearse", "--file", sample_file, "--profile", profile, "--variant", VARIANT, *flags)

    return call
