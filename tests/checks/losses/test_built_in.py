"""A read-back must not expect the model's placeholders of a real server's built-in entities."""

import pytest

from gate.model.server.store import SYSTEM_ACTOR
from tests.support import records as r

ADMIN = "urn:li:dataHubRole:Admin"
OWNER_TYPE = "urn:li:ownershipType:__system__none"
STARTED = {"time": 1_790_000_000_000, "actor": SYSTEM_ACTOR}


def generic_patch(urn, aspect, path, value):
    payload = {"patch": [r.add(path, value)], "arrayPrimaryKeys": {}, "forceGenericPatch": True}
    return r.proposal(urn, aspect, payload, "PATCH")


def find_differences(analysis, changes):
    """Return the paths that differ if the server stores the model's value with these changes."""
    ((key, expected),) = analysis.expected.aspects.items()
    stored = analysis.catalog.value(*key) | changes
    return [difference.path for difference in expected.compare(stored).differences]


@pytest.mark.parametrize(
    ("record", "real"),
    [
        (generic_patch(ADMIN, "dataHubRoleInfo", "/editable", True), {"description": "May do anything."}),
        (
            generic_patch("urn:li:dataHubPolicy:7", "dataHubPolicyInfo", "/state", "INACTIVE"),
            {"description": "For everyone."},
        ),
        (
            generic_patch(
                "urn:li:dataHubIngestionSource:datahub-gc", "dataHubIngestionSourceInfo", "/name", "a"
            ),
            {"config": {"recipe": "{}", "executorId": "default", "debugMode": False, "extraArgs": {}}},
        ),
        (
            r.proposal(
                OWNER_TYPE,
                "ownershipTypeInfo",
                {"name": "Nobody", "created": r.STAMP, "lastModified": r.STAMP},
                "CREATE",
                headers={"If-None-Match": "*"},
            ),
            {"created": STARTED, "lastModified": STARTED},
        ),
    ],
    ids=["role", "policy", "source", "skipped-create"],
)
def test_what_only_start_up_knows_may_differ(analysed, record, real):
    assert find_differences(analysed(record), real) == []


def test_the_rest_of_a_patched_one_is_compared(analysed):
    analysis = analysed(generic_patch(ADMIN, "dataHubRoleInfo", "/editable", True))
    assert find_differences(analysis, {"name": "Other"}) == ["$.name"]


def test_a_description_that_a_patch_states_is_compared(analysed):
    analysis = analysed(generic_patch(ADMIN, "dataHubRoleInfo", "/description", "Ours"))
    assert find_differences(analysis, {"description": "May do anything."}) == ["$.description"]
