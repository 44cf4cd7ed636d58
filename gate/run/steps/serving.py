"""The steps that give a variant its own server, and take it away again."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from gate.findings import Code, Exit
from gate.host.background import Abandoned, abandoned_when
from gate.run.embedded import EmbeddedServer
from gate.run.readback import startup
from gate.run.readback.gms import GmsClient
from gate.run.scope import Run
from gate.run.steps import checking, preparing
from gate.server import Server
from gate.step import Step, findings_from_error


def server(run: Run) -> Server:
    """Making one touches nothing, so there is one to tear down however early its start fails."""
    if run.plan.command == "run":
        stack = run.need(preparing.compose).server(run.variant.name)
        run.cleanup.callback(stack.stop_watching)  # its thread would outlive a run that never got to teardown
        return stack
    return EmbeddedServer(run[preparing.cli].schema)


@contextmanager
def watched(run: Run, step: Step) -> Iterator[None]:
    """Ends a step as soon as the server is lost, and lets none pass, or blame the producer, without it."""
    watched_server = run.need(server)
    try:
        with abandoned_when(watched_server.is_lost):
            yield
    except (Abandoned, Exception) as error:
        if (trouble := watched_server.trouble(health=True)) is None:
            raise
        if isinstance(error, Exception):
            step.findings += findings_from_error(error)
    else:
        if not (step.failed or watched_server.is_lost()):
            return
        if (trouble := watched_server.trouble(health=True)) is None:
            return
    # What was read from such a server says nothing about the producer.
    step.findings[:] = [
        finding
        for finding in step.findings
        if finding.code.status is not Exit.WRONG and finding.message != trouble
    ]
    step.summarise("")
    run.need(_reported_troubles).add(trouble)
    raise Code.SERVER_DOWN.error(trouble)


def _reported_troubles(run: Run) -> set[str]:
    return set()


def start(run: Run, step: Step) -> None:
    run.need(server).start(step.result.name, step)


def health(run: Run, step: Step) -> GmsClient:
    size = sum(each.size for each in run[checking.check].files)
    gms = run.cleanup.enter_context(closing(startup.healthy_gms(run.need(server), step, size)))
    step.summarise(run.need(server).url)
    return gms


def identity(run: Run, step: Step) -> dict[str, str]:
    cli = run[preparing.cli].cli
    facts = startup.identity(run[health], run.need(server), run.plan.lock.upstream, step)
    cli.require_locked_version()
    step.summarise(f"GMS reports {facts['version']}; CLI {cli.facts['version']}")
    return facts


def diagnostics(run: Run, step: Step) -> None:
    """Ends with the last look at the server, which is the one that the evidence records."""
    for name, text in run.need(server).diagnostics(step):
        step.attach_log(name, text)
    trouble = run.need(server).trouble(health=True)
    if trouble and trouble not in run.need(_reported_troubles):
        raise Code.SERVER_DOWN.error(trouble)


def teardown(run: Run, step: Step) -> None:
    run.need(server).teardown(step)
