import json
from pathlib import Path

import pytest

from gate._analysis.analysis import analyse
from gate._files.document import Document, parse
from gate._results import LineageChange, Replaced
from gate._sdk.schema import load_schema
from gate._upgrade import Comparison
from gate._upgrade.meaning import meant_changes
from tests.contracts.builders import STAMP, field, owned, schema, tagged
from tests.support import fault, proposal, write_json

CASES = Path(__file__).with_name("cases")


def dataset(name, fabric="PROD"):
    return f"urn:li:dataset:(urn:li:dataPlatform:postgres,{name},{fabric})"


TREES, CRATES = dataset("orchard.trees"), dataset("orchard.crates")


def compare(previous, edits, subject):
    model, chain = load_schema(), [None]
    for records in filter(None, (previous, edits, subject)):
        chain.append(analyse(Document.of(records, "file.json"), model, after=chain[-1]))
        assert [each.message for each in chain[-1].findings if each.severity == "error"] == []
    first_edit = 2 if previous else 1
    return Comparison(model, None, chain[1:first_edit], chain[first_edit:-1], chain[-1])


def found(previous, edits, subject):
    return [(str(each.code), each.message) for each in compare(previous, edits, subject).findings()]


def named(urn, **keys):
    return proposal(urn, "datasetProperties", {"name": "n", **keys})


def removed(urn, flag=True):
    return proposal(urn, "status", {"removed": flag})


def lineage(*upstreams, urn=TREES, **keys):
    edges = [{"dataset": each, "type": "COPY", "auditStamp": STAMP} for each in upstreams]
    return proposal(urn, "upstreamLineage", {"upstreams": edges, **keys})


def patch(aspect, path, value=None, urn=TREES):
    operation = {"op": "add", "path": path, "value": value} if value else {"op": "remove", "path": path}
    return proposal(urn, aspect, [operation], "PATCH")


def case(name):
    return json.loads((CASES / f"{name}.json").read_bytes())


@pytest.mark.parametrize(
    ("code", "table", "words"),
    [
        fault("erased", "edit-erased", "crates", "urn:li:tag:audited"),
        fault("renamed", "entity-renamed", "pickers", "Seasonal staff"),
        fault("entity", "entity-left-behind", "frost", "datasetProperties"),
        fault("aspect", "aspect-left-behind", "yields", f"DownstreamOf {CRATES}"),
        fault("column", "column-stranded", "trees", "nursery's label"),
    ],
)
def test_check_names_each_kind_of_damage(gms_gate, code, table, words):
    flags = "--previous", CASES / "previous.json", "--edits", CASES / "edits.json"
    outcome = gms_gate("check", CASES / "next.json", *flags, "--strict", "--format", "json")
    findings = json.loads(outcome.out)["findings"]
    [finding] = [each for each in findings if each["code"] == code]
    assert (outcome.status, len(findings), finding["severity"]) == (1, 5, "error")
    assert (finding["urn"], words in finding["message"]) == (dataset(f"orchard.{table}"), True)


def test_the_same_upgrade_without_harm():
    assert found(case("previous"), case("edits"), case("next.clean")) == []


def test_no_file_harms_itself(shared):
    model, paths = load_schema(), sorted((shared / "corpus").glob("*.json"))
    assert paths
    for path in paths:
        document = parse(path.read_bytes(), path.name)
        first = analyse(document, model)
        assert Comparison(model, None, [first], [], analyse(document, model, after=first)).findings() == []


EDITED = [
    ("globalTags", tagged("a"), tagged("a", "people's"), "tags[tag="),
    ("globalTags", tagged("a", "b"), tagged("a"), "the removal of tags[tag="),
    ("ownership", owned("corpuser:a"), owned("corpuser:a", "corpuser:b"), "urn:li:corpuser:b"),
    (
        "datasetProperties",
        {"name": "n", "description": "x"},
        {"name": "n", "description": "y"},
        'description = "y"',
    ),
    (
        "domains",
        {"domains": ["urn:li:domain:a"]},
        {"domains": ["urn:li:domain:a", "urn:li:domain:b"]},
        "domain:b",
    ),
    (
        "upstreamLineage",
        lineage(CRATES)["aspect"]["json"],
        lineage(CRATES, dataset("s3/x"))["aspect"]["json"],
        "s3/x",
    ),
    (
        "institutionalMemory",
        {"elements": [{"url": "https://a.example/1", "description": "", "createStamp": STAMP}]},
        {"elements": [{"url": "https://a.example/2", "description": "", "createStamp": STAMP}]},
        "a.example/2",
    ),
]


@pytest.mark.parametrize(("aspect", "stated", "edited", "words"), EDITED)
def test_an_erased_edit_is_named_and_the_offered_patch_keeps_it(aspect, stated, edited, words):
    release, edit = [proposal(TREES, aspect, stated)], [proposal(TREES, aspect, edited)]
    [(code, message)] = found(release, edit, release)
    assert (code, words in message) == ("edit-erased", True)
    if aspect == "institutionalMemory":  # all that the release states is what people took out
        assert "leave the aspect out" in message
    else:
        cure = json.loads(message.partition("a PATCH would keep it: ")[2])
        assert found(release, edit, [proposal(TREES, aspect, cure, "PATCH")]) == []


def test_the_offered_patch_has_what_people_and_the_release_agree_on():
    release = [proposal(TREES, "globalTags", tagged("a"))]
    [(_, message)] = found(
        [named(TREES)], [proposal(TREES, "globalTags", tagged("a", "b"))], [*release, named(TREES)]
    )
    assert message.endswith('[{"op":"add","path":"/tags/urn:li:tag:a","value":{"tag":"urn:li:tag:a"}}]')


def test_a_soft_delete_by_people_is_an_edit():
    release = [named(TREES), removed(TREES, False)]
    [(code, message)] = found(release, [removed(TREES)], release)
    assert (code, "removed = true; leave the aspect out" in message) == ("edit-erased", True)


def test_an_edit_survives_a_new_order_new_stamps_and_additions():
    before, edited = owned("corpuser:a"), owned("corpuser:a", "corpuser:b")
    after = owned("corpuser:c", "corpuser:b", "corpuser:a") | {
        "lastModified": STAMP | {"time": 1790000000000}
    }
    after["owners"][1]["source"] = {"type": "MANUAL"}
    assert found(*([proposal(TREES, "ownership", value)] for value in (before, edited, after))) == []


def test_what_only_the_previous_release_wrote_is_no_edit():
    tags = tagged("old"), tagged("old", "people's"), tagged("new", "people's")
    assert found(*([proposal(TREES, "globalTags", value)] for value in tags)) == []


def job(flow, cluster="prod"):
    return f"urn:li:dataJob:(urn:li:dataFlow:(airflow,{flow},{cluster}),load)"


@pytest.mark.parametrize(
    ("old", "new", "how"),
    [
        (TREES, dataset("Orchard.TREES"), "letter case"),
        (TREES, dataset("orchard.trees", "DEV"), "the environment"),
        (TREES, dataset("main.orchard.trees", "DEV"), "the environment and a prefix"),
        (dataset("main.orchard.trees"), TREES, "a prefix"),
        (TREES, dataset("orchard.stg_trees"), "a prefix"),
        (TREES, dataset("orchard.trees_v2"), "a suffix"),
        (dataset("eu.orchard.trees"), dataset("us.orchard.trees"), "a prefix"),
        (dataset("OrderItems"), dataset("order_items"), "punctuation"),
        (dataset("a1" * 30), dataset("main." + "a1" * 30), "a prefix"),
        (TREES, dataset("9f2c1d7e-44b0.orchard.trees"), "a prefix"),
        (dataset("a-b"), dataset("a_b"), "punctuation"),
        (job("harvest"), job("main.harvest"), "a prefix"),
        (job("harvest"), job("harvest", "PROD"), "the environment"),
        ("urn:li:tag:PII", "urn:li:tag:pii", "letter case"),
        (TREES, CRATES, None),
        (TREES, dataset("forest.trees"), None),
        (TREES, TREES.replace("postgres", "kafka"), None),
        (dataset("day_1"), dataset("day_12"), None),
    ],
)
def test_what_seems_a_rename(old, new, how):
    [(code, message)] = found([removed(old, False)], [], [removed(new, False)])
    assert code == ("entity-renamed" if how else "entity-left-behind")
    assert how is None or f"renamed to {new}, by {how};" in message


def test_the_likest_new_entity_is_the_successor():
    old = [dataset("trees"), dataset("trees_old")]
    new = [dataset("main.trees_old"), dataset("main.trees")]
    findings = compare(list(map(named, old)), [], list(map(named, new))).findings()
    assert [(each.urn, each.record) for each in findings] == [(old[0], 1), (old[1], 0)]


def test_a_container_is_known_by_its_name_and_a_platform_instance_by_its_aspect():
    def placed(urn, instance):
        platform = "urn:li:dataPlatform:postgres"
        value = {"platform": platform, "instance": f"urn:li:dataPlatformInstance:({platform},{instance})"}
        return proposal(urn, "dataPlatformInstance", value)

    def release(instance):
        container, table = f"urn:li:container:{instance.encode().hex()}", dataset(f"{instance}.trees")
        properties = {"name": "orchard", "customProperties": {"database": "orchard", "instance": instance}}
        return [
            proposal(container, "containerProperties", properties),
            placed(container, instance),
            placed(table, instance),
        ]

    findings = found(release("eu"), [], release("us"))
    assert [(code, "by the platform instance;" in message) for code, message in findings] == [
        ("entity-renamed", True)
    ] * 2


def test_a_query_is_known_by_its_statement():
    def query(name, statement):
        value = {
            "statement": {"value": statement},
            "source": "SYSTEM",
            "created": STAMP,
            "lastModified": STAMP,
        }
        return proposal(f"urn:li:query:{name}", "queryProperties", value)

    findings = found(
        [query("a", "select 1"), query("b", "select 2")],
        [],
        [query("c", "select 1"), query("b2", "select 3")],
    )
    assert [code for code, _ in findings] == ["entity-renamed", "entity-left-behind"]


def test_a_rename_is_clean_once_the_old_entity_is_retired_and_its_edits_are_carried_over():
    new = dataset("main.orchard.trees")
    edit, carried = (
        proposal(urn, "editableDatasetProperties", {"description": "Ours"}) for urn in (TREES, new)
    )
    subject = [named(new), removed(TREES)]
    assert found([named(TREES)], [], subject) == found([named(TREES)], [edit], [*subject, carried]) == []
    [(code, message)] = found([named(TREES)], [edit], subject)
    assert (code, "is soft-deleted with people's" in message) == ("entity-renamed", True)


def test_what_may_stay():
    run, column = "urn:li:dataProcessInstance:r1", f"urn:li:schemaField:({CRATES},id)"
    point = proposal(dataset("theirs"), "datasetProfile", {"timestampMillis": 1790000000000, "rowCount": 1})
    previous = [
        named(TREES),
        removed(TREES, False),
        lineage(),
        removed(run, False),
        point,
        named(CRATES),
        removed(column, False),
    ]
    assert found(previous, [], [named(TREES), removed(CRATES)]) == []


def test_an_entity_that_comes_back_stays_hidden_without_a_status():
    [(code, message)] = found([removed(TREES)], [], [named(TREES)])
    assert (code, '{"removed":true}' in message) == ("aspect-left-behind", True)


def test_an_edge_outlives_a_release_that_only_patches():
    gone = dataset("s3/gone")
    kept = patch(
        "upstreamLineage", f"/upstreams/{CRATES}", {"dataset": CRATES, "type": "COPY", "auditStamp": STAMP}
    )
    comparison = compare([lineage(CRATES, gone)], [], [kept])
    [finding] = comparison.findings()
    assert finding.message.endswith(f"stay: DownstreamOf {gone}")
    assert comparison.summary().lineage == [
        LineageChange(CRATES, TREES, "kept"),
        LineageChange(gone, TREES, "stale"),
    ]
    removal = patch("upstreamLineage", f"/upstreams/{gone.replace('/', '~1')}")
    assert found([lineage(CRATES, gone)], [], [kept, removal]) == []


V2 = "[version=2.0].[type=struct].[type=string].variety"
COLUMN = f"urn:li:schemaField:({TREES},variety)"
COLUMN_EDGE = {
    "upstreamType": "FIELD_SET",
    "upstreams": [COLUMN],
    "downstreamType": "FIELD",
    "downstreams": [f"urn:li:schemaField:({CRATES},variety)"],
}
NAMERS = {
    "description": proposal(
        TREES,
        "editableSchemaMetadata",
        {"editableSchemaFieldInfo": [{"fieldPath": "variety", "description": "x"}]},
    ),
    "blank": proposal(
        TREES, "editableSchemaMetadata", {"editableSchemaFieldInfo": [{"fieldPath": "variety"}]}
    ),
    "tag": proposal(COLUMN, "globalTags", tagged("pii")),
    "edge": lineage(TREES, urn=CRATES, fineGrainedLineages=[COLUMN_EDGE]),
}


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


def test_without_edits_the_editable_aspects_that_are_replaced_whole_are_listed():
    release = [
        named(TREES),
        proposal(TREES, "globalTags", tagged("a")),
        proposal(CRATES, "globalTags", tagged("a")),
    ]
    release.append(patch("glossaryTerms", "/terms/urn:li:glossaryTerm:t", {"urn": "urn:li:glossaryTerm:t"}))
    assert compare(release, [], release).replaced() == [Replaced("dataset", "globalTags", 2)]
    assert compare(release, [named(TREES)], release).replaced() == []


def test_lineage_before_and_after():
    comparison = compare([lineage(CRATES), lineage(TREES, urn=dataset("z"))], [], [lineage(dataset("a"))])
    assert [(each.upstream, each.state) for each in comparison.summary().lineage] == [
        (dataset("a"), "added"),
        (CRATES, "removed"),
        (TREES, "stale"),
    ]


def column_edge(upstream, downstream):
    ends = [f"urn:li:schemaField:({CRATES},{upstream})"], [f"urn:li:schemaField:({TREES},{downstream})"]
    return COLUMN_EDGE | dict(zip(("upstreams", "downstreams"), ends, strict=True))


def notes(**said):
    return {"editableSchemaFieldInfo": [{"fieldPath": "variety", **said}]}


def stored(urn, aspect, *files):
    analysis = None
    for records in files:
        analysis = analyse(Document.of(records, "file.json"), load_schema(), after=analysis)
    return analysis.catalog.value(urn, aspect)


CHART = {"title": "t", "description": "", "lastModified": {"created": STAMP, "lastModified": STAMP}}
BY_HAND = [{"destinationUrn": dataset("by.hand")}]
COLUMN_EDGES = {"upstreams": [], "fineGrainedLineages": [column_edge("a", "a")]}


@pytest.mark.parametrize(
    ("urn", "aspect", "stated", "added"),
    [
        (
            "urn:li:chart:(looker,1)",
            "chartInfo",
            CHART | {"inputs": [{"string": TREES}, {"string": CRATES}]},
            {"inputEdges": BY_HAND},
        ),
        (
            job("harvest"),
            "dataJobInputOutput",
            {"inputDatasets": [CRATES], "outputDatasets": [], "fineGrainedLineages": [column_edge("a", "a")]},
            {"inputDatasetEdges": BY_HAND},
        ),
        (
            TREES,
            "upstreamLineage",
            COLUMN_EDGES,
            {"fineGrainedLineages": [column_edge("a", "a"), column_edge("b", "a")]},
        ),
        (
            TREES,
            "editableSchemaMetadata",
            notes(globalTags=tagged("a")),
            notes(globalTags=tagged("a"), description="Ours"),
        ),
    ],
)
def test_the_offered_patch_also_says_all_that_the_release_says(urn, aspect, stated, added):
    release, edit = [proposal(urn, aspect, stated)], [proposal(urn, aspect, stated | added)]
    [(_, message)] = found(release, edit, release)
    cure = [proposal(urn, aspect, json.loads(message.partition("a PATCH would keep it: ")[2]), "PATCH")]
    assert found(release, edit, cure) == []
    assert (
        meant_changes(load_schema().aspects[aspect], stored(urn, aspect, release), stored(urn, aspect, cure))
        == []
    )


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (
            [
                proposal(TREES, "globalTags", tagged("a")),
                patch("globalTags", "/tags/urn:li:tag:c", {"tag": "urn:li:tag:c"}),
            ],
            "a PATCH would keep it",
        ),
        ([patch("globalTags", "/tags/urn:li:tag:b")], "leave that place out of its patch"),
    ],
)
def test_every_erasure_has_a_cure(subject, words):
    [(_, message)] = found([removed(TREES, False)], [proposal(TREES, "globalTags", tagged("b"))], subject)
    assert words in message


@pytest.mark.parametrize(("old", "edited", "left"), [("", "p", ""), ("a", "p", ""), ("a", "ap", "a")])
def test_what_people_wrote_is_not_left_behind(old, edited, left):
    previous, edits = ([proposal(TREES, "globalTags", tagged(*names))] for names in (old, edited))
    findings = found(previous, edits, [removed(TREES, False)])
    assert [message.partition("its edges: ")[2] for _, message in findings] == [
        f"TaggedWith urn:li:tag:{name}" for name in left
    ]


def test_an_edge_outlives_patches_that_name_its_ends_otherwise():
    previous = [proposal(job("f"), "dataJobInputOutput", {"inputDatasets": [TREES], "outputDatasets": []})]
    output = patch("dataJobInputOutput", f"/outputDatasetEdges/{TREES}", {"destinationUrn": TREES}, job("f"))
    [(code, message)] = found(previous, [], [output])
    assert (code, message.endswith(f"stay: Consumes {TREES}")) == ("aspect-left-behind", True)


def test_a_creation_replaces_no_edge():
    creation = proposal(TREES, "globalTags", tagged("a"), "CREATE") | {"headers": {"If-None-Match": "*"}}
    [(_, message)] = found([proposal(TREES, "globalTags", tagged("a", "b"))], [], [creation])
    assert message.endswith("stay: TaggedWith urn:li:tag:b")


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (
            lambda urn: proposal(f"urn:li:schemaField:({urn},variety)", "globalTags", tagged("pii")),
            "of the column `variety`",
        ),
        (lambda urn: proposal(urn, "editableSchemaMetadata", notes(description="Ours")), "Ours"),
        (lambda urn: lineage(urn, urn=CRATES), f"people's DownstreamOf edge from {CRATES}"),
    ],
)
def test_all_that_people_put_on_a_renamed_entity_must_move_with_it(edit, words):
    new = dataset("main.orchard.trees")
    previous, subject = [proposal(TREES, "editableSchemaMetadata", notes())], [named(new), removed(TREES)]
    [(code, message)] = found(previous, [edit(TREES)], subject)
    assert (code, words in message) == ("entity-renamed", True)
    assert "entity-renamed" not in dict(found(previous, [edit(TREES)], [*subject, edit(new)]))


def test_numbered_names_keep_their_numbers():
    old = [dataset(f"day_{number}") for number in (2, 20)]
    new = [dataset(f"day_{number}_v2") for number in (2, 20)]
    findings = compare(list(map(named, old)), [], list(map(named, new))).findings()
    assert [(each.urn, each.record) for each in findings] == [(old[0], 0), (old[1], 1)]


def test_edits_alone_show_a_rename_and_a_dropped_column():
    edits = [NAMERS["description"], proposal(CRATES, "editableDatasetProperties", {"description": "Ours"})]
    subject = [proposal(TREES, "schemaMetadata", schema(field("kind"))), named(dataset("ORCHARD.CRATES"))]
    assert [code for code, _ in found([], edits, subject)] == ["entity-renamed", "column-stranded"]
    assert found([], edits, [proposal(TREES, "schemaMetadata", schema(field(V2)))]) == []


@pytest.mark.parametrize("command", [("check",), ("rehearse", "--file")])
def test_an_immutable_value_that_came_in_one_file_with_its_definition(gms_gate, tmp_path, command):
    urn = "urn:li:structuredProperty:orchard.grade"
    definition = {
        "qualifiedName": "orchard.grade",
        "valueType": "urn:li:dataType:datahub.string",
        "entityTypes": ["urn:li:entityType:datahub.dataset"],
        "immutable": True,
    }
    old, new = (
        proposal(
            TREES,
            "structuredProperties",
            {"properties": [{"propertyUrn": urn, "values": [{"string": grade}]}]},
        )
        for grade in "AB"
    )
    previous = write_json(tmp_path / "old.json", [proposal(urn, "propertyDefinition", definition), old])
    outcome = gms_gate(*command, write_json(tmp_path / "new.json", [new]), "--previous", previous)
    assert (outcome.status, "error[write-refused]" in outcome.text, "immutable" in outcome.text) == (
        1,
        True,
        True,
    )
