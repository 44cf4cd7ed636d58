"""A next release that empties any aspect of a real connector's file fails, and the file itself passes.

What "emptied" means is worked out here from the SDK's own Avro schema, with nothing of the gate's.
"""

import json
import random

import pytest

from tests.support.sample import write_json

pytestmark = pytest.mark.xdist_group("sqlite")  # so that no other worker waits for `sqlite_output`

UPGRADE_CODES = {
    *("aspect-emptied", "values-dropped", "catalog-deleted", "catalog-left-behind", "edit-erased"),
    *("entity-renamed", "entity-left-behind", "aspect-left-behind", "column-stranded"),
}
BOOKKEEPING = {"AuditStamp", "ChangeAuditStamps", "PartitionSpec", "TimeWindowSize"}


class Avro:
    def __init__(self, file):
        self._named, self.aspects = {}, {}
        self._note(json.loads(file.read_bytes()))

    def _note(self, node):
        if isinstance(node, list):
            for child in node:
                self._note(child)
        elif isinstance(node, dict):
            if node.get("type") in ("record", "enum"):
                self._named[node["name"]] = node
            if "Aspect" in node:
                self.aspects[node["Aspect"]["name"]] = node
            self._note([node.get(key) for key in ("type", "fields", "items", "values")])

    def resolve(self, node):
        return self._named.get(node.rpartition(".")[2], node) if isinstance(node, str) else node

    def emptied(self, record, value, way):
        """`skeleton` keeps what is required, `blank` blanks its texts, and `named` keeps the name too."""
        result = {}
        for field in record["fields"]:
            name, declared = field["name"], self.resolve(field["type"])
            if value.get(name) is None:
                continue
            if self._is_bookkeeping(declared) or (way == "named" and name == "name"):
                result[name] = value[name]
            elif "default" not in field:
                result[name] = self._least(field, declared, value[name], way)
            elif field["default"] is not None and isinstance(value[name], bool | str):  # a flag or a symbol
                result[name] = value[name]
            elif isinstance(value[name], list) and way == "blank":
                result[name] = []
        return result

    def _least(self, field, declared, value, way):
        kind = declared["type"] if isinstance(declared, dict) else declared
        if kind == "record":
            return self.emptied(declared, value, way)
        if field["name"] == "typeNames":  # the CLI crashes on an empty list here, which is another error
            return [""]
        if kind in ("array", "map"):
            return type(value)()
        return "" if kind == "string" and way == "blank" and "Urn" not in field else value

    def _is_bookkeeping(self, declared):
        members = map(self.resolve, declared if isinstance(declared, list) else [declared])
        return any(isinstance(member, dict) and member.get("name") in BOOKKEEPING for member in members)


@pytest.fixture(scope="module")
def avro(sdk):
    return Avro(sdk.schema_file)


def leaves(value):
    if isinstance(value, list | dict):
        return sum(map(leaves, value.values() if isinstance(value, dict) else value))
    return value is not None and value is not False and value != ""


class Write:
    """One whole write of a file, in any of its three forms."""

    def __init__(self, urn, aspect, holder, key):
        self.urn, self.aspect, self._holder, self._key = urn, aspect, holder, key

    @property
    def value(self):
        held = self._holder[self._key]
        if self._key != "aspect":
            return held
        return held["json"] if "json" in held else json.loads(held["value"])

    def replace(self, value):
        if self._key != "aspect":
            self._holder[self._key] = value
        elif leaves(value):
            self._holder["aspect"] = {"json": value}
        else:  # the CLI cannot rebuild every empty value, but it forwards one that comes as text
            self._holder["aspect"] = {"value": json.dumps(value), "contentType": "application/json"}


def writes_by_aspect(records, avro):
    """Of the aspects that are only ever upserted, keys aside."""
    writes, otherwise = {}, set()
    for record in records:
        for snapshot in (record.get("proposedSnapshot") or {}).values():
            for aspect in snapshot["aspects"]:
                [tag] = aspect
                write = Write(snapshot["urn"], avro.resolve(tag)["Aspect"]["name"], aspect, tag)
                writes.setdefault((write.urn, write.aspect), []).append(write)
        if record.get("changeType") == "UPSERT":
            write = Write(record["entityUrn"], record["aspectName"], record, "aspect")
            writes.setdefault((write.urn, write.aspect), []).append(write)
        elif "changeType" in record:
            otherwise.add((record["entityUrn"], record["aspectName"]))
    return {
        key: records for key, records in writes.items() if key not in otherwise and not key[1].endswith("Key")
    }


def empty(writes, avro, way):
    """Returns whether there was anything to take away."""
    record = avro.aspects[writes[0].aspect]
    before = leaves(writes[-1].value)
    for write in writes:
        write.replace(avro.emptied(record, write.value, way))
    return leaves(writes[-1].value) < before


@pytest.fixture
def check(gms_gate, tmp_path):
    def call(records, previous):
        outcome = gms_gate(
            "check", "--json", write_json(tmp_path / "next.json", records), "--previous", previous
        )
        return outcome.status, json.loads(outcome.out)["findings"]

    return call


def emptied_aspects(findings):
    errors = [finding for finding in findings if finding["severity"] == "error"]
    return sorted(
        (finding["urn"], finding["aspect"]) for finding in errors if finding["code"] == "aspect-emptied"
    )


@pytest.mark.parametrize("way", ["skeleton", "blank", "named"])
def test_each_aspect_of_a_real_file_fails_alone_when_it_is_emptied(check, avro, sqlite_output, way):
    tried = set()
    for key in writes_by_aspect(json.loads(sqlite_output.read_bytes()), avro):
        records = json.loads(sqlite_output.read_bytes())
        if empty(writes_by_aspect(records, avro)[key], avro, way):
            status, findings = check(records, sqlite_output)
            assert status == 1
            assert emptied_aspects(findings) == [key]
            tried.add(key[1])
    assert tried >= {"schemaMetadata", "upstreamLineage", "containerProperties", "subTypes", "querySubjects"}


def test_a_real_file_passes_against_itself_in_any_order(check, sqlite_output):
    records = json.loads(sqlite_output.read_bytes())
    for release in (records, random.Random(1).sample(records, len(records))):
        status, findings = check(release, sqlite_output)
        assert status == 0
        assert UPGRADE_CODES.intersection(finding["code"] for finding in findings) == set()


def files_of(corpus):
    return sorted(corpus.glob("*.json"))


def test_no_corpus_file_has_an_upgrade_finding_against_itself(check, corpus):
    for file in files_of(corpus):
        _, findings = check(json.loads(file.read_bytes()), file)
        assert [finding for finding in findings if finding["code"] in UPGRADE_CODES] == [], file.name
    assert len(files_of(corpus)) > 25


def test_each_aspect_of_the_corpus_fails_when_it_is_emptied(check, gms_gate, avro, corpus):
    """Two releases of each file share its aspects out, so that each also has some that must not be blamed."""
    seeded, tried = random.Random(2), []
    for file in files_of(corpus):
        if gms_gate("check", file).status:  # what DataHub refuses was never stored
            continue
        keys = list(writes_by_aspect(json.loads(file.read_bytes()), avro))
        seeded.shuffle(keys)
        for share in (keys[::2], keys[1::2]):
            records = json.loads(file.read_bytes())
            writes = writes_by_aspect(records, avro)
            ways = [seeded.choice(["skeleton", "blank", "named"]) for _ in share]
            emptied = [key for key, way in zip(share, ways, strict=True) if empty(writes[key], avro, way)]
            status, findings = check(records, file)
            assert status == bool(emptied), file.name
            assert emptied_aspects(findings) == sorted(emptied), file.name
            tried += emptied
    assert len(tried) > 500
    assert len({aspect for _, aspect in tried}) > 25
