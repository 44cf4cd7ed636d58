"""An unknown aspect or entity type gets a suggestion only if it may well be a slip."""

import pytest

from gate.model.schema.hosted import HOSTED_ASPECTS, HOSTED_ENTITY_TYPES
from tests.support.records import CRATES, proposal

USER = "urn:li:corpuser:ada"


@pytest.mark.parametrize(
    ("urn", "aspect", "code"),
    [
        (USER, "corpUserUsageFeatures", "unknown-aspect"),
        (CRATES, "schemaProposals", "unknown-aspect"),
        ("urn:li:monitor:a", "monitorInfo", "unknown-entity-type"),
    ],
)
def test_a_name_of_the_hosted_edition_is_an_error_that_says_so(analysed, urn, aspect, code):
    [finding] = analysed(proposal(urn, aspect, {"a": 1})).findings
    assert finding.code == code
    assert finding.severity == "error"
    assert "belongs to DataHub Cloud" in finding.message
    assert "did you mean" not in finding.message
    assert "open-source DataHub" in finding.advice


def test_no_name_of_open_source_datahub_is_listed_as_hosted(schema):
    assert (HOSTED_ASPECTS | HOSTED_ENTITY_TYPES).isdisjoint(schema.names())


@pytest.mark.parametrize(("urn", "aspect"), [(USER, "corpUserBadges"), (CRATES, "datasetRetention")])
def test_a_custom_aspect_is_not_taken_for_one_with_the_same_prefix(analysed, urn, aspect):
    [finding] = analysed(proposal(urn, aspect, {"a": 1})).findings
    assert finding.message.startswith(f"`{aspect}` is no aspect. The server")


@pytest.mark.parametrize(
    ("aspect", "meant"),
    [
        ("globalTag", "globalTags"),
        ("datasetProperty", "datasetProperties"),
        ("SchemaMetaData", "schemaMetadata"),
        ("owners", "ownership"),
        ("upstreams", "upstreamLineage"),
    ],
)
def test_a_slip_or_a_short_form_gets_its_suggestion(analysed, aspect, meant):
    [finding] = analysed(proposal(CRATES, aspect, {"a": 1})).findings
    assert f"did you mean `{meant}`?" in finding.message
