import pytest

from tests.checks.upgrade.releases import CRATES, NAMERS, TREES, V2, found
from tests.support.contracts import field, schema
from tests.support.records import proposal

STRANDED = ["column-stranded"]


@pytest.mark.parametrize(
    ("namer", "path", "words", "codes"),
    [
        ("description", "Variety", "is now `Variety`", STRANDED),
        ("description", V2, f"is now `{V2}`", STRANDED),
        ("tag", "kind", "is dropped, and is still named by people's `globalTags`", STRANDED),
        ("edge", "kind", f"a column edge in `upstreamLineage` of {CRATES}", STRANDED),
        ("edge", V2, "", []),
        ("blank", "kind", 'fields[fieldPath="variety"]', ["values-dropped"]),
    ],
)
def test_a_column_that_something_still_names(namer, path, words, codes):
    before, after = (
        [proposal(TREES, "schemaMetadata", schema(field(spelling)))] for spelling in ("variety", path)
    )
    findings = found(before, [NAMERS[namer]], after)
    assert [(code, words in message) for code, message in findings] == [(code, True) for code in codes]
