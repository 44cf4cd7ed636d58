import codecs
import gzip
import io
import json
from pathlib import Path

import pytest

from gate.findings import GateError
from gate.model.client import document
from gate.model.client.document import Document, parse, read
from gate.model.client.recognition import parse_if_metadata
from tests.support.records import file_bytes, status, tags

RECORDS = [status(), tags('größe "[{\\', "🍎")]
TEXT = json.dumps(RECORDS, indent=2, ensure_ascii=False)


def refusal(data):
    """Return the one finding with which parsing these bytes fails."""
    with pytest.raises(GateError) as raised:
        parse(data, "name")
    (finding,) = raised.value.findings
    assert finding.file == "name"
    return finding


@pytest.mark.parametrize(
    ("data", "lines"),
    [
        (TEXT.encode(), [2, 13]),
        (TEXT.encode("utf-8-sig"), [2, 13]),
        (TEXT.replace("\n", "\r\n").encode(), [2, 13]),
        (b"\n\n" + json.dumps(RECORDS, indent="\t").encode() + b"\n\n", [4, 15]),
        (TEXT.replace("\n", "\r").encode(), [1, 1]),
        (gzip.compress(TEXT.encode("utf-8-sig")), [2, 13]),
        (TEXT.replace("urn:", "urn\\u003a").encode(), [2, 13]),
        (json.dumps(RECORDS).encode(), [1, 1]),
    ],
    ids=range(8),
)
def test_however_it_was_saved_it_reads_the_same(data, lines):
    parsed = parse(data, "name")
    assert parsed.records == RECORDS
    assert [parsed.line(1), parsed.line(0)] == lines[::-1]


def test_a_single_object_is_one_record():
    parsed = parse(b"\n" + json.dumps(status()).encode(), "name")
    assert parsed.records == [status()]
    assert parsed.line(0) == 2


@pytest.mark.parametrize(
    ("data", "cause", "line"),
    [
        (TEXT.encode("utf-16"), "not UTF-8: line 1", None),
        (TEXT.encode("utf-16-be"), "not UTF-8", None),
        (TEXT.encode("cp1252", "replace"), "byte 0xf6", None),
        (b'{"a": 1}\n{"a": 2}\n', "JSON Lines", 2),
        (b"[]\n[]", "second value", 2),
        (b'[\n{"a": 1},\n]', "trailing comma (line 2, column 9)", 2),
        (b'[\n{"a": 1,\n}]', "trailing comma", 2),
        (b" \n", "empty", 1),
        (b"[\n// note\n]", "comment", 2),
        (b"[\n{'a': 1}]", "expecting property name enclosed in double quotes", 2),
        (b'[\n{"a": True}]', "found 'True", 2),
        (b'[\n{"a": "x\ny"}]', "control character", 2),
        (b"source:\n  type: file", "YAML, not JSON; convert", 1),
        (b"# tags\r\n---\r\n- entityType: tag", "YAML", 1),
        (b'[\r\n{"a": 1},\r\n]', "trailing comma (line 2, column 9)", 2),
        (b"<html>", "not JSON", 1),
        (gzip.compress(TEXT.encode(), mtime=0)[:-20], "gzip file is cut off", None),
        (b"\x1f\x8b" + 20 * b"x", "gzip file is damaged", None),
        (b"42", "bare value", 1),
    ],
)
def test_what_the_cli_cannot_read_gets_its_cause_and_place(data, cause, line):
    finding = refusal(data)
    assert str(finding.code) == "file-unreadable"
    assert finding.line == line
    assert cause in finding.message


def test_a_file_cut_anywhere_is_called_cut_off():
    data = json.dumps([*RECORDS, {"a": [None, -1.5e-30]}], indent=1).encode()
    for length in range(1, len(data)):
        assert "cut off" in refusal(data[:length]).message, data[:length]


def test_a_file_cut_inside_a_character_is_refused():
    data = TEXT.encode()
    assert "not UTF-8: line" in refusal(data[: data.index("🍎".encode()) + 2]).message


def test_a_repeated_key_is_named_with_its_record():
    finding = refusal(file_bytes([status(), {"a": {"b": 1, "c": 2}}]).replace(b'"c"', b'"b"'))
    assert str(finding.code) == "duplicate-key"
    assert finding.record == 1
    assert finding.line == 3
    assert "`b`" in finding.message


def test_an_endless_number_is_no_crash():
    finding = refusal(b"[1,\n" + b"9" * 5000 + b"]")
    assert str(finding.code) == "file-unreadable"
    assert finding.record == 1


def test_nesting_is_limited_to_a_hundred_levels_and_strings_do_not_count():
    assert parse(b"[" * 100 + b"]" * 100, "name")
    assert parse(json.dumps(["\\", '"' + "[" * 500, "{" * 500]).encode(), "name")
    for data in (b'["\\\\",\n' + b'{"a":' * 100, b"\n" + b"[" * 1_000_000):
        finding = refusal(data)
        assert str(finding.code) == "file-too-large"
        assert finding.line == 2


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("crates.JSON", b"[]", "skip crates.JSON and exit 0; rename it"),
        ("out/crates_mcps", b"[]", "skip crates_mcps"),
        ("/dev/shm/crates.txt", b"[]", "skip crates.txt"),
        ("crates.json.gz", b"[]", "rename it"),
        ("crates.txt.gz", gzip.compress(b"[]", mtime=0), "end in `.json`"),
        ("crates.json", gzip.compress(b"[]", mtime=0), "unpack it"),
        ("a.json", codecs.BOM_UTF8 + b"[]" + 20 * b" ", "BOM"),
        ("a.json", b"{}" + 20 * b" ", "single object"),
    ],
)
def test_what_the_cli_would_skip_is_an_error_but_in_a_description(monkeypatch, name, data, cause):
    monkeypatch.setattr(document, "_CLI_STREAMS_FROM", 20)
    (finding,) = parse(data, name).skipped_by_cli()
    assert str(finding.code) == "file-skipped"
    assert finding.severity == "error"
    assert cause in finding.message
    described = parse(data, name).as_description()
    assert list(described.skipped_by_cli(unpack_first=False)) == []
    assert list(parse(described.data, "copy.json").skipped_by_cli(unpack_first=False)) == []
    assert described.records == parse(data, name).records


@pytest.mark.parametrize("name", ["a.json", "<stdin>", "/dev/fd/63"])
def test_what_the_cli_reads_or_is_never_given_is_not_called_skipped(name):
    assert list(parse(codecs.BOM_UTF8 + b"{}", name).skipped_by_cli(unpack_first=False)) == []


@pytest.mark.parametrize("name", ["a.json.gz", "<stdin>"])
def test_gzip_that_is_plain_to_see_is_a_fault_only_when_it_is_to_be_sent(name):
    packed = parse(gzip.compress(b"[]"), name)
    assert list(packed.skipped_by_cli()) == []
    (finding,) = packed.skipped_by_cli(unpack_first=False)
    assert finding.message.endswith("unpack it")


@pytest.mark.parametrize(
    ("value", "faults"), [(2**63, 1), (-(2**63), 1), (2**63 - 1, 0), (f"{2**64}, ", 0), (float(2**64), 0)]
)
def test_a_file_that_the_cli_streams_may_hold_no_huge_integer(monkeypatch, value, faults):
    parsed = parse(json.dumps([{"a": value}]).encode(), "a.json")
    assert list(parsed.skipped_by_cli()) == []
    monkeypatch.setattr(document, "_CLI_STREAMS_FROM", 1)
    assert len(list(parsed.skipped_by_cli())) == faults


def test_an_escaped_colon_cannot_hide_a_repeated_key():
    assert str(refusal(b'[{"a": 1, "a": "\\u003A"}]').code) == "duplicate-key"


def test_numbers_are_read_as_the_cli_reads_them():
    for text in ("[18446744073709551617, -0.0, 1E2, 0.1, 1e-400]", "[NaN, 1e400]"):
        assert repr(parse(text.encode(), "name").records) == repr(json.loads(text))


def test_a_gzip_file_is_held_to_the_limit_when_unpacked(monkeypatch):
    monkeypatch.setattr(document, "MAX_BYTES", 2**20)
    assert str(refusal(gzip.compress(b" " * 2**22)).code) == "file-too-large"


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    piped = read(Path("-"))
    assert piped.name == "<stdin>"
    assert piped.records == RECORDS


def test_records_in_memory_are_copied_and_must_be_json():
    in_memory = Document.of(iter(RECORDS))
    assert in_memory.records == RECORDS
    assert in_memory.line(1) == 2
    assert in_memory.records[0] is not RECORDS[0]
    with pytest.raises(GateError, match="not JSON: Object of type set"):
        Document.of([{"a": {1}}])


@pytest.mark.parametrize(
    "other",
    [
        b"{}",
        b"[1]",
        b"{not json",
        b'{"name": "a"}',
        b'{"data": {"entityUrn": "a"}}',
        b'[{"entityUrn": "a"}, 1]',
    ],
)
def test_other_json_is_no_metadata(other):
    assert parse_if_metadata(other, "name") is None


def test_metadata_is_known_even_when_it_is_broken():
    assert parse_if_metadata(gzip.compress(TEXT.encode()), "name").records == RECORDS
    assert parse_if_metadata(b'[1, {"proposedSnapshot": null}]', "name")
    ascii_text = json.dumps(RECORDS)  # which is also valid UTF-8 when it is saved as UTF-16 without a BOM
    for broken in (TEXT[:200].encode(), TEXT.encode("utf-16"), ascii_text.encode("utf-16-be")):
        with pytest.raises(GateError):
            parse_if_metadata(broken, "name")


def test_records_that_were_let_go_are_read_again(monkeypatch):
    monkeypatch.setattr(document, "_FORGET_RECORDS_FROM", 0)
    parsed = parse(TEXT.encode(), "name")
    first = parsed.records
    parsed.forget_records()
    assert parsed.count == 2
    assert parsed.records == RECORDS
    assert parsed.records is not first
