"""The steps in which a producer pushes twice to one server, and what it wrote is read back each time.

Under `run` that server is DataHub itself. A rehearsal takes the one step `repeat`, on a stand-in.
"""

from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from gate.evidence.bundle import artifact_name
from gate.findings import Code
from gate.generation.command import ProducerCommand
from gate.host.signals import extend_time_limit
from gate.run.context import VariantRun
from gate.run.deadlines import compute_deadlines, compute_push_deadline
from gate.run.embedded import EmbeddedServer
from gate.run.readback.consumers import require_running
from gate.run.steps import producing
from gate.server import Server
from gate.step import Step
from gate.text import plural

if TYPE_CHECKING:
    from gate.run.real.producer import ProducerPush


def start_front(run: VariantRun, step: Step) -> None:
    """Start the front, and tell the model what the server has stored so far."""
    from gate.run.real.secrecy import withhold_log_entries

    run.log_filter = withhold_log_entries
    run.push = _prepare_pushes(run, run.server, run.cleanup)
    step.summarise(f"{run.push.front.url} passes requests on to {run.server.url}")


def push(run: VariantRun, step: Step) -> None:
    """Run the producer once, with the front as its server."""
    assert run.push
    profile = run.plan.profile
    seconds = compute_push_deadline(profile)
    _extend_run_deadline(run, proposals=0)
    command = ProducerCommand(run[producing.install_producer], profile, run.variant, seconds)
    sent = run.push.run(command, run.server.url, step)
    _extend_run_deadline(run, proposals=len(sent.writes))
    step.summarise(f"{plural(len(sent.writes), 'write')} in {plural(sent.request_count, 'request')}")


def read_back(run: VariantRun, step: Step) -> None:
    """Wait for GMS's consumers, and report each write so far that DataHub refused, lost or changed."""
    assert run.push
    review = run.push.read_back(step)
    if run.gates_push and run.push.production:  # A file's `check` attaches it, once no sentinel is in it.
        step.attachments[artifact_name(run.variant.name)] = run.push.production.outputs[0]
    summary = f"{plural(review.verified, 'aspect')} verified"
    if review.unverified_writes or review.unverified_aspects:
        writes = plural(review.unverified_writes, "write")
        summary += f"; {writes} and {plural(review.unverified_aspects, 'aspect')} not verified"
    step.summarise(summary)
    if run.plan.profile.exact and review.reading:
        rewrites = review.reading.aspects.rewrites + review.reading.index.rewrites
        if rewrites or review.unverified_writes or review.unverified_aspects:
            message = "an exact profile requires every write to be read back just as it was sent"
            observed = "; ".join([summary, *(f"rewrite {name}" for name in sorted(rewrites))])
            cure = "Send only writes that DataHub stores unchanged, or drop the profile's `exact = true`."
            step.report([Code.PROFILE_MISMATCH.finding(message, observed=observed, cure=cure)])


def compare_pushes(run: VariantRun, step: Step) -> str:
    """Report each stored value that the producer's second run changed, and return a hash of the end state."""
    assert run.push
    digest = run.push.compare_runs(run.schema, run.plan.volatile, step)
    step.summarise(f"snapshot {digest[:12]}")
    return digest


def repeat_on_stand_in(run: VariantRun, step: Step) -> None:
    """Have the producer push twice to one stand-in, and judge its second run just as `run` would.

    The two runs of `generate` each had a new stand-in, so neither met what the producer had stored before.
    """
    if not run[producing.run_producer].is_recording:
        step.summarise("the producer only reads, and writes a file")
        return
    profile = run.plan.profile
    seconds = compute_deadlines(profile).generate
    command = ProducerCommand(run[producing.install_producer], profile, run.variant, seconds)
    _extend_run_deadline(run, proposals=0)
    with ExitStack() as cleanup:
        server = EmbeddedServer(run.schema)
        cleanup.callback(server.teardown, step)
        server.start("stand-in", step)
        for file in run.initial_files.load().in_order:
            server.preload(file.analysis.document)
        pushes = _prepare_pushes(run, server, cleanup)
        pushes.run(command, server.url, step)
        pushes.review_last_run(step)  # `generate` and `check` have reported the faults of a first run.
        pushes.run(command, server.url, step)
        findings = pushes.review_last_run(step)
        require_running(server)
    step.report(findings)
    pushes.compare_runs(run.schema, run.plan.volatile, step)
    step.summarise(f"{plural(len(pushes.rounds[-1].writes), 'write')} onto what the first run stored")


def _prepare_pushes(run: VariantRun, server: Server, cleanup: ExitStack) -> "ProducerPush":
    """Start a front for the producer's runs against a server that holds the variant's initial files."""
    # Imported here, so that only a run with a pushing producer pays for loading them.
    from gate.run.real.front import Front
    from gate.run.real.producer import ProducerPush
    from gate.run.real.push import RealPush

    plan = run.plan
    deadlines = compute_deadlines(plan.profile)
    patience = max(deadlines.aspects, deadlines.relationships)
    push = RealPush(server, run.schema, rules_apply=plan.lock.has_modelled_rules, patience=patience)
    cleanup.enter_context(closing(push))
    for file in run.initial_files.load().in_order:
        push.note_stored(file.analysis.document)
    front = cleanup.enter_context(Front())
    return ProducerPush(front, push, plan.profile.producer.sentinels, run.redactor, run.baseline)


def _extend_run_deadline(run: VariantRun, proposals: int) -> None:
    """Give the whole run the time for both pushes and their read-back, unless the profile limits it."""
    profile = run.plan.profile
    if "run" not in profile.deadlines:
        pushing = 2 * compute_push_deadline(profile) * len(run.plan.variants)
        extend_time_limit(compute_deadlines(profile, proposals).run + pushing)
