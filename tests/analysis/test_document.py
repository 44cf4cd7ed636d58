import codecs
import json

import pytest

from gate._analysis import document
from gate._codes import GateError
from gate._files.document import cli_bytes, parse
from tests.analysis.records import file_bytes, status, tags

RECORDS = [status(), tags('größe "[{\\', "🍎")]
TEXT = json.dumps(RECORDS, indent=2, ensure_ascii=False)


def refusal(data):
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
        (json.dumps(RECORDS).encode(), [1, 1]),
    ],
)
def test_however_it_was_saved_it_reads_the_same(data, lines):
    read = parse(data, "name")
    assert read.records == RECORDS
    assert [read.line(0), read.line(1)] == lines


def test_a_single_object_is_one_record():
    read = parse(b"\n" + json.dumps(status()).encode(), "name")
    assert (read.records, read.line(0)) == ([status()], 2)


@pytest.mark.parametrize(
    ("data", "cause", "line"),
    [
        (TEXT.encode("utf-16"), "UTF-16", None),
        (TEXT.encode("utf-16-be"), "UTF-16", None),
        (TEXT.encode("cp1252", "replace"), "byte 0xf6", None),
        (b'{"a": 1}\n{"a": 2}\n', "JSON Lines", 2),
        (b"[]\n[]", "second value", 2),
        (b'[\n{"a": 1},\n]', "trailing comma (line 2, column 9)", 2),
        (b'[\n{"a": 1,\n}]', "trailing comma", 2),
        (b" \n", "empty", 1),
        (b"[\n// note\n]", "comment", 2),
        (b"[\n{'a': 1}]", "double quotes", 2),
        (b'[\n{"a": True}]', "found 'True", 2),
        (b'[\n{"a": "x\ny"}]', "control character", 2),
        (b"source:\n  type: file", "not JSON", 1),
        (b"42", "bare value", 1),
    ],
)
def test_what_the_cli_cannot_read_gets_its_cause_and_place(data, cause, line):
    finding = refusal(data)
    assert (str(finding.code), finding.line) == ("file-unreadable", line)
    assert cause in finding.message


def test_a_file_cut_anywhere_is_called_cut_off():
    data = json.dumps([*RECORDS, {"a": [None, -1.5e-30]}], indent=1).encode()
    for length in range(1, len(data)):
        assert "cut off" in refusal(data[:length]).message, data[:length]


def test_a_file_cut_inside_a_character_is_called_cut_off():
    data = TEXT.encode()
    assert "cut off" in refusal(data[: data.index("🍎".encode()) + 2]).message


def test_a_repeated_key_is_named_with_its_record():
    finding = refusal(file_bytes([status(), {"a": {"b": 1, "c": 2}}]).replace(b'"c"', b'"b"'))
    assert (str(finding.code), finding.record, finding.line) == ("duplicate-key", 1, 3)
    assert "`b`" in finding.message


def test_an_endless_number_is_no_crash():
    finding = refusal(b"[1,\n" + b"9" * 5000 + b"]")
    assert (str(finding.code), finding.record) == ("file-unreadable", 1)


def test_nesting_is_limited_to_a_hundred_levels_and_strings_do_not_count():
    assert parse(b"[" * 100 + b"]" * 100, "name")
    assert parse(json.dumps(["\\", '"' + "[" * 500, "{" * 500]).encode(), "name")
    for data in (b'["\\\\",\n' + b'{"a":' * 100, b"\n" + b"[" * 1_000_000):
        finding = refusal(data)
        assert (str(finding.code), finding.line) == ("file-too-large", 2)


def test_only_a_file_that_the_cli_streams_is_restaged(monkeypatch):
    single = codecs.BOM_UTF8 + b' {"a": 1}'
    assert cli_bytes(single) is single
    monkeypatch.setattr(document, "_CLI_STREAMS_FROM", 4)
    assert cli_bytes(single) == b'[ {"a": 1}]'
    assert cli_bytes(codecs.BOM_UTF8 + b"[{}]") == cli_bytes(b"[{}]") == b"[{}]"
