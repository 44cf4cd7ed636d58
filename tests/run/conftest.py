import pytest

from gate.model.standin import StandIn
from gate.run import embedded
from tests.support.faulty import Faulty
from tests.support.records import proposal
from tests.support.sample import SCANS, write_json


@pytest.fixture
def small_file(tmp_path):
    return write_json(tmp_path / "small.json", [proposal(SCANS, "status", {"removed": False})])


@pytest.fixture
def no_python(monkeypatch, tmp_path):
    for name in ("PATH", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")


@pytest.fixture
def consumer_is(monkeypatch):
    """`consumer_is(consume)` lets `consume(stand_in, batch)` decide what each stand-in really consumes."""

    def arrange(consume):
        class Spoilt(StandIn):
            def consume(self, batch):
                return super().consume(consume(self, batch))

        monkeypatch.setattr(embedded, "StandIn", Spoilt)

    return arrange


@pytest.fixture
def faulty_server(monkeypatch, shared_transit):
    """`faulty_server(spoil)` hands each new stand-in to `spoil` before it starts."""

    def arrange(spoil):
        def make(*arguments):
            spoil(server := Faulty(*arguments))
            return server

        monkeypatch.setattr(embedded, "StandIn", make)

    return arrange
