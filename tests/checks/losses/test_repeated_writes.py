"""Two ways in which real connectors write one aspect twice."""

import pytest

from tests.support import records as r
from tests.support.records import CRATES, YIELD, codes, proposal, snapshot

CHART = "urn:li:chart:(looker,harvest)"
NUMBER = {"type": {"com.linkedin.schema.NumberType": {}}}


def inputs(source, path="kilos", source_path=None, **more):
    column = {"fieldPath": path, "nativeDataType": "int", "type": NUMBER} | more
    field = {"schemaFieldUrn": r.column(source, source_path or path), "schemaField": column}
    return proposal(CHART, "inputFields", {"fields": [field]})


def test_a_placeholder_input_may_get_its_real_source(analysed):
    assert analysed(inputs(CHART), inputs(CRATES)).findings == []


@pytest.mark.parametrize(
    "writes",
    [
        pytest.param([inputs(YIELD), inputs(CRATES)], id="another source"),
        pytest.param(
            [inputs(CHART, source_path="tons"), inputs(CRATES)], id="from another field of the chart"
        ),
        pytest.param([inputs(CRATES), inputs(CHART)], id="back to the placeholder"),
        pytest.param([inputs(CHART), inputs(CRATES, "tons")], id="another field"),
        pytest.param([inputs(CHART, description="Net"), inputs(CRATES)], id="without its description"),
    ],
)
def test_any_other_replaced_input_is_lost(analysed, writes):
    [finding] = analysed(*writes).findings
    assert finding.code == "overwritten"
    assert finding.severity == "error"


def test_a_snapshot_with_one_aspect_twice_is_told_so(analysed):
    analysis = analysed(snapshot(*(("common.GlobalTags", r.tag_list(name)) for name in ("fresh", "ripe"))))
    assert codes(analysis) == ["overwritten"]
    assert analysis.findings[0].message.startswith("record 0 has this aspect twice")
