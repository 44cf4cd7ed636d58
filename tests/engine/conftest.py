import pytest

from gate._engine import embedded
from gate._standin import StandIn
from tests.support import SCANS, proposal, write_json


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
