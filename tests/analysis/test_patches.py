import random

import pytest

from tests.analysis import records as r
from tests.files.generated import mutated
from tests.analysis.records import CRATES, STAMP, YIELD, add, codes, patch, proposal, remove, tag_list, tags

UP, DOWN = r.column(CRATES, "kilos"), r.column(YIELD, "kilos")
BY_SOURCE = {"tags": ["attribution\u241fsource", "tag"]}
A, B = "urn:li:domain:a", "urn:li:domain:b"
BY_DOMAIN = {"domainAssociations": ["attribution\u241fsource", "domain"]}
ADD_PAIR = add(f"/fineGrainedLineages/NONE/{DOWN}/NONE/{UP}", {"confidenceScore": 1.0})


def add_tag(name, path="/tags/"):
    return add(f"{path}urn:li:tag:{name}", {"tag": f"urn:li:tag:{name}"})


def set_columns(*entries):
    return patch("upstreamLineage", add("/fineGrainedLineages", list(entries)), urn=YIELD)


def owner(kind):
    return {"owner": "urn:li:corpuser:a", "type": "CUSTOM", "typeUrn": f"urn:li:ownershipType:{kind}"}


@pytest.fixture
def patched(analysed):
    def call(*records, preload=()):
        analysis = analysed(*records, preload=preload)
        assert analysis.findings == []
        (aspect,) = analysis.expected.aspects.values()
        return aspect

    return call


def paths(aspect, stored):
    return [difference.path for difference in aspect.compare(stored).differences]


@pytest.mark.parametrize(("keys", "path"), [(None, "/tags/"), (BY_SOURCE, "/tags//")])
def test_added_elements_must_be_there_and_removed_ones_gone(patched, keys, path):
    change = patch("globalTags", add_tag("c", path), remove(f"{path}urn:li:tag:a"), keys=keys)
    for aspect in (patched(tags("a", "b"), change), patched(change, preload=[tags("a", "b")])):
        assert paths(aspect, tag_list("c", "b")) == []
        assert paths(aspect, tag_list("b")) == ["$.tags[1]"]
        assert paths(aspect, tag_list("c")) == ["$.tags[0]"]
        assert ["urn:li:tag:a" in path for path in paths(aspect, tag_list("a", "b", "c"))] == [True]


def test_only_the_last_operation_on_a_path_counts(patched):
    first = patch("datasetProperties", add("/name", "a"), remove("/customProperties/a~1b"), add("/uri", "x"))
    second = patch("datasetProperties", add("/name", "b"), add("/customProperties/a~1b", "1"), remove("/uri"))
    aspect, stored = patched(first, second), {"name": "b", "customProperties": {"a/b": "1"}, "tags": []}
    assert paths(aspect, stored) == []
    assert paths(aspect, stored | {"name": "a", "uri": "x"}) == ["$.name", "$.uri"]


def test_a_column_pair_may_be_in_any_entry(patched):
    aspect = patched(r.lineage(CRATES), patch("upstreamLineage", ADD_PAIR, urn=YIELD))
    regrouped = r.column_edge([r.column(CRATES, "other"), UP], [DOWN]) | {"transformOperation": "NONE"}
    stored = aspect.foreseen | {"fineGrainedLineages": [regrouped]}
    assert paths(aspect, stored) == []
    assert paths(aspect, stored | {"fineGrainedLineages": [r.column_edge([DOWN], [UP])]})


def test_stable_ignores_order_and_the_servers_stamps_and_nothing_else(patched):
    aspect = patched(
        patch("glossaryTerms", add("/terms/urn:li:glossaryTerm:a", {"urn": "urn:li:glossaryTerm:a"}))
    )
    one = aspect.stable({"terms": [{"urn": "a"}, {"urn": "b"}], "auditStamp": STAMP})
    assert one == aspect.stable({"terms": [{"urn": "b"}, {"urn": "a"}], "auditStamp": STAMP | {"time": 9}})
    assert one != aspect.stable({"terms": [{"urn": "a"}], "auditStamp": STAMP})


def test_a_patch_of_associations_changes_the_domains(analysed):
    operations = add(f"/domainAssociations//{B}", {"domain": B}), remove(f"/domainAssociations//{A}")
    expected = analysed(
        proposal("domains", {"domains": [A]}), patch("domains", *operations, keys=BY_DOMAIN)
    ).expected

    def stored(*domains):
        return {"domains": list(domains), "domainAssociations": [{"domain": domain} for domain in domains]}

    aspect = expected.aspects[CRATES, "domains"]
    assert [bool(paths(aspect, stored(*domains))) for domains in ([B], [A, B], [])] == [False, True, True]
    assert expected.edges[CRATES, "AssociatedWith"].targets == {B}


@pytest.mark.parametrize(
    ("records", "code", "words"),
    [
        ([patch("subTypes", add("/typeNames", ["a"]))], "write-refused", "no plain patch"),
        ([patch("status", {"op": "add", "path": "/removed"})], "write-refused", "no patch operation"),
        ([proposal("status", {"removed": True}, change="PATCH")], "write-refused", "list of operations"),
        ([patch("globalTags", add_tag("a"), keys={"tags": "tag"})], "write-refused", "arrayPrimaryKeys"),
        ([patch("dataJobInfo", add("/name", "a"), urn=r.JOB)], "write-refused", "requires `type`"),
        ([tags("a"), patch("globalTags", add("/tags/urn:li:tag:b", {}))], "write-refused", "requires `tag`"),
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
            "other than one downstream",
        ),
        (
            [
                proposal("ownership", {"owners": [owner("a"), owner("b")]}),
                patch("ownership", remove("/owners/x")),
            ],
            "overwritten",
            "equal keys",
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
        ([set_columns(r.column_edge([UP], [DOWN, UP]))], "unverifiable", "its own replay fails"),
        ([patch("globalTags", add("/tags", []), add_tag("a"))], "unverifiable", "no keys until"),
        ([patch("siblings", remove("/primary"))], "write-refused", "requires `primary`"),
        ([patch("siblings", add("/primary", None))], "write-refused", "requires `primary`"),
        (
            [tags("a"), patch("globalTags", remove("/tags"), keys=BY_SOURCE)],
            "write-refused",
            "requires `tags`",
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
        ([patch("status", {"op": "move", "from": "/a", "path": "/b"})], "unverifiable", "`add`"),
        ([patch("ownership", add("/owners/urn:li:corpuser:a", owner("a")))], "unverifiable", "too short"),
        (
            [patch("chartInfo", add(f"/inputs/{CRATES}", CRATES), urn="urn:li:chart:(a,b)")],
            "unverifiable",
            "inputEdges",
        ),
    ],
)
def test_a_faulty_patch_gets_one_error_that_says_why(analysed, records, code, words):
    analysis = analysed(*records)
    assert codes(analysis) == [code]
    assert (analysis.findings[0].record, words in analysis.findings[0].message) == (len(records) - 1, True)


def test_a_patch_may_set_a_whole_array_that_keeps_the_files_entries(patched):
    patched(tags("a"), patch("globalTags", add("/tags", tag_list("b", "a")["tags"])))
    patched(patch("globalTags", add("/tags", [])), preload=[tags("a")])
    entry = r.column_edge([UP], [DOWN])
    patched(r.lineage(CRATES, columns=[entry]), set_columns(entry))


def test_a_patch_may_rely_on_a_preloaded_base(patched):
    base = proposal("dataJobInfo", {"name": "a", "type": {"string": "FLINK"}}, r.JOB)
    assert patched(patch("dataJobInfo", add("/name", "b"), urn=r.JOB), preload=[base]).foreseen["name"] == "b"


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
