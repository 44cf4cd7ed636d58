"""The findings that only a push to the real server can have, through the real entry point."""

import tempfile

import pytest

from tests.support.lent_stand_in import lender_variables
from tests.support.records import proposal
from tests.support.serving import pushing
from tests.support.wire import PRESENT, A, wire_proposal

HANGS_UP = """
honest = server.send
def send(connection, request, response):
    if "ingestProposal" in request.query:
        raise OSError
    honest(connection, request, response)
server.send = send
"""
# The server stores a status that is no flag, for which the model would lose the write.
KEEPS_ANYTHING = """
from gate.model.server.store import Row
def consume(batch):
    with server.lock:
        for write in batch:
            server.gms.store.put(write.urn, write.aspect, Row(write.value, write, True, "run", 0, 0))
server.consume = consume
"""


@pytest.fixture
def serve_real(gms_gate, tmp_path, monkeypatch):
    def call(source, *arguments):
        for name, value in lender_variables(tmp_path, source).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
        monkeypatch.chdir(tmp_path)
        return gms_gate("serve", "--real", *arguments)

    return call


@pytest.mark.fault("write-unanswered")
def test_a_write_without_an_answer_fails_it(serve_real):
    _, *command = pushing(wire_proposal(A, "status", PRESENT))
    outcome = serve_real(HANGS_UP, "--", "/bin/sh", "-c", '"$@" || true', "sh", *command)
    outcome.assert_rejected("write-unanswered", 3)


@pytest.mark.fault("model-disagrees")
def test_a_wrong_model_is_a_warning_even_under_strict(serve_real):
    outcome = serve_real(KEEPS_ANYTHING, "--strict", *pushing(wire_proposal(A, "status", {"removed": "no"})))
    outcome.assert_passed()
    assert "warning[model-disagrees]" in outcome.text
    assert "to attach to a report" in outcome.out


def test_an_entry_that_check_wrote_accepts_a_loss_that_is_read_back(serve_real, saved, checked):
    value = {"name": "a\ud800b" + "c" * 700}  # longer than a finding shows
    checked(saved([proposal(A, "datasetProperties", value)]), "--baseline=accepted.json", "--update-baseline")
    outcome = serve_real(
        "", "--baseline=accepted.json", *pushing(wire_proposal(A, "datasetProperties", value))
    )
    outcome.assert_passed()
    assert "1 in the baseline" in outcome.out
