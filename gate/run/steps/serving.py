"""The steps that start a variant's own server, check it, and remove it again."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from gate.findings import Code, Exit
from gate.host.background import Abandoned, abandoned_when
from gate.model.standin.wire import MAX_BODY_BYTES
from gate.run.context import VariantRun
from gate.run.readback import startup
from gate.run.steps import checking
from gate.step import Step, findings_from_error


@contextmanager
def fail_if_server_is_lost(run: VariantRun, step: Step) -> Iterator[None]:
    """Wrap a step so that it ends with `server-down` as soon as the server dies.

    Such a step does not pass, and its findings that blame the producer are dropped. When a step fails for any
    reason, the server is inspected afresh, in case it was the cause.
    """
    server = run.server
    try:
        with abandoned_when(server.is_lost):
            yield
    except (Abandoned, Exception) as error:
        trouble = server.trouble(health=True)
        if trouble is None:
            raise
        if isinstance(error, Exception):
            step.findings += findings_from_error(error)
    else:
        if not (step.failed or server.is_lost()):
            return
        trouble = server.trouble(health=True)
        if trouble is None:
            return
    # What was read from such a server says nothing about the producer.
    step.findings[:] = [
        finding
        for finding in step.findings
        if finding.code.status is not Exit.WRONG and finding.message != trouble
    ]
    step.summarise("")
    run.reported_server_troubles.add(trouble)
    raise Code.SERVER_DOWN.error(trouble)


def start_server(run: VariantRun, step: Step) -> None:
    """Run one stage of starting the variant's server, such as `stores` or `gms`, given by the step's name."""
    run.server.start(step.result.name, step)


def connect_to_server(run: VariantRun, step: Step) -> None:
    """Wait until GMS answers its health check, and give the later steps `run.gms`."""
    if run.uses_front:  # What the producer will send is not known yet.
        sent_bytes = MAX_BODY_BYTES + sum(file.size for file in run.initial_files.load().in_order)
    else:
        sent_bytes = sum(file.size for file in run[checking.check_files].files)
    gms = run.cleanup.enter_context(closing(startup.connect_when_healthy(run.server, step, sent_bytes)))
    run.connect(gms)
    step.summarise(run.server.url)


def verify_versions(run: VariantRun, step: Step) -> dict[str, str]:
    """Check that GMS and the CLI are the locked builds, and return GMS's address, version and commit."""
    facts = startup.verify_identity(run.gms, run.server, run.plan.lock.upstream, step)
    run.cli.require_locked_version()
    step.summarise(f"GMS reports {facts['version']}; CLI {run.cli.facts['version']}")
    return facts


def wait_for_consumers(run: VariantRun, step: Step) -> None:
    """Wait for a consumer lag of 0 before anything is ingested, and fail if the lag stands still above it.

    A lag that GMS does not report fails nothing.
    """
    backlog = startup.wait_until_idle(run.gms, run.server, step)
    step.summarise(str(backlog) if backlog else "every lag is 0")
    if backlog and backlog.waiting:
        step.report([Code.CONSUMERS_LAGGING.finding(f"GMS did not finish its start-up: {backlog}")])


def collect_diagnostics(run: VariantRun, step: Step) -> None:
    """Attach the server's logs to the evidence, and fail if the server is in trouble not yet reported.

    This is the last look at the server, and the one that the evidence records.
    """
    for name, text in run.server.diagnostics(step):
        step.attach_log(name, run.log_filter(text) if run.log_filter else text)
    trouble = run.server.trouble(health=True)
    if trouble and trouble not in run.reported_server_troubles:
        raise Code.SERVER_DOWN.error(trouble)


def tear_down_server(run: VariantRun, step: Step) -> None:
    """Stop and remove the server, however far its start got."""
    run.server.teardown(step)
