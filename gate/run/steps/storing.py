"""Ingests a file with the official CLI, and has the steps that store what precedes the file under test."""

from dataclasses import replace

from gate.findings import Code, Finding
from gate.progress import doing
from gate.run.artifact import Artifact
from gate.run.context import VariantRun
from gate.run.official_cli import check_cli_report
from gate.run.readback.consumers import require_running
from gate.run.readback.startup import wait_until_idle
from gate.run.steps import checking
from gate.step import Step
from gate.text import plural


def ingest_file(run: VariantRun, step: Step, file: Artifact, log_name: str) -> int | None:
    """Send a file to the variant's server with the official CLI, and check the CLI's report.

    Return the number of records that the CLI reports as written, if it reports one.
    """
    if file.parts:
        return _ingest_parts(run, step, file, log_name)
    records = file.analysis.records
    file.require_unchanged()
    require_running(run.server)
    with doing(f"the official CLI is sending {plural(records, 'record')}"):
        finished = run.cli.ingest(file.path, run.server, file.deadlines.ingest)
    step.attach_log(f"{log_name}.stdout.log", finished.stdout)
    step.attach_log(f"{log_name}.stderr.log", finished.stderr)
    if finished.out_of_memory:
        raise Code.MACHINE_ERROR.error(f"the CLI {finished.outcome}", output=finished.tail)
    written, findings = check_cli_report(finished, records, run.cli.facts["version"])
    step.report(findings)
    file.require_unchanged()
    step.summarise("" if written is None else f"{written:,} of {records:,} written")
    return written


def _ingest_parts(run: VariantRun, step: Step, file: Artifact, log_name: str) -> int | None:
    """Send the files of one ingestion in their order, and return how many records were written in all."""
    total = 0
    for number, part in enumerate(file.parts, 1):
        if number > 1:  # A file may need what the one before it defines.
            wait_until_idle(run.gms, run.server, step)
        written = ingest_file(run, step, part, f"{log_name}-{number}")
        if written is None or step.failed:
            return None
        total += written
    step.summarise(f"{total:,} of {file.analysis.records:,} written")
    return total


def store_preloads(run: VariantRun, step: Step) -> None:
    """Ingest the preloads, and read them back."""
    _ingest_and_verify(run, step, run.initial_files.load().preloads)


def store_previous_release(run: VariantRun, step: Step) -> None:
    """Ingest those records of the previous release that DataHub would keep, and read them back."""
    initial = run.initial_files.load()
    _ingest_and_verify(run, step, initial.previous)
    released = sum(document.count for document in initial.previous_originals)
    sent = sum(file.analysis.document.count for file in initial.previous)
    if released != sent:
        left_out = plural(released - sent, "record")
        step.summarise(f"{step.result.detail}; {left_out} left out, which DataHub would lose")


def store_edits(run: VariantRun, step: Step) -> None:
    """Ingest the files that stand for people's edits, and read them back."""
    _ingest_and_verify(run, step, run.initial_files.load().edits)


def store_definitions(run: VariantRun, step: Step) -> None:
    """Ingest the definitions that the producer's other pushed metadata depends on, and verify them in GMS."""
    _ingest_and_verify(run, step, run[checking.check_files].definitions)


def _ingest_and_verify(run: VariantRun, step: Step, files: list[Artifact]) -> None:
    """Ingest each file once and read it back before the next is sent. Stop at the first error."""
    for file in files:
        ingest_file(run, step, file, log_name=file.path.stem)
        reader = run.create_reader(file.expected, file.deadlines)
        if not step.failed:
            step.report(_attribute_to_file(reader.settle(step).findings, file))
        if not step.failed:
            step.report(_attribute_to_file(reader.read_index(step).findings, file))
        if step.failed:
            return
    records = sum(file.analysis.records for file in files)
    step.summarise(f"{plural(records, 'proposal')} stored")


def _attribute_to_file(findings: list[Finding], file: Artifact) -> list[Finding]:
    """Return copies of the findings that name this file, and no longer give a record's position in it.

    A position could mislead, because it shifts where records of the previous release were left out.
    """
    return [replace(finding, file=file.analysis.document.name, record=None) for finding in findings]
