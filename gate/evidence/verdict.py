"""Compute the verdict that a run's summary justifies. A run and `verify` both use this module.

The required steps and the five services are listed here on purpose, separately from the table of steps in
`gate.run` and from `gate.compose`. A step that is dropped from that table by mistake must fail the run, and a
bundle may be verified long after those packages have changed.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from gate.evidence.claims import list_claims, list_not_claimed, list_variants_not_run
from gate.evidence.formats import Summary, encode_summary
from gate.evidence.policy import list_departures
from gate.evidence.target import is_official, is_specified
from gate.result import RunResult, Verdict

VERDICTS_WITH_CLAIMS = "conformant", "compatible"

_SERVERS_BY_COMMAND = {
    "generate": {"none"},
    "rehearse": {"stand-in"},
    "run": {"other-images", "official-images"},
}

_STEPS_BY_SUBJECT_KIND = {
    "file": {"read"},
    "sample": {"build", "install"},
    "project": {"build", "install"},
    "wheel": {"install"},
    "requirement": {"install"},
    "command": {"install"},
}
_PUSH_STEPS = {"front", "push", "read-back", "second-push", "second-read-back"}
_COMPOSE_STEPS = {"topology", "stores", "system-update", "gms"}
_FIRST_ROUND = {"ingest", "aspects", "settle", "relationships"}
_SECOND_ROUND = {"replay", "replay-aspects", "replay-settle", "replay-relationships"}
_SERVER_STEPS = {"health", "identity", "compare", "diagnostics", "teardown"}
# If a variant's summary lists files under one of these keys, these steps must have stored and checked them.
_STEPS_FOR_EARLIER_FILES = {
    "preload_sha256": {"preload"},
    "previous": {"previous", "untouched"},
    "edits": {"edits", "untouched"},
}

_ONE_SHOT_SERVICE = "system-update-quickstart"
# The health that each other service may end with. A store was healthy earlier, so `starting` means a restart.
# GMS can answer the gate, and finish a small run, before Docker's own health check has first passed.
_ACCEPTED_HEALTH = {
    "kafka-broker": ("healthy",),
    "mysql": ("healthy",),
    "opensearch": ("healthy",),
    "datahub-gms-quickstart": ("healthy", "starting"),
}


def add_verdict(result: RunResult) -> RunResult:
    """Return a copy of a run's result with the verdict filled in, computed just as `verify` will compute it.

    It also fills in whether each variant passed, the sentences on what the run does not prove, and how it
    differs from a run of the built-in `streamt` profile. The sentences on what it proves need every variant
    to have passed on official images.
    """
    summary = encode_summary(result)
    verdict = compute_verdict(summary)
    return replace(
        result,
        verdict=verdict,
        variants=[
            replace(variant, passed=variant_passed(summary, encoded))
            for variant, encoded in zip(result.variants, summary["variants"], strict=True)
        ],
        claims=list_earned_claims(summary, verdict),
        not_claimed=list_not_claimed([summary]),
        departures=list_departures([summary]),
    )


def list_earned_claims(summary: Summary, verdict: Verdict) -> list[str]:
    """Return what one run proves, which is nothing unless every variant passed on official images."""
    has_claims = verdict in VERDICTS_WITH_CLAIMS and not list_variants_not_run([summary])
    return list_claims([summary]) if has_claims else []


def compute_verdict(summary: Summary) -> Verdict:
    """Compute a run's verdict from the steps, findings and counts in its summary, not from the stored one."""
    variants = summary["variants"]
    if _run_passed(summary) and all(variant_passed(summary, variant) for variant in variants):
        return passing_verdict(summary, [variant["name"] for variant in variants])
    return "failed"


def passing_verdict(summary: Summary, variants: Collection[str]) -> Verdict:
    """Return the verdict that a run earns if these variants have passed.

    It is `generated` for the command `generate`, and `rehearsed` without the official DataHub images. On the
    reviewed lock's, on linux/amd64, it is `conformant` if these are all of the profile's variants, and
    otherwise `partial`. On any other official images it is `compatible`, so that neither of those two words
    can ever stand for another release.
    """
    if summary["command"] == "generate":
        return "generated"
    stack = summary["stack"]
    if summary["server"] != "official-images" or not is_official(stack):
        return "rehearsed"
    if not is_specified(stack):
        return "compatible"
    return "conformant" if set(variants) == set(summary["profile"]["variants"]) else "partial"


def variant_passed(summary: Summary, variant: Mapping[str, Any]) -> bool:
    """Return whether a run's summary shows that a variant emitted metadata and passed every required step.

    A missing step is a failure. Unless the command is `generate`, every proposal must also have been written
    twice, or the producer must have pushed twice, and something must have been read back. For `run`,
    the containers must have ended cleanly too.
    """
    if not _steps_passed(summary, variant["name"], required_variant_steps(summary, variant)):
        return False
    if not variant["artifact_sha256"] or not variant["records"]:
        return False
    push = variant["push"]
    if (push is not None) != _must_use_front(summary, variant) or (push and len(push["requests"]) != 2):
        return False
    if summary["command"] == "generate":
        return True
    if summary["command"] == "run" and not _stack_ended_cleanly(variant["stack"]):
        return False
    if not variant["aspects"] and not variant["points"]:  # nothing was read back
        return False
    if variant["snapshot_sha256"] is None:
        return False
    if push and not push["wrote_file"]:
        return any(push["writes"][:1]) and not variant["written"]  # A second run may find nothing to write.
    return bool(variant["written"] == [variant["records"]] * 2)


def _run_passed(summary: Summary) -> bool:
    """Return whether a run's shared steps passed, no finding is an error, and its summary is consistent.

    The shared steps are those that belong to no variant, such as `preflight`.
    """
    variants = {variant["name"] for variant in summary["variants"]}
    return (
        _steps_passed(summary, None, required_run_steps(summary))
        and all(_is_acceptable(finding, summary["allowed"]) for finding in summary["findings"])
        and not (summary["baseline"] and summary["policy"]["exact"])
        and summary["server"] in _SERVERS_BY_COMMAND[summary["command"]]
        and (summary["stack"] is not None) == (summary["command"] == "run")
        and summary["subject"]["sha256"] is not None
        and "lock_sha256" in summary["cli"]
        and variants <= set(summary["profile"]["variants"])
        and variants == {step["variant"] for step in summary["steps"]} - {None}
    )


def _is_acceptable(finding: Mapping[str, Any], allowed_codes: Collection[str]) -> bool:
    """Return whether a passing run may have this finding: a warning, or an error that `--allow` named."""
    return finding["severity"] != "error" and (not finding["allowed"] or finding["code"] in allowed_codes)


def _steps_passed(summary: Summary, variant: str | None, required: set[str]) -> bool:
    """Return whether all recorded steps of a variant passed and include the required ones.

    A variant of None selects the steps of the whole run.
    """
    steps = [step for step in summary["steps"] if step["variant"] == variant]
    return all(step["status"] == "passed" for step in steps) and required <= {step["name"] for step in steps}


def required_run_steps(summary: Summary) -> set[str]:
    """Return the names of the steps that must pass once for the whole run."""
    steps = {"preflight", "cli", *_STEPS_BY_SUBJECT_KIND[summary["subject"]["kind"]]}
    if summary["command"] == "run":
        steps.add("bootstrap")
    return steps


def required_variant_steps(summary: Summary, variant: Mapping[str, Any]) -> set[str]:
    """Return the names of the steps that must pass for this variant."""
    steps = {"check", "reconstruct"}
    if _must_use_front(summary, variant):
        steps |= _PUSH_STEPS
        if any(variant[key] for key in _STEPS_FOR_EARLIER_FILES):
            steps.add("initial-files")
    elif summary["subject"]["kind"] != "file":
        steps.add("generate")
    if summary["command"] == "generate":
        return steps
    steps |= _SERVER_STEPS | _FIRST_ROUND | _SECOND_ROUND
    steps |= _COMPOSE_STEPS if summary["command"] == "run" else {"stand-in"}
    if summary["command"] == "run" and summary["schema_version"] >= 3:
        steps.add("consumers")
    if summary["schema_version"] >= 3 and "generate" in steps and _is_given_url(summary, variant):
        steps.add("repeat")
    for key, names in _STEPS_FOR_EARLIER_FILES.items():
        if variant[key]:
            steps |= names
    if summary["policy"] and summary["policy"]["contracts"]:
        steps.add("contracts")
    if _must_use_front(summary, variant) and not (variant["push"] and variant["push"]["wrote_file"]):
        # The CLI sends no file, and the read-back of a push covers the earlier files too.
        steps -= {"reconstruct", *_FIRST_ROUND, *_SECOND_ROUND, "untouched"}
    return steps


def _must_use_front(summary: Summary, variant: Mapping[str, Any]) -> bool:
    """Return whether a variant's producer had to talk to the stack itself, as it has since format 3."""
    return summary["schema_version"] >= 3 and summary["command"] == "run" and _is_given_url(summary, variant)


def _is_given_url(summary: Summary, variant: Mapping[str, Any]) -> bool:
    """Return whether a variant has a producer that is given the URL of a server."""
    if summary["subject"]["kind"] == "file":
        return False
    return bool(summary["policy"]) and variant["name"] in summary["policy"]["pushing"]


def _stack_ended_cleanly(stack: Mapping[str, Any] | None) -> bool:
    """Return whether DataHub's containers ended in their proper states, and teardown left nothing."""
    if stack is None or any(find_service_problems(stack)):
        return False
    return stack["residue"] is not None and not any(stack["residue"].values())


def find_service_problems(stack: Mapping[str, Any]) -> Iterator[str]:
    """Yield a sentence for each DataHub Compose service whose container was in a wrong state as a run ended.

    The system update must have exited with 0. GMS, Kafka, MySQL and OpenSearch must be running and healthy,
    though GMS may still be `starting`. Each must have exactly one container.
    """
    for service in (*_ACCEPTED_HEALTH, _ONE_SHOT_SERVICE):
        containers = [container for container in stack["containers"] if container["Service"] == service]
        if len(containers) != 1:
            yield f"{service} had {len(containers) or 'no'} containers"
        elif problem := _describe_wrong_state(containers[0]):
            yield f"{service} {problem}"


def _describe_wrong_state(container: Mapping[str, Any]) -> str | None:
    """Return what was wrong with a container's final state, such as "was paused", or None if nothing was."""
    is_one_shot = container["Service"] == _ONE_SHOT_SERVICE
    if container["State"] == "exited":
        succeeded = is_one_shot and container["ExitCode"] == 0
        return None if succeeded else f"had exited with {container['ExitCode']}"
    if is_one_shot or container["State"] != "running":
        return f"was {container['State']}"
    if container["Health"] not in _ACCEPTED_HEALTH[container["Service"]]:
        return f"was {container['Health'] or 'without a health check'}"
    return None
