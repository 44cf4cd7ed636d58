"""Evidence format 2, which the gate writes: format 1 with the policy, the upgrade and the emitted files."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from gate.evidence import bundle_v1
from gate.evidence.bundle_v1 import Summary
from gate.result import RunResult, VariantResult

VERSION = 2
_MOST_TARGETS = 100


def decode_summary(stored: Summary) -> Summary:
    return stored


def keeps_artifacts(summary: Summary) -> bool:
    return True


def statement(summary: Summary, files: Mapping[str, str]) -> dict[str, Any]:
    """An unsigned in-toto statement. Signing it covers the subject and, by their hashes, the other files."""
    earlier = bundle_v1.statement(summary, files)
    terms = {name: summary[name] for name in ("policy", "allowed", "departures", "not_claimed")}
    terms |= {"subject_kind": summary["subject"]["kind"], "profile_sha256": summary["profile"]["sha256"]}
    predicate = earlier["predicate"] | terms
    return earlier | {"predicateType": "urn:datahub-gms-gate:result:v2", "predicate": predicate}


def encode_summary(result: RunResult) -> dict[str, Any]:
    return asdict(replace(result, variants=[], findings=[])) | {
        "schema_version": VERSION,
        "exit_status": int(result.exit_status),
        "subject": result.subject and asdict(result.subject) | {"caveat": result.subject.caveat},
        "variants": [_encode_variant(variant) for variant in result.variants],
        "findings": [finding.to_json() for finding in result.findings],
    }


def _encode_variant(variant: VariantResult) -> dict[str, Any]:
    """Less what grows with the file, which the records and the page hold."""
    brief = replace(
        variant,
        edges=[],
        checks=[],
        undefined_targets=variant.undefined_targets[:_MOST_TARGETS],
        upgrade=None,
    )
    encoded = {name: value for name, value in asdict(brief).items() if name not in ("edges", "checks")}
    if variant.upgrade:
        encoded["upgrade"] = {
            "replaced": [asdict(replaced) for replaced in variant.upgrade.replaced],
            "lineage": dict(Counter(edge.state for edge in variant.upgrade.lineage)),
        }
    return encoded


def encode_records(result: RunResult) -> Iterator[dict[str, Any]]:
    """One for each step, aspect, edge set and contract rule, under an id that no run id is part of."""
    profile = result.profile.name if result.profile else ""
    run = {
        "schema_version": VERSION,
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
