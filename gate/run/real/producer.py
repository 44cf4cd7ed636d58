"""Runs a profile's pushing producer against a real server, through one front, and keeps what each run did."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gate.checks.lint.baseline_use import BaselineUse
from gate.checks.losses.expected import Expected
from gate.checks.push.recording import encode_file, record_push
from gate.findings import Code, Finding, GateError
from gate.generation.command import CommandOutput, ProducerCommand
from gate.generation.generate import Production
from gate.generation.pushing import find_deleted_aspects, refuse_push_with_file
from gate.generation.sentinels import LeakWatch
from gate.host.redaction import Redactor, mask_in_json
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.standin.traffic import RUN_REPORT_TYPES
from gate.result import PushFacts
from gate.run.real import secrecy
from gate.run.real.front import Front
from gate.run.real.push import PushReview, RealPush
from gate.run.real.repetition import Repetition
from gate.run.scorecard import Scorecard
from gate.step import Step
from gate.volatile import Volatile


@dataclass
class PushRound:
    """What one run of the producer sent, and what was read back after it."""

    output: CommandOutput
    request_count: int
    writes: Sequence[Proposal]  # those that the gate can interpret, without reports on the run itself
    review: PushReview | None = None


class ProducerPush:
    """All runs of one variant's producer. They share the front, so that each is given the same URL."""

    def __init__(
        self,
        front: Front,
        push: RealPush,
        sentinels: Sequence[str],
        redactor: Redactor,
        baseline: BaselineUse,
    ) -> None:
        self.front = front
        self.rounds: list[PushRound] = []
        self.production: Production | None = None  # what is gated, once the first run has been read back
        self.recording = b""  # the first run's writes as a metadata file, including what may be secret
        self._push = push
        self._redactor = redactor
        self._baseline = baseline
        self._leak_watch = LeakWatch(front, sentinels)
        self._repeated_records = range(0)  # the numbers of the proposals of the second run
        self._reported: set[tuple[object, ...]] = set()

    @property
    def wrote_file(self) -> bool:
        """Return whether the producer has turned out only to read from the server, and to write a file."""
        return bool(self.rounds) and self.rounds[0].output.file is not None

    @property
    def latest_review(self) -> PushReview | None:
        """Return the last read-back, which covers all runs before it."""
        reviews = [past.review for past in self.rounds if past.review]
        return reviews[-1] if reviews else None

    def run(self, command: ProducerCommand, server_url: str, step: Step) -> PushRound:
        """Run the producer once more. Raise GateError if it fails, or sends a sentinel."""
        traffic = self._push.service.traffic
        earlier_requests = traffic.request_count
        earlier_writes = len(traffic.proposals)
        self.front.open(server_url)
        try:
            output = command.run(len(self.rounds) + 1, self.front.url)
        except GateError as error:
            self._collect(earlier_writes, error.findings)
            step.report(self._review(step)[1])  # A refused write may be why the producer failed.
            raise
        finally:  # An interrupted run has logs in its evidence too.
            self._hide_credentials()
        writes = self._collect(earlier_writes)
        own_writes = [write for write in writes if write.entity_type not in RUN_REPORT_TYPES]
        request_count = self._push.service.traffic.request_count - earlier_requests
        self.rounds.append(PushRound(output, request_count, own_writes))
        return self.rounds[-1]

    def read_back(self, step: Step) -> PushReview:
        """Read back all that is written so far, report what is new, and keep what the last run emitted."""
        step.report(self.review_last_run(step))
        latest = self.rounds[-1]
        assert latest.review
        if latest.output.file is not None or self.wrote_file:
            self._keep_file(latest.output)
        elif self.production is None:
            self._keep_recording(latest, step)
        return latest.review

    def review_last_run(self, step: Step) -> list[Finding]:
        """Read back all that is written so far, and return the findings that no earlier read-back had."""
        latest = self.rounds[-1]
        latest.review, new_findings = self._review(step)
        if latest.review.reading is None and latest.review.findings:
            raise GateError(latest.review.findings)  # The read-back was cut short, which nothing may waive.
        return new_findings

    def compare_runs(self, schema: Schema, volatile: Volatile, step: Step) -> str:
        """Report each stored value that the second run changed, and return a hash of the end state."""
        first, second = self.rounds
        before, after = (past.review.reading for past in self.rounds if past.review and past.review.reading)
        repetition = Repetition(before, after, schema, volatile)
        step.report(repetition.find_changes(first.writes, second.writes))
        return repetition.compute_digest()

    def describe(self) -> PushFacts:
        """Return the counts for the evidence."""
        review = self.latest_review or PushReview()
        return PushFacts(
            requests=[past.request_count for past in self.rounds],
            writes=[len(past.writes) for past in self.rounds],
            unverified_writes=review.unverified_writes,
            unverified_aspects=review.unverified_aspects,
            wrote_file=self.wrote_file,
        )

    def build_scorecard(self, volatile: Volatile) -> Scorecard:
        """Return the last read-back of what the producer itself wrote, without what could not be verified."""
        reading = self.latest_review.reading if self.latest_review else None
        if reading is None:
            return Scorecard(Expected(), None, None, volatile)
        written = {(write.urn, write.aspect) for past in self.rounds for write in past.writes}
        own = {key for key in written - reading.unverified if not secrecy.is_secret(*key)}
        own_urns = {urn for urn, _ in own}
        expected = Expected(
            aspects={key: aspect for key, aspect in reading.expected.aspects.items() if key in own},
            series={key: series for key, series in reading.expected.series.items() if key in own},
            edges={key: edges for key, edges in reading.expected.edges.items() if edges.source in own_urns},
        )
        stored = {key: aspect for key, aspect in reading.aspects.stored.items() if key in own}
        aspects = replace(reading.aspects, stored=stored, wrong=expected.aspects.keys() - reading.verified)
        return Scorecard(expected, aspects, reading.index, volatile)

    def mask_credentials(self, data: bytes) -> bytes:
        """Return JSON without the credentials that requests have carried, in case a write repeats one."""
        return mask_in_json(data, self.front.credentials)

    def _collect(self, earlier_writes: int, other_findings: Sequence[Finding] = ()) -> list[Proposal]:
        """Close the front, and return the run's writes. Raise GateError if a request held a sentinel."""
        self.front.close("the producer's run has ended")
        self._hide_credentials()
        self._push.add(self.front.take_exchanges())
        traffic = self._push.service.traffic
        writes = traffic.proposals[earlier_writes:]
        self._leak_watch.refuse_leaks(writes, other_findings)
        if self.rounds:  # A second run is meant to replace the first. Comparing the two judges the outcome.
            traffic.intended_overwrites.update(writes)
            self._repeated_records = range(earlier_writes, len(traffic.proposals))
        return writes

    def _hide_credentials(self) -> None:
        """Keep the credentials that requests have carried out of the run's findings and logs."""
        for credential in self.front.credentials:
            self._redactor.hide(credential)

    def _review(self, step: Step) -> tuple[PushReview, list[Finding]]:
        """Read the push back, and return the review with those findings that no earlier one had."""
        review = self._push.review(step)
        new = [
            finding
            for finding in review.findings
            if _identify(finding) not in self._reported and not self._is_intended_overwrite(finding)
        ]
        self._reported.update(map(_identify, new))
        new = self._baseline.remove_accepted(new)
        if review.disagreements:
            name = f"variants/{step.result.variant}/disagreements.json"
            step.attachments[name] = self.mask_credentials(review.disagreements)
            new = [_name_report(finding, name) for finding in new]
        # A position among the requests' proposals is not one in the variant's file, which is sorted.
        return review, [replace(finding, record=None) for finding in new]

    def _is_intended_overwrite(self, finding: Finding) -> bool:
        """Return whether a finding is only that the second run replaced a value, such as a point's."""
        return finding.code is Code.OVERWRITTEN and finding.record in self._repeated_records

    def _keep_file(self, output: CommandOutput) -> None:
        """Add the file that a run wrote at {output} to what is gated."""
        refuse_push_with_file(record_push(self._push.service))
        if output.file is None:
            message = "the command wrote no file in its second run"
            raise Code.ARTIFACT_MISSING.error(message, output=output.tail)
        earlier = self.production.outputs if self.production else []
        self.production = Production([*earlier, output.file], "")

    def _keep_recording(self, first: PushRound, step: Step) -> None:
        """Turn the first run's writes into the metadata file that is gated."""
        model = self._push.service
        recorded = record_push(model, by_urn=True)
        if not recorded.records:
            if step.failed:
                return
            if first.review and first.review.unverified_writes:
                message = "not one of the command's writes can be read back, so a pass would prove nothing"
                raise Code.NOTHING_VERIFIED.error(
                    message,
                    cure="Send at least one write as a change proposal, which the gate can read back.",
                )
            message = "the command sent nothing to {gms} that the server kept"
            raise Code.NO_RECORDS.error(
                message,
                output=first.output.tail,
                cure="Make the command send to the URL that `{gms}` stands for.",
            )
        self.recording = recorded.file
        self.production = Production(
            outputs=[self._remove_secrets(recorded.file)],
            detail="",
            definitions=recorded.first,
            deleted=find_deleted_aspects(model),
        )

    def _remove_secrets(self, file: bytes) -> bytes:
        """Return a metadata file as the evidence may keep it, without the aspects that may hold secrets."""
        records = json.loads(file)
        public = [
            record for record in records if not secrecy.is_secret(record["entityUrn"], record["aspectName"])
        ]
        return self.mask_credentials(encode_file(public))


def _name_report(finding: Finding, name: str) -> Finding:
    """Return a finding as it is or, if it asks for a report about the model, with the file to attach."""
    if finding.code is not Code.MODEL_DISAGREES:
        return finding
    return replace(finding, message=f"{finding.message}, with {name} from the evidence")


def _identify(finding: Finding) -> tuple[object, ...]:
    """Return what a finding has in common with the same one about the producer's next run."""
    return (
        finding.code,
        finding.severity,
        finding.urn,
        finding.aspect,
        finding.path,
        finding.urn or finding.message,
    )
