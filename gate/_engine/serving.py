"""The steps that give a variant its own server, and take it away again."""

from contextlib import closing

from gate._engine import checking, preparing
from gate._engine.embedded import EmbeddedServer
from gate._engine.scope import Run
from gate._readback import startup
from gate._readback.gms import Gms
from gate._server import Server
from gate._steps import Step


def server(run: Run) -> Server:
    """Making one touches nothing, so there is one to tear down however early its start fails."""
    if run.plan.command == "run":
        return run.need(preparing.compose).server(run.variant.name)
    return EmbeddedServer(run[preparing.cli].schema)


def start(run: Run, step: Step) -> None:
    run.need(server).start(step.result.name, step)


def health(run: Run, step: Step) -> Gms:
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
    for name, text in run.need(server).diagnostics(step):
        step.attach_log(name, text)


def teardown(run: Run, step: Step) -> None:
    run.need(server).teardown(step)
