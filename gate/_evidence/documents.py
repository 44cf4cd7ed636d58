"""The machine-readable files of a bundle, made from one result."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from gate._evidence.verdict import Summary
from gate._formats.bundle import SCHEMA_VERSION, STATEMENT
from gate._results import RunResult

_MOST_TARGETS = 100


def summary_of(result: RunResult) -> dict[str, Any]:
    variants = [
        {name: value for name, value in vars(variant).items() if name not in ("edges", "checks")}
        | {"undefined_targets": variant.undefined_targets[:_MOST_TARGETS]}
        for variant in result.variants
    ]
    return vars(result) | {
        "schema_version": SCHEMA_VERSION,
        "exit_status": int(result.exit_status),
        "subject": result.subject and asdict(result.subject) | {"caveat": result.subject.caveat},
        "profile": result.profile and asdict(result.profile),
        "steps": [asdict(step) for step in result.steps],
        "variants": variants,
        "findings": [finding.to_json() for finding in result.findings],
    }


def records_of(result: RunResult) -> Iterator[dict[str, Any]]:
    """One for each step, aspect, edge set and contract rule, under an id that no run id is part of."""
    profile = result.profile.name if result.profile else ""
    run = {
        "schema_version": SCHEMA_VERSION,
        "run_id": result.run_id,
        "time": result.started_at,
        "profile": profile,
    }

    def record(
        variant: str | None, kind: str, urn: str | None, name: str, **properties: object
    ) -> dict[str, Any]:
        identity = f"{profile}/{variant or '-'}/{kind}/{name}" + (f"/{urn}" if urn else "")
        return {
            **run,
            "id": identity,
            "variant": variant,
            "kind": kind,
            "urn": urn,
            "name": name,
            **properties,
        }

    for step in result.steps:
        yield record(step.variant, "step", None, step.name, status=step.status, sha256=None)
    for variant in result.variants:
        for check in variant.checks:
            targets = {"targets": list(check.targets)} if check.kind == "edges" else {}
            yield record(
                variant.name,
                check.kind,
                check.urn,
                check.name,
                status=check.status,
                sha256=check.sha256,
                **targets,
            )


def statement_of(summary: Summary, hashes: Mapping[str, str]) -> dict[str, Any] | None:
    """An unsigned in-toto statement. Signing it covers the wheel and, by their hashes, the other files."""
    subject = summary["subject"]
    if subject["sha256"] is None:
        return None
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": subject["name"], "digest": {"sha256": subject["sha256"]}}],
        "predicateType": "urn:datahub-gms-gate:result:v1",
        "predicate": {
            "verdict": summary["verdict"],
            "server": summary["server"],
            "profile": summary["profile"]["name"],
            "variants": [variant["name"] for variant in summary["variants"]],
            "claims": summary["claims"],
            "files": {name: digest for name, digest in hashes.items() if name != STATEMENT},
        },
    }
