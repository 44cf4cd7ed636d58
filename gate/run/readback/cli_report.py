"""Judges one `datahub ingest mcps` by its report. Its exit status and its last line can both lie."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from gate.findings import Code, Finding
from gate.host.process import Finished
from gate.text import compact, plural

_HEADINGS = "Cli report:", "Source (file) report:", "Sink (datahub-rest) report:"
_SUCCESS = re.compile(r"Pipeline finished successfully; produced (\d+) events? in .*")


def judge(done: Finished, records: int, version: str) -> tuple[int | None, list[Finding]]:
    """The count that the sink reports as written, and every way in which the run falls short."""
    if done.ending == "timed out":
        return None, [Code.INGEST_TIMEOUT.finding("the CLI did not finish in time", output=done.tail)]
    if done.status < 0 or done.status in (126, 127):  # killed, as for want of memory, or never started
        return None, [Code.MACHINE_ERROR.finding(f"the CLI {done.outcome}", output=done.tail)]
    cli, source, sink = (_last_block(done.stdout, heading) for heading in _HEADINGS)
    if cli is None or source is None or sink is None:
        code = Code.SERVER_DOWN if "Failed to connect to DataHub" in done.tail else Code.INGEST_FAILED
        return None, [code.finding(f"the CLI {done.outcome} without a complete report", output=done.tail)]

    sent = {"total_records_written": records, "pending_requests": 0, "mode": "ASYNC_BATCH"}
    findings = [
        *_complaints("source", source),
        *_complaints("sink", sink),
        *_departures(Code.CLI_VERSION, "cli", cli, {"cli_version": version, "models_version": "bundled"}),
        *_departures(
            Code.INGEST_FAILED, "source", source, {"events_produced": records, "num_files_completed": 1}
        ),
        *_departures(Code.INGEST_FAILED, "sink", sink, sent),
    ]
    if not findings:  # otherwise these would only repeat what the report has said
        findings += _other_signs(done, records)
    written = sink.get("total_records_written")
    is_count = type(written) is int and written >= 0
    return (written if is_count else None), findings


def _last_block(stdout: str, heading: str) -> dict[str, Any] | None:
    """A slow run prints interim reports under the same headings."""
    _, found, rest = f"\n{stdout}".rpartition(f"\n{heading}\n")
    try:
        block = ast.literal_eval(re.split(r"\n(?! )", rest, maxsplit=1)[0])
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return block if found and isinstance(block, dict) else None


def _departures(code: Code, name: str, block: dict[str, Any], wanted: dict[str, object]) -> Iterator[Finding]:
    for key, value in wanted.items():
        expected, observed = repr(value), repr(block.get(key))  # as text, since 15.0 == 15
        if observed != expected:
            yield code.finding(f"the {name} report's `{key}` is wrong", expected=expected, observed=observed)


def _complaints(name: str, block: dict[str, Any]) -> Iterator[Finding]:
    for kind in ("failures", "warnings"):
        entries = block.get(kind)
        if entries == []:
            continue
        if not isinstance(entries, list):
            yield Code.INGEST_FAILED.finding(f"the {name} report does not list its {kind}")
            continue
        # The sink repeats one reason for every record of a batch, beside an unrelated URN.
        reasons = dict.fromkeys(_reason(entry) for entry in entries if isinstance(entry, dict))
        unfit = name == "sink" and reasons and all(_is_servers_fault(entry) for entry in entries)
        code = Code.SERVER_DOWN if unfit else Code.INGEST_FAILED
        yield code.finding(f"the {name} report lists {kind}", output="\n".join(reasons) or repr(entries))


def _reason(entry: dict[str, Any]) -> str:
    info, context = entry.get("info"), entry.get("context")
    parts = [entry.get("error") or entry.get("message"), *(context if isinstance(context, list) else [])]
    if isinstance(info, dict) and str(info.get("message")) not in str(parts[0]):
        parts.append(info.get("message"))
    return "\n".join(str(part) for part in parts if part)


def _is_servers_fault(entry: object) -> bool:
    """GMS answers a bad proposal with 400 or 422. Anything else says nothing about the file."""
    info = entry.get("info") if isinstance(entry, dict) else None
    if not isinstance(info, dict):
        return isinstance(entry, str)  # "... sampled of N total elements"
    return not str(info.get("status") or info.get("message")).startswith(("400", "422"))


def _other_signs(done: Finished, records: int) -> Iterator[Finding]:
    last_line = done.stdout.rstrip().rpartition("\n")[2]
    if not done.ok:
        yield Code.INGEST_FAILED.finding(f"the CLI {done.outcome}", output=done.tail)
    elif not (success := _SUCCESS.fullmatch(last_line)) or int(success[1]) != records:
        message = f"the report does not end in success with {plural(records, 'event')}"
        yield Code.INGEST_FAILED.finding(message, observed=compact(last_line))
    if re.search(r"^Global Warnings:", done.stdout, re.MULTILINE):
        yield Code.INGEST_FAILED.finding("the report holds global warnings")
    if re.search(r"^Traceback \(most recent call last\)", f"{done.stdout}\n{done.stderr}", re.MULTILINE):
        yield Code.INGEST_FAILED.finding("the CLI printed a traceback", output=done.tail)
