import random

import pytest

from gate.model.server.patch.templates import TEMPLATES
from tests.support import records as r
from tests.support.generated import mutated, urn_of
from tests.support.patches import ADD_PAIR, BY_SOURCE, DOWN, UP, A, B, add_tag, owner
from tests.support.records import CRATES, STAMP, YIELD, add, codes, patch, proposal, remove, tag_list, tags

BY_DOMAIN = {"domainAssociations": ["attribution\u241fsource", "domain"]}
ACTION = "urn:li:dataHubAction:a"
ATTRIBUTED = {"tag": "urn:li:tag:b", "context": "one", "attribution": STAMP | {"source": ACTION}}


def set_columns(*entries):
    return patch("upstreamLineage", add("/fineGrainedLineages", list(entries)), urn=YIELD)


@pytest.fixture
def assert_clean_patch(analysed):
    """Assert that the records have no finding, and return the one aspect that they should leave."""

    def call(*records, preload=()):
        analysis = analysed(*records, preload=preload)
        assert analysis.findings == []
        (aspect,) = analysis.expected.aspects.values()
        return aspect

    return call


def paths(aspect, stored):
    return [difference.path for difference in aspect.compare(stored).differences]


@pytest.mark.parametrize(("keys", "path"), [(None, "/tags/"), (BY_SOURCE, "/tags//")])
def test_added_elements_must_be_there_and_removed_ones_gone(assert_clean_patch, keys, path):
    change = patch("globalTags", add_tag("c", path), remove(f"{path}urn:li:tag:a"), keys=keys)
    for aspect in (
        assert_clean_patch(tags("a", "b"), change),
        assert_clean_patch(change, preload=[tags("a", "b")]),
    ):
        assert paths(aspect, tag_list("c", "b")) == []
        assert paths(aspect, tag_list("b")) == ["$.tags[1]"]
        assert paths(aspect, tag_list("b", "c", "never-stated")) == ["$.tags"]
        assert paths(aspect, tag_list("c")) == ["$.tags[0]"]
        assert ["urn:li:tag:a" in path for path in paths(aspect, tag_list("a", "b", "c"))] == [True]


def test_only_the_last_operation_on_a_path_counts(assert_clean_patch):
    first = patch("datasetProperties", add("/name", "a"), remove("/customProperties/a~1b"), add("/uri", "x"))
    second = patch("datasetProperties", add("/name", "b"), add("/customProperties/a~1b", "1"), remove("/uri"))
    aspect, stored = (
        assert_clean_patch(first, second),
        {"name": "b", "customProperties": {"a/b": "1"}, "tags": []},
    )
    assert paths(aspect, stored) == []
    assert paths(aspect, stored | {"name": "a", "uri": "x"}) == ["$.name", "$.uri"]


def test_a_column_pair_may_be_in_any_entry(assert_clean_patch):
    other = r.column(CRATES, "other")
    earlier = r.lineage(CRATES, columns=[r.column_edge([other], [DOWN])])
    aspect = assert_clean_patch(earlier, patch("upstreamLineage", ADD_PAIR, urn=YIELD))
    regrouped = r.column_edge([other, UP], [DOWN]) | {"transformOperation": "NONE"}
    stored = aspect.foreseen | {"fineGrainedLineages": [regrouped]}
    assert paths(aspect, stored) == []
    assert paths(aspect, stored | {"fineGrainedLineages": [r.column_edge([DOWN], [UP])]})


def test_stable_ignores_order_and_the_servers_stamps_and_nothing_else(assert_clean_patch):
    aspect = assert_clean_patch(
        patch("glossaryTerms", add("/terms/urn:li:glossaryTerm:a", {"urn": "urn:li:glossaryTerm:a"}))
    )
    made = {"time": 7, "actor": "urn:li:corpuser:__datahub_system"}
    one = aspect.stable({"terms": [{"urn": "a"}, {"urn": "b"}], "auditStamp": made})
    assert one == aspect.stable({"terms": [{"urn": "b"}, {"urn": "a"}], "auditStamp": made | {"time": 9}})
    assert one != aspect.stable({"terms": [{"urn": "a"}], "auditStamp": made})
    assert one != aspect.stable({"terms": [{"urn": "a"}, {"urn": "b"}], "auditStamp": STAMP})


def test_a_patch_of_associations_changes_the_domains(analysed):
    operations = add(f"/domainAssociations//{B}", {"domain": B}), remove(f"/domainAssociations//{A}")
    change = patch("domains", *operations, keys=BY_DOMAIN)
    expected = analysed(change, preload=[proposal(CRATES, "domains", {"domains": [A]})]).expected

    def stored(*domains):
        return {"domains": list(domains), "domainAssociations": [{"domain": domain} for domain in domains]}

    aspect = expected.aspects[CRATES, "domains"]
    assert [bool(paths(aspect, stored(*domains))) for domains in ([B], [A, B], [])] == [False, True, True]
    assert expected.edges[CRATES, "AssociatedWith"].targets == {B}


@pytest.mark.parametrize(
    ("records", "code", "words"),
    [
        ([patch("subTypes", add("/typeNames", ["a"]))], "write-refused", "no plain patch"),
        ([patch("status", {"op": "add", "path": "/removed"})], "write-refused", "needs a `value`"),
        (
            [proposal(CRATES, "status", {"removed": True}, change="PATCH")],
            "write-refused",
            "list of operations",
        ),
        (
            [patch("subTypes", add("/typeNames/a", "a"), keys={"typeNames": ""})],
            "write-refused",
            "generic only",
        ),
        (
            [
                patch(
                    "globalTags",
                    add("/tags/a/b", {"tag": "urn:li:tag:a"}) | {"why": 1},
                    keys={"tags": ["a", "b"]},
                )
            ],
            "urn-invalid",
            "generic only",
        ),
        ([patch("dataJobInfo", add("/name", "a"), urn=r.JOB)], "write-refused", "requires `type`"),
        ([patch("upstreamLineage", add(f"/upstreams/{YIELD}", {}))], "write-refused", "requires `type`"),
        (
            [patch("dataJobInputOutput", add("/inputDatasets/a", CRATES), urn=r.JOB)],
            "write-refused",
            "no keys",
        ),
        (
            [
                r.lineage(CRATES, columns=[r.column_edge([UP], [DOWN, UP])]),
                patch("upstreamLineage", ADD_PAIR, urn=YIELD),
            ],
            "write-refused",
            "several downstreams",
        ),
        (
            [
                proposal(CRATES, "ownership", {"owners": [owner("a"), owner("b")]}),
                patch("ownership", remove("/owners/x")),
            ],
            "overwritten",
            "entries that share a key",
        ),
        (
            [tags("a"), patch("globalTags", add("/tags", tag_list("b")["tags"]))],
            "overwritten",
            "urn:li:tag:a",
        ),
        (
            [
                patch("datasetProperties", add(path, value))
                for path, value in [("/customProperties/a", "1"), ("/customProperties", {"b": "2"})]
            ],
            "overwritten",
            "all the `customProperties` of record 0",
        ),
        ([r.lineage(CRATES, columns=[r.column_edge([UP], [DOWN])]), set_columns()], "overwritten", UP),
        ([set_columns(r.column_edge([DOWN], [DOWN, DOWN]))], "write-refused", "ingested again"),
        ([patch("globalTags", add("/tags", []), add_tag("a"))], "write-refused", "earlier `add` at `/tags`"),
        ([patch("siblings", remove("/primary"))], "write-refused", "requires `primary`"),
        ([patch("siblings", add("/primary", None))], "write-refused", "requires `primary`"),
        (
            [patch("globalTags", add_tag("a/b"))],
            "unknown-field",
            "`urn:li:tag:a/b` is one key, write each `/`",
        ),
        ([patch("globalTags", remove("/tags/urn:li:tag:a/b"))], "unverifiable", "`~1`"),
        ([patch("datasetProperties", add("/customProperties/a/b", "1"))], "wrong-type", "`~1`"),
        (
            [patch("upstreamLineage", add(f"/upstreams/{r.dataset('a/b')}", {"type": "COPY"}))],
            "urn-invalid",
            "`~1`",
        ),
        (
            [patch("dataJobInputOutput", add(f"/inputDatasetFields/{UP}", {}), urn=r.JOB)],
            "wrong-type",
            "needs its own key as its value",
        ),
        ([patch("globalTags", add_tag("a"), keys={"tags": []})], "unverifiable", "each replay adds it again"),
        (
            [
                patch("globalTags", add_tag("a")),
                patch(
                    "globalTags",
                    add(f"/tags/{ACTION}/urn:li:tag:b", ATTRIBUTED),
                    add("/tags//urn:li:tag:b", {"context": "two"}),
                    keys=BY_SOURCE,
                ),
                patch("globalTags", add_tag("c")),
            ],
            "overwritten",
            "entries that share a key",
        ),
        (
            [
                proposal(CRATES, "domains", {"domains": []}),
                patch("domains", add(f"/domainAssociations//{B}", {"domain": B}), keys=BY_DOMAIN),
            ],
            "value-lost",
            "second ingestion",
        ),
        ([patch("datasetProperties", add("/name", 1))], "wrong-type", "`name`"),
        ([patch("datasetProperties", add("/nmae", "a"))], "unknown-field", "did you mean `name`"),
        ([patch("globalTags", add("/tags/a", {"tag": "a"}))], "urn-invalid", "does not start"),
        (
            [patch("structuredProperties", add("/properties/a", {"propertyUrn": r.PROPERTY, "values": []}))],
            "property-undefined",
            r.PROPERTY,
        ),
        (
            [patch("dataJobInputOutput", add("/inputDatasets/0", CRATES), urn=r.JOB)],
            "unverifiable",
            "position",
        ),
        ([patch("status", {"op": "copy", "from": "/removed", "path": "/removed"})], "unverifiable", "`add`"),
        ([patch("ownership", add("/owners/urn:li:corpuser:a", owner("a")))], "wrong-type", "too few keys"),
        (
            [patch("chartInfo", add(f"/inputs/{CRATES}", CRATES), urn="urn:li:chart:(a,b)")],
            "wrong-type",
            "inputEdges",
        ),
    ],
)
def test_a_faulty_patch_gets_one_error_that_says_why(analysed, records, code, words):
    analysis = analysed(*records)
    assert codes(analysis) == [code]
    assert analysis.findings[0].record == len(records) - 1
    assert words in analysis.findings[0].message


def test_a_patch_may_set_a_whole_array_that_keeps_the_files_entries(assert_clean_patch):
    assert_clean_patch(tags("a"), patch("globalTags", add("/tags", tag_list("b", "a")["tags"])))
    assert_clean_patch(patch("globalTags", add("/tags", [])), preload=[tags("a")])
    entry = r.column_edge([UP], [DOWN])
    assert_clean_patch(r.lineage(CRATES, columns=[entry]), set_columns(entry))


def test_a_patch_may_rely_on_a_preloaded_base(assert_clean_patch):
    base = proposal(r.JOB, "dataJobInfo", {"name": "a", "type": {"string": "FLINK"}})
    assert (
        assert_clean_patch(patch("dataJobInfo", add("/name", "b"), urn=r.JOB), preload=[base]).foreseen[
            "name"
        ]
        == "b"
    )


def test_no_malformed_patch_or_stored_value_is_a_crash(analysed):
    seeded = random.Random(4)
    sound = [
        tags("a", "b"),
        patch("globalTags", add_tag("c"), remove("/tags/urn:li:tag:a")),
        patch("globalTags", add_tag("d", "/tags//"), add("/tags", tag_list("e")["tags"]), keys=BY_SOURCE),
        r.lineage(CRATES, columns=[r.column_edge([UP], [DOWN])]),
        patch(
            "upstreamLineage",
            ADD_PAIR,
            remove(ADD_PAIR["path"] + "x"),
            remove("/fineGrainedLineages/A"),
            urn=YIELD,
        ),
        patch("domains", add(f"/domainAssociations//{B}", {"domain": B}), keys=BY_DOMAIN),
    ]
    compared = 0
    for _ in range(400):
        records = [mutated(record, seeded) if seeded.random() < 0.3 else record for record in sound]
        for aspect in analysed(*records).expected.aspects.values():
            stored = mutated({"value": aspect.foreseen}, seeded).get("value")
            aspect.stable(stored)
            compared += bool(aspect.compare(stored).differences)
    assert compared > 300


def test_merging_what_was_stored_before_is_an_error(analysed):
    stored = proposal(CRATES, "ownership", {"owners": [owner("a"), owner("b")]})
    (finding,) = analysed(patch("ownership", remove("/owners/x")), preload=[stored]).findings
    assert str(finding.code) == "overwritten"
    assert finding.severity == "error"
    assert "ownershipType:a" in finding.expected


def test_what_a_later_operation_names_is_no_loss(assert_clean_patch):
    assert_clean_patch(
        tags("a", "b"), patch("globalTags", remove("/tags/urn:li:tag:a"), keys={"tags": ["tag", "context"]})
    )
    column = "/editableSchemaFieldInfo/a/globalTags/tags/"
    steps = add_tag("a", column), add_tag("b", column), remove(f"{column}urn:li:tag:a")
    assert_clean_patch(*(patch("editableSchemaMetadata", step) for step in steps))


def test_a_patch_that_rebuilds_one_part_of_an_element_does_not_hide_the_loss_of_another(analysed):
    column = "/editableSchemaFieldInfo/a/globalTags/tags/"
    emptied = proposal(CRATES, "editableSchemaMetadata", {"editableSchemaFieldInfo": []})
    first, last = (patch("editableSchemaMetadata", add_tag(name, column)) for name in "ab")
    (finding,) = analysed(first, emptied, last).findings
    assert str(finding.code) == "overwritten"
    assert finding.record == 1
    assert "urn:li:tag:a" in finding.expected


def test_an_unverifiable_patch_leaves_its_aspect_out_until_it_is_written_whole(analysed):
    append = patch("globalTags", add("/tags/-", {"tag": "urn:li:tag:a"}))
    assert analysed(tags("b"), append).expected.aspects == {}
    assert analysed(append, tags("a")).expected.aspects[CRATES, "globalTags"].foreseen == tag_list("a")


def test_every_template_takes_a_patch_of_nothing(analysed, schema):
    holders = {name: kind for kind, entity in schema.entities.items() for name in entity.aspects}
    analysis = analysed(*(r.as_text(patch(name, urn=urn_of(schema, holders[name]))) for name in TEMPLATES))
    refused = {finding.aspect for finding in analysis.findings if finding.severity == "error"}
    assert refused == {"dataFlowInfo", "dataJobInfo", "versionProperties"}
    assert len(analysis.expected.aspects) == len(TEMPLATES) - len(refused)
