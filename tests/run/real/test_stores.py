"""The reset's statements and requests, on MySQL and OpenSearch themselves."""

import os

import pytest

from gate.findings import GateError
from gate.run.real.reset.database import Database
from gate.run.real.reset.indices import SearchIndices
from tests.support import store_contents as contents
from tests.support.store_contents import BUILT_IN, DATASETS, GRAPH, PLATFORMS, PROFILES, TABLE, literal
from tests.support.stores import Stores
from tests.support.wire import A, dataset

pytestmark = pytest.mark.xdist_group("stores")

# A short life needs neither the optimising compiler nor a concurrent collector.
QUICK_JAVA = ["-Xms512m", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
AWKWARD = dataset("it's `$HOME`\n\\END_OF_SQL\t\N{GRAPES}")
AWKWARD_TEXT = "$(exit 1) `exit 1` \\n\nEND_OF_BODY\n\N{GRAPES}\u2028'\""


@pytest.fixture(scope="module")
def stores(schema):
    prefix = os.environ.get("GMS_GATE_STORES")
    if not prefix:
        pytest.skip("GMS_GATE_STORES does not name a conda environment with MySQL and OpenSearch")
    with Stores.running(prefix, QUICK_JAVA) as stores:
        contents.start_up(stores, schema)
        awkward = {"urn": AWKWARD_TEXT, "unmapped": {"empty": {}, "none": [], "number": 1.5}}
        stores.call("PUT", f"/{PLATFORMS}/_doc/urn%253Ali%253Aawkward", awkward)
        yield stores


@pytest.fixture(scope="module")
def database(stores):
    database = Database(stores.run_script)
    assert database.take_copy() == set(BUILT_IN)
    return database


@pytest.fixture(scope="module")
def indices(stores, schema):
    indices = SearchIndices(stores.run_script, stores.url)
    assert indices.take_copy() > len(schema.entities)
    return indices


def read_table(stores):
    return stores.sql(f"SELECT * FROM {TABLE} ORDER BY urn, aspect, version")


def read_indices(stores):
    """Every index's aliases, mapping, analyzers and documents, read without the code under test."""
    stores.call("POST", "/_refresh")
    hits = stores.call("GET", "/_search?size=10000")["hits"]["hits"]
    kept = "*.aliases,*.mappings,*.settings.index.analysis,*.settings.index.refresh_interval"
    return stores.call("GET", f"/_all?filter_path={kept}"), {
        (hit["_index"], hit["_id"]): hit["_source"] for hit in hits
    }


def unlike(index):
    return f"OpenSearch's index {index} is not as it was after start-up"


def test_new_changed_and_deleted_entities_are_undone_in_both_stores(stores, database, indices):
    table_before, indices_before = read_table(stores), read_indices(stores)
    edited, deleted = BUILT_IN[1:3]
    contents.write_entities(stores, [A, AWKWARD])
    stores.sql(f"UPDATE {TABLE} SET metadata = '{{}}' WHERE urn = {literal(edited)} AND aspect = 'info'")
    stores.sql(f"DELETE FROM {TABLE} WHERE urn = {literal(deleted)}")
    stores.call("PUT", f"/{PLATFORMS}/_doc/{edited}", {"urn": "edited"})
    stores.call("DELETE", f"/{PLATFORMS}/_doc/{deleted}")
    stores.call("POST", f"/{PROFILES}/_doc", {"urn": A, "timestampMillis": 1})

    assert database.find_differences() == ["MySQL's table metadata_aspect_v2 is not as it was after start-up"]
    changed = DATASETS, GRAPH, PLATFORMS, PROFILES, contents.SYSTEM_METADATA
    assert set(indices.find_differences()) == set(map(unlike, changed))
    assert database.restore() == {A, AWKWARD, edited, deleted}
    indices.restore()

    assert database.find_differences() == []
    assert indices.find_differences() == []
    assert read_table(stores) == table_before
    assert read_indices(stores) == indices_before


def test_a_change_to_system_metadata_alone_is_seen_and_undone(stores, database):
    stores.sql(f"UPDATE {TABLE} SET systemmetadata = NULL WHERE urn = {literal(BUILT_IN[0])}")
    assert len(database.find_differences()) == 1
    database.restore()
    assert database.find_differences() == []


def test_a_new_table_is_reported_though_it_is_not_undone(stores, database):
    stores.sql("CREATE TABLE datahub.more (n INT)")
    database.restore()
    differences = database.find_differences()
    stores.sql("DROP TABLE datahub.more")
    assert differences == ["MySQL has the new table more"]


def test_a_structured_property_can_be_defined_again_with_another_type(stores, indices):
    contents.define_property(stores, "grade", "keyword")
    with pytest.raises(AssertionError, match="cannot be changed from type"):
        contents.define_property(stores, "grade", "double")
    assert indices.find_differences() == [unlike(DATASETS)]
    indices.restore()
    assert indices.find_differences() == []
    contents.define_property(stores, "grade", "double")
    indices.restore()


def test_new_missing_closed_and_altered_indices_are_undone(stores, indices):
    before = read_indices(stores)
    stores.call("PUT", "/new%2Bindex/_doc/1", {"urn": A})
    stores.call("DELETE", f"/{PLATFORMS}")
    stores.call("POST", f"/{PROFILES}/_close")
    stores.call("PUT", f"/{GRAPH}/_settings", {"refresh_interval": "-1"})
    stores.call("PUT", "/tagindex_v2/_alias/labels")
    stores.call("POST", f"/{contents.USAGE_ALIAS}/_doc", {"type": "view", "newField": 1})

    changed = PLATFORMS, PROFILES, GRAPH, "tagindex_v2", f"{contents.USAGE_ALIAS}-000001"
    assert set(indices.find_differences()) == {
        "OpenSearch has the new index new+index",
        *map(unlike, changed),
    }
    indices.restore()
    assert indices.find_differences() == []
    assert read_indices(stores) == before


def test_more_documents_than_one_search_returns_are_undone(stores, database, indices):
    contents.write_entities(stores, [f"urn:li:role:{number}" for number in range(3400)])
    assert len(database.restore()) == 3400
    indices.restore()
    assert database.find_differences() + indices.find_differences() == []
    stores.call("POST", "/_refresh")
    assert stores.call("GET", f"/{contents.SYSTEM_METADATA}/_count")["count"] == 3 * len(BUILT_IN)


def test_the_indices_of_opensearch_itself_are_left_alone(stores, indices):
    stores.call("PUT", "/top_queries-1/_doc/1", {})
    assert indices.find_differences() == []
    indices.restore()
    assert stores.call("DELETE", "/top_queries-1")["acknowledged"]


@pytest.mark.parametrize(
    ("working", "broken"),
    [('{"match_all": {}}', '{"match_none": {}}'), ('{"index": {', '{"index": {"pipeline": "absent", ')],
    ids=["a document stays", "a document is not put back"],
)
def test_a_restore_that_opensearch_did_not_carry_out_is_seen(stores, indices, monkeypatch, working, broken):
    stores.call("PUT", f"/{GRAPH}/_doc/edge", {"source": {"urn": A}})
    with monkeypatch.context() as patch:
        patch.setattr(indices, "_run_script", lambda text: stores.run_script(text.replace(working, broken)))
        indices.restore()
    assert indices.find_differences() == [unlike(GRAPH)]
    indices.restore()
    assert indices.find_differences() == []


def test_a_refusal_of_either_store_is_an_error_that_quotes_no_password(stores):
    with pytest.raises(GateError, match="Access denied") as refusal:
        Database(lambda script: stores.run_script(f"MYSQL_ROOT_PASSWORD=mistaken\n{script}")).take_copy()
    assert "mistaken" not in str(refusal.value)
    with pytest.raises(GateError, match=r"OpenSearch answered GET /_cluster/state.* with 40[05]"):
        SearchIndices(stores.run_script, f"{stores.url}/no/such").take_copy()
