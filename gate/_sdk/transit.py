"""Has the pinned SDK itself confirm what the gate expects the CLI to send."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gate._analysis.analysis import Analysis
from gate._analysis.sources import located
from gate._codes import Code, Finding
from gate._host import process
from gate._schema.proposal import Proposal
from gate._sdk.environment import Sdk
from gate._text import compact, plural
from gate._values import differences

_SCRIPT = Path(__file__).with_name("rebuild_records.py")


def transit_findings(
    sdk: Sdk, file: Path, analysis: Analysis, *, env: Mapping[str, str], seconds: float
) -> list[Finding]:
    """An `sdk-rewrite` wherever the SDK refuses a record, or would send other than `analysis.proposals`."""
    foreseen = defaultdict(list)
    for proposal in analysis.proposals:
        foreseen[proposal.record].append(proposal)
    document = analysis.document
    with tempfile.TemporaryDirectory(dir=env.get("TMPDIR")) as folder:
        output = Path(folder, "sent.jsonl")
        done = process.run([sdk.python, "-I", _SCRIPT, file, output], env=env, seconds=seconds)
        if not done.ok:
            code = Code.OUT_OF_TIME if done.ending == "timed out" else Code.MACHINE_ERROR
            raise code.error(f"the pinned SDK {done.outcome} while reading the file", output=done.tail)
        with output.open(encoding="ascii") as lines:
            return [
                replace(finding, file=document.name, record=number, line=document.line(number))
                for number, line in zip(range(len(document.records)), lines, strict=True)
                for finding in _disagreements(foreseen[number], json.loads(line))
            ]


def _disagreements(foreseen: list[Proposal], sent: str | list[dict[str, Any]]) -> Iterator[Finding]:
    if isinstance(sent, str):
        yield Code.SDK_REWRITE.finding("the pinned SDK refuses the record", output=sent)
    elif len(sent) != len(foreseen):
        message = f"the pinned SDK makes {plural(len(sent), 'proposal')} of the record, not {len(foreseen)}"
        yield Code.SDK_REWRITE.finding(message)
    else:
        for proposal, actual in zip(foreseen, sent, strict=True):
            yield from (located(finding, proposal) for finding in _changes(proposal, actual))


def _changes(proposal: Proposal, sent: dict[str, Any]) -> Iterator[Finding]:
    value = sent.pop("aspect")
    envelope = {
        "entityUrn": proposal.urn,
        "entityType": proposal.entity_type,
        "aspectName": proposal.aspect,
        "changeType": proposal.change_type,
    }
    for what, ours, theirs in (("proposal", envelope, sent), ("value", proposal.value, value)):
        if compact(ours) != compact(theirs):
            for change in differences(ours, theirs):
                yield Code.SDK_REWRITE.finding(f"the pinned SDK would send another {what}", **vars(change))
