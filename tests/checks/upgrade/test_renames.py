import pytest

from tests.checks.upgrade.releases import (
    CRATES,
    TREES,
    compare,
    dataset,
    found,
    job,
    lineage,
    named,
    notes,
    removed,
)
from tests.support.contracts import STAMP, tagged
from tests.support.records import proposal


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
    assert [(finding.urn, finding.record) for finding in findings] == [(old[0], 1), (old[1], 0)]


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
    assert code == "entity-renamed"
    assert "is soft-deleted with people's" in message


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
    assert code == "entity-renamed"
    assert words in message
    assert "entity-renamed" not in dict(found(previous, [edit(TREES)], [*subject, edit(new)]))


def test_numbered_names_keep_their_numbers():
    old = [dataset(f"day_{number}") for number in (2, 20)]
    new = [dataset(f"day_{number}_v2") for number in (2, 20)]
    findings = compare(list(map(named, old)), [], list(map(named, new))).findings()
    assert [(finding.urn, finding.record) for finding in findings] == [(old[0], 0), (old[1], 1)]
