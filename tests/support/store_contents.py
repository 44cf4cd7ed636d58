"""Fills MySQL and OpenSearch with what has the shape and about the size of DataHub's own data.

The table has DataHub's columns and keys. The indices have its names, and mappings that follow the
`@Searchable` annotations of its schema. The analyzers are of the kinds that it uses, but not the same.
"""

import json
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from gate.model.schema.urns import entity_type

TABLE = "datahub.metadata_aspect_v2"
DATASETS, GRAPH, SYSTEM_METADATA = "datasetindex_v2", "graph_service_v1", "system_metadata_service_v1"
PLATFORMS, PROFILES = "dataplatformindex_v2", "dataset_datasetprofileaspect_v1"
USAGE_ALIAS = "datahub_usage_event"
BUILT_IN = ["urn:li:corpuser:datahub", *(f"urn:li:dataPlatform:platform{number}" for number in range(300))]

_CREATE_TABLE = f"""
CREATE DATABASE datahub;
CREATE TABLE {TABLE} (
    urn VARCHAR(500) NOT NULL, aspect VARCHAR(200) NOT NULL, version BIGINT NOT NULL,
    metadata LONGTEXT NOT NULL, systemmetadata LONGTEXT,
    createdon TIMESTAMP(6) NOT NULL, createdby VARCHAR(255) NOT NULL, createdfor VARCHAR(255),
    PRIMARY KEY (urn, aspect, version), INDEX (createdon), INDEX (version, urn, aspect)
) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;"""

_WORD_FILTERS = ["asciifolding", "both_ways", "trim", "lowercase", "urn_words", "snowball", "unique"]
_ANALYSIS = {
    "filter": {
        "parts": {"type": "word_delimiter", "preserve_original": True, "type_table": ["_ => ALPHANUM"]},
        "alike": {"type": "synonym_graph", "synonyms": ["crate, box", "yield, harvest"]},
        "both_ways": {"type": "multiplexer", "filters": ["lowercase,parts", "lowercase"]},
        "urn_words": {"type": "stop", "stopwords": ["urn", "li"]},
        **{
            f"runs_{size}": {"type": "shingle", "min_shingle_size": size, "max_shingle_size": size}
            for size in (2, 3, 4)
        },
    },
    "tokenizer": {"punctuation": {"type": "pattern", "pattern": "[(),./:]"}},
    "normalizer": {"folded": {"filter": ["lowercase", "asciifolding"]}},
    "analyzer": {
        "words": {"tokenizer": "punctuation", "filter": _WORD_FILTERS},
        "query": {"tokenizer": "punctuation", "filter": ["lowercase", "alike", "snowball"]},
        **{f"runs_{size}": {"tokenizer": "punctuation", "filter": [f"runs_{size}"]} for size in (2, 3, 4)},
    },
}
_KEYWORD = {"type": "keyword"}
_WORDS = {"type": "text", "analyzer": "words", "search_analyzer": "query"}
_PREFIXES = {"type": "search_as_you_type", "max_shingle_size": 4, "doc_values": False}
_RUNS = {f"wordGrams{size}": {"type": "text", "analyzer": f"runs_{size}"} for size in (2, 3, 4)}
_OPEN_OBJECT = {"type": "object", "dynamic": True}


def _text(**more):
    return _KEYWORD | {"normalizer": "folded", "fields": {"keyword": _KEYWORD, "delimited": _WORDS, **more}}


_FIELDS = {
    "TEXT": _text(),
    "TEXT_PARTIAL": _text(ngram=_PREFIXES),
    "WORD_GRAM": _text(ngram=_PREFIXES, **_RUNS),
    "URN": _WORDS | {"fields": {"keyword": _KEYWORD}},
    "BOOLEAN": {"type": "boolean"},
    "COUNT": {"type": "long"},
    "DATETIME": {"type": "date"},
    "OBJECT": _OPEN_OBJECT,
}


def start_up(stores, schema):
    """Creates the table and every index, and writes the built-in entities. Returns the number of indices."""
    stores.sql(_CREATE_TABLE)
    indices = _define_indices(schema)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: stores.call("PUT", f"/{name}", indices[name]), indices))
    write_entities(stores, BUILT_IN)
    return len(indices)


def write_entities(stores, urns):
    """Writes three aspects of each entity, with its search document, an edge and its system metadata."""
    rows = []
    documents = defaultdict(dict)
    for urn in urns:
        documents[f"{entity_type(urn).lower()}index_v2"][urn] = {"urn": urn, "removed": False}
        documents[GRAPH][urn] = {"source": {"urn": urn}, "destination": {"urn": BUILT_IN[0]}}
        for aspect in ("key", "info", "status"):
            value = json.dumps({"name": urn, "description": "é" * 100})
            rows.append(f"({literal(urn)}, '{aspect}', 0, {literal(value)}, '{{}}', NOW(6), 'a', NULL)")
            documents[SYSTEM_METADATA][f"{urn} {aspect}"] = {"urn": urn, "aspect": aspect}
    for start in range(0, len(rows), 5000):
        stores.sql(f"INSERT INTO {TABLE} VALUES {', '.join(rows[start : start + 5000])};")
    lines = []
    for index, sources in documents.items():
        for document_id, source in sources.items():
            lines += [json.dumps({"index": {"_index": index, "_id": document_id}}), json.dumps(source)]
    assert not stores.call("POST", "/_bulk?filter_path=errors", data="\n".join([*lines, ""]))["errors"]


def define_property(stores, name, field_type):
    """Extends the datasets' mapping, as GMS does for the definition of a structured property."""
    properties = {"structuredProperties": {"properties": {name: {"type": field_type}}}}
    stores.call("PUT", f"/{DATASETS}/_mapping", {"properties": properties})


def literal(text):
    return f"_utf8mb4 x'{text.encode().hex()}'"


def _define_indices(schema):
    end = {"properties": {"urn": _KEYWORD, "entityType": _KEYWORD}}
    unindexed = {"type": "object", "enabled": False}
    point = {"urn": _KEYWORD, "timestampMillis": {"type": "date"}, "event": unindexed}
    indices = {
        GRAPH: _define({"source": end, "destination": end, "relationshipType": _KEYWORD}),
        SYSTEM_METADATA: _define({"urn": _KEYWORD, "aspect": _KEYWORD, "runId": _KEYWORD}),
        f"{USAGE_ALIAS}-000001": _define({"type": _KEYWORD})
        | {"aliases": {USAGE_ALIAS: {"is_write_index": True}}},
    }
    for entity in schema.entities.values():
        fields = {}
        for aspect in (schema.aspects[name] for name in sorted(entity.aspects)):
            if aspect.timeseries:
                indices[f"{entity.name}_{aspect.name}aspect_v1".lower()] = _define(point)
            for path, rule in aspect.annotated("Searchable").items():
                if isinstance(rule, dict):
                    name = rule.get("fieldName") or next(part for part in reversed(path) if part != "*")
                    fields[name] = _FIELDS.get(rule.get("fieldType", "TEXT"), _KEYWORD)
        fields |= {"urn": _text(), "removed": _FIELDS["BOOLEAN"], "structuredProperties": _OPEN_OBJECT}
        indices[f"{entity.name.lower()}index_v2"] = _define(fields, max_ngram_diff=17, analysis=_ANALYSIS)
    return indices


def _define(fields, **settings):
    common = {"number_of_shards": 1, "number_of_replicas": 1, "refresh_interval": "1s"}
    return {"settings": {"index": common | settings}, "mappings": {"properties": fields}}
