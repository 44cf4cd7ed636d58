"""The steps that ingest the subject twice, read it back each time, and check the catalog that results."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from gate.findings import Code, Finding
from gate.model.schema.urns import entity_type
from gate.result import Check
from gate.run.context import VariantRun
from gate.run.readback.aspects import AspectReading
from gate.run.readback.catalog import StoredCatalog
from gate.run.readback.index import IndexReading
from gate.run.readback.reader import Reader, Settled
from gate.run.scorecard import mask_volatile_paths
from gate.run.steps import checking
from gate.run.steps.storing import ingest_file
from gate.step import Step
from gate.text import plural, value_sha256
from gate.values import AspectKey, find_differences

# Each stored aspect, series and edge set, by its URN and the name of its aspect or relationship.
Snapshot = dict[AspectKey, Any]


@dataclass(frozen=True, eq=False)
class Round:
    """The four steps of one ingestion of the file under test. A run has two rounds: `FIRST` and `REPLAY`."""

    replay_of: "Round | None" = None

    def ingest(self, run: VariantRun, step: Step) -> int | None:
        """Ingest the file under test, and return the number of records that the CLI reports as written."""
        return ingest_file(run, step, run[checking.check_files].subject, log_name=step.result.name)

    def verify_aspects(self, run: VariantRun, step: Step) -> AspectReading:
        """Wait until every versioned aspect is stored as expected, and report those that are not."""
        before_replay = run[self.replay_of.settle].aspects if self.replay_of else None
        reading = _get_reader(run).read_aspects(step, before_replay)
        step.report(reading.findings)
        step.summarise(plural(reading.verified_count, "aspect"))
        return reading

    def settle(self, run: VariantRun, step: Step) -> Settled:
        """Wait until GMS's consumers have nothing left to process, and verify the aspects again."""
        settled = _get_reader(run).settle(step)
        step.report(settled.findings)
        step.summarise("consumers drained" if settled.drained else "consumer lag not observed")
        return settled

    def verify_index(self, run: VariantRun, step: Step) -> IndexReading:
        """Wait until the edges and timeseries points are as expected, and report those that are not."""
        expected = run[checking.check_files].subject.expected
        before_replay = run[self.replay_of.verify_index] if self.replay_of else None
        reading = _get_reader(run).read_index(step, before_replay)
        step.report(reading.findings)
        edge_count = sum(
            len(edges.targets.intersection(reading.targets[key])) for key, edges in expected.edges.items()
        )
        point_count = sum(
            len(series.points) for key, series in expected.series.items() if key not in reading.wrong
        )
        points_text = f", {plural(point_count, 'point')}" if point_count else ""
        step.summarise(plural(edge_count, "edge") + points_text)
        return reading

    def build_snapshot(self, run: VariantRun) -> Snapshot:
        """Return the aspects, points and edges read back after this ingestion, in a form fit to compare.

        Values that the server stamps, such as its own times, and any order that it may change are left out.
        """
        expected = run[checking.check_files].subject.expected
        index = run[self.verify_index]
        snapshot: Snapshot = {}
        for key, stored in run[self.settle].aspects.stored.items():
            snapshot[key] = expected.aspects[key].stable(stored.value)
        for key, points in index.points.items():
            snapshot[key] = expected.series[key].stable(points)
        for key, targets in index.targets.items():
            snapshot[key] = sorted(set(targets) - expected.edges[key].optional)
        return snapshot


FIRST = Round()
REPLAY = Round(replay_of=FIRST)


def _get_reader(run: VariantRun) -> Reader:
    """Return the reader of the file under test."""
    return run.get_reader(run[checking.check_files].subject)


def compare_rounds(run: VariantRun, step: Step) -> str:
    """Report each stored value that the second ingestion of the file changed, and return a hash.

    The hash is of the aspects, points and edges stored at the end, without the fields that the profile lets
    differ between runs.
    """
    expected = run[checking.check_files].subject.expected
    after = REPLAY.build_snapshot(run)
    before = FIRST.build_snapshot(run)
    step.report(_find_replay_changes(before, after))
    digest = value_sha256(
        [[*key, mask_volatile_paths(expected, run.plan.volatile, key, after[key])] for key in sorted(after)]
    )
    step.summarise(f"snapshot {digest[:12]}")
    return digest


def _find_replay_changes(before: Snapshot, after: Snapshot) -> Iterator[Finding]:
    """Yield a finding for each value that differs between the snapshots before and after the replay."""
    message = "the second ingestion changed what is stored"
    for key in sorted(before.keys() | after.keys()):
        urn, name = key
        for difference in find_differences(before.get(key), after.get(key)):
            yield Code.REPLAY_CHANGED.finding(message, urn=urn, aspect=name, **difference.details)


def verify_untouched(run: VariantRun, step: Step) -> None:
    """Check that GMS still has the earlier files' aspects and edges that the file under test leaves alone.

    The earlier files are the preloads, the previous release and people's edits.
    """
    subject = run[checking.check_files].subject
    expected = subject.untouched
    reader = run.create_reader(expected, subject.deadlines)
    step.report(reader.read_aspects(step).findings)
    step.report(reader.read_index(step).findings)
    edge_count = sum(len(edges.targets) for edges in expected.edges.values())
    step.summarise(f"{plural(len(expected.aspects), 'aspect')} and {plural(edge_count, 'edge')}")


def verify_contracts(run: VariantRun, step: Step) -> list[Check]:
    """Check the data contracts against what GMS has stored, report violations, and return each result.

    What was ingested before the file under test counts too, but a contract can match only a dataset that the
    file under test writes to.
    """
    # Imported here, so that only a run with contracts pays for loading the YAML library.
    from gate.checks.contracts.catalog import ENTITY_TYPES, ContractCatalog
    from gate.checks.contracts.rules import check_contracts

    subject = run[checking.check_files].subject
    stored = _read_written_entities(run, ENTITY_TYPES, step)
    # A dataset that only an earlier file names is not part of this release, even if it meets its contract.
    subject_urns = {proposal.urn for proposal in subject.analysis.proposals}
    catalog = ContractCatalog(stored.aspects, stored.points, bindable=subject_urns)
    findings, checks = check_contracts(run.plan.contracts, catalog, datetime.now(timezone.utc))
    step.report(run.baseline.remove_accepted(findings, by_file=False))
    statuses = [check.status for check in checks]
    passed = statuses.count("passed")
    not_measured = statuses.count("not-measured")
    step.summarise(f"{passed:,} of {plural(len(checks), 'rule')} met, {not_measured:,} not measured")
    return list(checks)


def _read_written_entities(run: VariantRun, types: Container[str], step: Step) -> StoredCatalog:
    """Read from the server every entity of those types that any file of the run has written."""
    checked = run[checking.check_files]
    subject = checked.subject
    written = {*subject.analysis.catalog.urns(), *(urn for urn, _ in subject.expected.aspects)}
    urns = {urn for urn in written if entity_type(urn) in types}
    series = {
        (urn, name)
        for file in checked.files
        for urn, name in file.expected.series
        if entity_type(urn) in types
    }
    return run.create_reader(subject.expected, subject.deadlines).read_catalog(urns, series, step)
