"""What `check` says of writes that meet in one batch, with each other or with the server's own."""

import pytest

from tests.support import records as r
from tests.support.records import CRATES, add, codes, patch, point, proposal, remove, status, tags

IF_ABSENT = {"If-None-Match": "*"}
MIXED_CASE = r.dataset("Crates")
INSTANCE = {
    "platform": "urn:li:dataPlatform:kafka",
    "instance": "urn:li:dataPlatformInstance:(urn:li:dataPlatform:kafka,north)",
}
NEXT_REQUEST = [status(r.dataset(f"other{number}")) for number in range(100)]


def codes_and_severities(analysis):
    return [(str(finding.code), finding.severity) for finding in analysis.findings]


def alias(urn):
    return proposal(MIXED_CASE, "aliases", {"lowercasedUrn": urn})


def instance(change):
    return proposal(CRATES, "dataPlatformInstance", INSTANCE, change=change)


@pytest.mark.parametrize(
    ("records", "preload", "findings"),
    [
        ([alias(r.YIELD)], [], [("value-lost", "error")]),
        ([proposal(CRATES, "aliases", {"lowercasedUrn": CRATES})], [], []),
        ([alias(r.YIELD)], [status(MIXED_CASE)], []),
        ([status(MIXED_CASE), *NEXT_REQUEST, alias(r.YIELD)], [], [("value-lost", "warning")]),
        ([instance("UPDATE"), status()], [], [("value-lost", "error")]),
        ([status(), instance("UPDATE")], [], [("value-lost", "error")]),
        ([status(), instance("UPSERT")], [], []),
        ([instance("UPDATE")], [], []),
        ([status()], [instance("UPDATE")], []),
        ([status(), instance("UPDATE")], [status()], []),
    ],
)
def test_a_new_entitys_default_displaces_some_writes(analysed, records, preload, findings):
    assert codes_and_severities(analysed(*records, preload=preload)) == findings


def test_a_points_entity_is_created_before_the_rest_of_its_request(analysed):
    assert codes_and_severities(analysed(tags("a", change="CREATE_ENTITY"), point())) == [
        ("write-refused", "warning")
    ]


def test_a_creation_that_gives_way_takes_an_earlier_write_along(analysed):
    records = tags("a", "b"), tags("c", change="CREATE", headers=IF_ABSENT)
    (finding,) = analysed(*records, preload=[tags("a")]).findings
    assert (finding.severity, finding.record) == ("error", 1)
    assert finding.message.endswith("1 other record (0)")
    assert analysed(*reversed(records), preload=[tags("a")]).findings == []


def test_a_patch_stores_the_creation_that_was_meant_to_give_way(analysed):
    added = patch("globalTags", add("/tags/urn:li:tag:c", {"tag": "urn:li:tag:c"}))
    analysis = analysed(tags("b", change="CREATE", headers=IF_ABSENT), added, preload=[tags("a")])
    assert codes_and_severities(analysis) == [("write-refused", "warning")]
    assert analysis.catalog.value(CRATES, "globalTags") == r.tag_list("b", "c")


def test_a_generic_patch_ignores_its_precondition(analysed):
    added = patch("globalTags", add("/tags/urn:li:tag:a", {"tag": "urn:li:tag:a"}), keys={"tags": ["tag"]})
    analysis = analysed(added | {"headers": {"If-Version-Match": "7"}})
    assert codes_and_severities(analysis) == [("value-lost", "warning")]
    assert analysis.expected.aspects[CRATES, "globalTags"].foreseen == r.tag_list("a")


@pytest.mark.parametrize(("forced", "findings"), [("true", [("value-lost", "warning")]), ("false", [])])
def test_forced_indexing_deletes_another_aspects_edges(analysed, forced, findings):
    metadata = {"properties": {"forceIndexing": forced}}
    domains = proposal(CRATES, "domains", {"domains": ["urn:li:domain:a"]}, systemMetadata=metadata)
    applications = proposal(CRATES, "applications", {"applications": ["urn:li:application:a"]})
    assert codes_and_severities(analysed(domains, preload=[applications])) == findings
    assert codes_and_severities(analysed(domains, applications)) == []


@pytest.mark.parametrize("key", ["0", "-", "12"])
@pytest.mark.parametrize(
    ("aspect", "urn", "operation"),
    [
        (
            "propertyDefinition",
            r.PROPERTY,
            lambda key: add(f"/allowedValues/{key}", {"value": {"string": key}}),
        ),
        ("datasetProperties", CRATES, lambda key: add(f"/tags/{key}", key)),
        ("datasetProperties", CRATES, lambda key: remove(f"/tags/{key}")),
        ("formInfo", "urn:li:form:a", lambda key: remove(f"/prompts/{key}")),
        (
            "editableSchemaMetadata",
            CRATES,
            lambda key: add(f"/editableSchemaFieldInfo/{key}/description", "a"),
        ),
        (
            "upstreamLineage",
            r.YIELD,
            lambda key: remove(f"/fineGrainedLineages/{key}/{r.column(r.YIELD, 'a')}"),
        ),
    ],
)
def test_a_key_that_looks_like_a_position_is_a_key(analysed, aspect, urn, operation, key):
    stored = r.definition(allowedValues=[{"value": {"string": "a"}}])
    analysis = analysed(patch(aspect, operation(key), urn=urn), preload=[stored])
    assert analysis.findings == []
    assert (urn, aspect) in analysis.expected.aspects


@pytest.mark.parametrize(
    ("aspect", "operation"),
    [
        ("globalTags", add("/tags/-", {"tag": "urn:li:tag:a"})),
        ("globalTags", remove("/tags/0")),
        ("datasetProperties", add("/tags/-", "a")),
        ("editableSchemaMetadata", add("/editableSchemaFieldInfo/-", {"fieldPath": "a"})),
    ],
)
def test_a_position_in_a_keyed_array_cannot_be_verified(analysed, aspect, operation):
    assert codes(analysed(patch(aspect, operation))) == ["unverifiable"]
