"""No verdict passes, and no bundle verifies, whose own record shows a service that was not sound."""

import pytest

from gate.compose.topology import GMS, MYSQL, ROLES, STORES, SYSTEM_UPDATE
from gate.evidence.verdict import compute_verdict
from tests.evidence.bundles import SECOND, official, written


def containers_of(summary):
    return summary["variants"][-1]["stack"]["containers"]


def ending(service, **state):
    def change(summary):
        [container] = [row for row in containers_of(summary) if row["Service"] == service]
        if state:
            container.update(state)
        else:
            containers_of(summary).remove(container)

    return change


UNSOUND = [
    *((name, {}) for name in ROLES),
    *((name, {"State": "exited", "ExitCode": 137}) for name in ROLES),
    *((name, {"State": "exited"}) for name in (*STORES, GMS)),
    *((name, {"State": state}) for name in ROLES for state in ("paused", "restarting", "dead", "created")),
    *((name, {"Health": "unhealthy"}) for name in (*STORES, GMS)),
    *((name, {"Health": "starting"}) for name in STORES),
    (SYSTEM_UPDATE, {"State": "running"}),
]


def test_every_service_must_have_ended_sound():
    for service, state in UNSOUND:
        assert compute_verdict(official(ending(service, **state))) == "failed", (service, state)


def test_gms_need_not_have_had_its_first_health_check():
    assert compute_verdict(official(ending(GMS, Health="starting"))) == "conformant"


@pytest.mark.fault("bundle-failed")
@pytest.mark.parametrize("version", [1, 2])
def test_verify_refuses_a_pass_that_records_a_dead_service(gms_gate, tmp_path, version):
    summary = official(ending(MYSQL, State="exited", ExitCode=137), version=version)
    outcome = gms_gate("verify", written(tmp_path, summary))
    outcome.assert_rejected("bundle-failed", 1)
    assert f"at the end of the variant {SECOND} {MYSQL} had exited with 137" in outcome.out
    assert "intact" not in outcome.out


@pytest.mark.fault("bundle-failed")
def test_an_earlier_releases_pass_that_read_nothing_back_is_not_called_damaged(gms_gate, tmp_path):
    summary = official(lambda summary: summary["variants"][-1].update(aspects=0, points=0))
    outcome = gms_gate("verify", written(tmp_path, summary))
    outcome.assert_rejected("bundle-failed", 1)
    assert f"nothing of the variant {SECOND} was read back" in outcome.out
