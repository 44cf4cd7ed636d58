"""`diff --exit-code`."""

from tests.support.records import tags


def test_a_difference_fails_only_on_request(gms_gate, saved):
    old, same, new = saved([tags("a")], "old.json"), saved([tags("a")], "same.json"), saved([tags("b")])
    assert gms_gate("diff", old, new).status == 0
    assert gms_gate("diff", "--exit-code", old, new).status == 1
    assert gms_gate("diff", "--exit-code", "--json", old, new).status == 1
    assert gms_gate("diff", "--exit-code", old, same).status == 0
