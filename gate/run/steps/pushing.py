"""The steps in which a producer pushes to DataHub itself, twice, and what it wrote is read back each time."""

from contextlib import closing

from gate.evidence.bundle import artifact_name
from gate.findings import Code
from gate.generation.command import ProducerCommand
from gate.host.signals import extend_time_limit
from gate.run.context import VariantRun
from gate.run.deadlines import compute_deadlines, compute_push_deadline
from gate.run.steps import producing
from gate.step import Step
from gate.text import plural


def start_front(run: VariantRun, step: Step) -> None:
    """Start the front, and tell the model what the server has stored so far."""
    # Imported here, so that only a run with a pushing producer pays for loading them.
    from gate.run.real.front import Front
    from gate.run.real.producer import ProducerPush
    from gate.run.real.push import RealPush

    plan = run.plan
    deadlines = compute_deadlines(plan.profile)
    patience = max(deadlines.aspects, deadlines.relationships)
    push = RealPush(run.server, run.schema, rules_apply=plan.lock.has_modelled_rules, patience=patience)
    run.cleanup.enter_context(closing(push))
    for file in run.initial_files.load().in_order:
        push.note_stored(file.analysis.document)
    front = run.cleanup.enter_context(Front())
    run.push = ProducerPush(front, push, plan.profile.producer.sentinels, run.redactor)
    step.summarise(f"{front.url} passes requests on to {run.server.url}")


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
            step.report([Code.PROFILE_MISMATCH.finding(message, observed=observed)])


def compare_pushes(run: VariantRun, step: Step) -> str:
    """Report each stored value that the producer's second run changed, and return a hash of the end state."""
    from gate.run.real.repetition import Repetition

    assert run.push
    first, second = run.push.rounds
    before, after = (past.review.reading for past in (first, second) if past.review and past.review.reading)
    repetition = Repetition(before, after, run.schema, run.plan.volatile)
    step.report(repetition.find_changes(first.writes, second.writes))
    digest = repetition.compute_digest()
    step.summarise(f"snapshot {digest[:12]}")
    return digest


def _extend_run_deadline(run: VariantRun, proposals: int) -> None:
    """Give the whole run the time for both pushes and their read-back, unless the profile limits it."""
    profile = run.plan.profile
    if "run" not in profile.deadlines:
        pushing = 2 * compute_push_deadline(profile) * len(run.plan.variants)
        extend_time_limit(compute_deadlines(profile, proposals).run + pushing)
