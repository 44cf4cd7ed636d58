"""Has the official CLI send one file to the run's server."""

from gate.findings import Code
from gate.run.artifact import Artifact
from gate.run.readback.cli_report import judge
from gate.run.readback.consumers import require_running
from gate.run.scope import Run
from gate.run.steps import preparing, serving
from gate.step import Step


def ingest_file(run: Run, step: Step, artifact: Artifact, log_name: str) -> int | None:
    """The count that the CLI reports as written, if it reports one."""
    cli, server, records = run[preparing.cli].cli, run.need(serving.server), artifact.analysis.records
    artifact.require_unchanged()
    require_running(server)
    done = cli.ingest(artifact.path, server, artifact.deadlines.ingest)
    step.attach_log(f"{log_name}.stdout.log", done.stdout)
    step.attach_log(f"{log_name}.stderr.log", done.stderr)
    if done.out_of_memory:
        raise Code.MACHINE_ERROR.error(f"the CLI {done.outcome}", output=done.tail)
    written, findings = judge(done, records, cli.facts["version"])
    step.report(findings)
    artifact.require_unchanged()
    step.summarise("" if written is None else f"{written:,} of {records:,} written")
    return written
