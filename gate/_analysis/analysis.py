"""Every offline check of one metadata file, and the state that the file must leave in DataHub."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from gate._analysis.expected import Expected
from gate._analysis.forecast import forecast
from gate._analysis.ledger import Ledger
from gate._analysis.lineage import Lineage
from gate._analysis.properties import presupposed
from gate._analysis.proposals import Proposal, Reader
from gate._analysis.rewrites import by_name
from gate._analysis.validators import validate
from gate._codes import Code, Finding
from gate._files.document import Document
from gate._schema.types import Schema
from gate._schema.urns import UrnRules


@dataclass
class Analysis:
    document: Document
    findings: list[Finding]  # in the order of their records
    records: int  # what the CLI will count as written
    proposals: list[Proposal] = field(repr=False)  # in file order, snapshots split
    rewrites: Counter[str]  # uses of the CLI's known rewrites
    undefined_targets: list[str]  # of lineage edges
    _ledger: Ledger = field(repr=False)
    _exact: bool

    @property
    def unverified(self) -> int:
        return sum(finding.code is Code.UNVERIFIABLE for finding in self.findings)

    @cached_property
    def expected(self) -> Expected:
        return forecast(self._ledger, self._exact)


def analyse(
    document: Document, schema: Schema, *, preload: Sequence[Document] = (), exact: bool = False
) -> Analysis:
    """With `exact`, no rewrite of any kind is allowed, by the CLI or by the server."""
    rules = UrnRules(schema)
    ledger = Ledger(rules)
    for earlier in preload:
        ledger.play(_read(earlier, rules, exact=False).proposals)
    reader = _read(document, rules, exact)
    findings = reader.findings
    for proposal in reader.proposals:
        findings += map(proposal.locate, validate(proposal, rules))
    findings += presupposed(reader.proposals, ledger)  # before the file's own definitions are played
    findings += ledger.play(reader.proposals)
    lineage = Lineage(ledger, rules)
    findings = _placed(findings + lineage.findings, document)
    if not reader.written and all(finding.code.waivable for finding in findings):
        findings.append(Code.NO_RECORDS.finding("the file has no record to write", file=document.name))
    rewrites, undefined = by_name(reader.rewrites), sorted(lineage.undefined_targets)
    return Analysis(document, findings, reader.written, reader.proposals, rewrites, undefined, ledger, exact)


def _read(document: Document, rules: UrnRules, exact: bool) -> Reader:
    reader = Reader(rules, exact)
    for number, record in enumerate(document.records):
        reader.read(number, record)
    return reader


def _placed(findings: list[Finding], document: Document) -> list[Finding]:
    """In file order, with their lines. Where two checks see one fault, the first error speaks."""
    distinct: dict[object, Finding] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity != "error"):
        fault = finding.message if finding.path is None or finding.code is Code.OVERWRITTEN else None
        distinct.setdefault((finding.record, finding.aspect, finding.code, finding.path, fault), finding)
    return [
        replace(finding, file=document.name, line=document.line(finding.record or 0))
        for finding in sorted(distinct.values(), key=lambda finding: finding.record or 0)
    ]
