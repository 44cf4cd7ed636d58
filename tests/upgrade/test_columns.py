import pytest

from tests.contracts.builders import field, schema
from tests.support import proposal
from tests.upgrade.releases import CRATES, NAMERS, TREES, V2, found


@pytest.mark.parametrize(
    ("namer", "path", "words"),
    [
        ("description", "Variety", "is now `Variety`"),
        ("description", V2, f"is now `{V2}`"),
        ("tag", "kind", "is dropped, and is still named by people's `globalTags`"),
        ("edge", "kind", f"a column edge in `upstreamLineage` of {CRATES}"),
        ("edge", V2, None),
        ("blank", "kind", None),
    ],
)
def test_a_column_that_something_still_names(namer, path, words):
    before, after = ([proposal(TREES, "schemaMetadata", schema(field(each)))] for each in ("variety", path))
    findings = found(before, [NAMERS[namer]], after)
    assert [(code, words in message) for code, message in findings] == [("column-stranded", True)] * bool(
        words
    )
