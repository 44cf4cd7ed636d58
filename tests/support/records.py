"""Builders of small invented records, as they stand in a metadata file."""

import json

from gate.model.client.document import parse

AVRO = "com.linkedin.pegasus2avro."
FLOW = "urn:li:dataFlow:(flink,harvest,PROD)"
JOB = f"urn:li:dataJob:({FLOW},sum)"
PROPERTY = "urn:li:structuredProperty:shelf"
STAMP = {"time": 7, "actor": "urn:li:corpuser:bot"}


def dataset(name, env="PROD"):
    return f"urn:li:dataset:(urn:li:dataPlatform:kafka,{name},{env})"


def column(urn, path):
    return f"urn:li:schemaField:({urn},{path})"


CRATES, YIELD, WEATHER = dataset("crates"), dataset("yield"), dataset("weather")


def proposal(urn, aspect, value, change="UPSERT", **envelope):
    """Build one record of a metadata file. Every other builder of proposals uses this one."""
    return {
        "entityType": urn.split(":")[2],
        "entityUrn": urn,
        "changeType": change,
        "aspectName": aspect,
        "aspect": {"json": value},
    } | envelope


def as_text(record, content_type="application/json"):
    """Return the same proposal in the `aspect.value` form."""
    return record | {"aspect": {"value": json.dumps(record["aspect"]["json"]), "contentType": content_type}}


def snapshot(*aspects, urn=CRATES):
    """Return a dataset snapshot. Each aspect is a pair of its class name below `AVRO` and its value."""
    inner = {"urn": urn, "aspects": [{AVRO + name: value} for name, value in aspects]}
    return {"proposedSnapshot": {f"{AVRO}metadata.snapshot.DatasetSnapshot": inner}}


def patch(aspect, *operations, urn=CRATES, keys=None):
    """Return a PATCH proposal: a plain one, or a generic one if `keys` gives its `arrayPrimaryKeys`."""
    payload = list(operations) if keys is None else {"arrayPrimaryKeys": keys, "patch": list(operations)}
    return proposal(urn, aspect, payload, "PATCH")


def add(path, value):
    return {"op": "add", "path": path, "value": value}


def remove(path):
    return {"op": "remove", "path": path}


def status(urn=CRATES, **envelope):
    return proposal(urn, "status", {"removed": False}, **envelope)


def tag_list(*names):
    return {"tags": [{"tag": f"urn:li:tag:{name}"} for name in names]}


def tags(*names, urn=CRATES, **envelope):
    return proposal(urn, "globalTags", tag_list(*names), **envelope)


def schema(*paths, urn=CRATES):
    """Return a `schemaMetadata` proposal with one numeric column for each path."""
    kind = {"type": {"com.linkedin.schema.NumberType": {}}}
    value = {"schemaName": "s", "platform": "urn:li:dataPlatform:kafka", "version": 0, "hash": ""}
    value["platformSchema"] = {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}}
    value["fields"] = [{"fieldPath": path, "type": kind, "nativeDataType": "int"} for path in paths]
    return proposal(urn, "schemaMetadata", value)


def column_edge(upstreams, downstreams):
    """Return one entry of `fineGrainedLineages`."""
    kinds = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD"}
    return kinds | {"upstreams": upstreams, "downstreams": downstreams}


def lineage(*upstreams, urn=YIELD, columns=None):
    value = {"upstreams": [{"dataset": upstream, "type": "COPY"} for upstream in upstreams]}
    return proposal(urn, "upstreamLineage", value | ({"fineGrainedLineages": columns} if columns else {}))


def job(inputs=(), outputs=(), urn=JOB, **more):
    value = {"inputDatasets": list(inputs), "outputDatasets": list(outputs)}
    return proposal(urn, "dataJobInputOutput", value | more)


def point(time=1, **fields):
    """Return a timeseries point: a `datasetProfile` of CRATES."""
    return proposal(CRATES, "datasetProfile", {"timestampMillis": time, **fields})


def definition(**fields):
    """Return the definition of the structured property PROPERTY, which by default takes one string."""
    value = {"qualifiedName": "shelf", "valueType": "urn:li:dataType:datahub.string"}
    value["entityTypes"] = ["urn:li:entityType:datahub.dataset"]
    return proposal(PROPERTY, "propertyDefinition", value | fields)


def assignment(*values):
    """Return the proposal that gives CRATES these values of PROPERTY."""
    return proposal(
        CRATES, "structuredProperties", {"properties": [{"propertyUrn": PROPERTY, "values": list(values)}]}
    )


def file_bytes(records):
    """Return a metadata file with one record on each line, the first on line 2."""
    return ("[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n").encode()


def document(records):
    """Return the records as a parsed metadata file."""
    return parse(file_bytes(records), "metadata.json")


def codes(analysis):
    """Return the codes of an analysis's findings, as strings."""
    return [str(finding.code) for finding in analysis.findings]
