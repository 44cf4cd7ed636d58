"""Define what each version of the bundle format stores.

The gate writes format 3 and reads all three. Format 2 records neither the stack's platform nor its whole
lock, and has no verdict `compatible`. Format 1 also records no policy and no upgrade, and only its `generate`
command kept the files that the producer emitted.

To add a format, raise `VERSION`, change the `encode_*` functions, add an entry to `BUNDLE_FORMATS`, and make
the older entries decode their summaries to the new shape.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from gate.result import RunResult, VariantResult

Summary = Mapping[str, Any]  # the contents of summary.json

VERSION = 3
_MAX_UNDEFINED_TARGETS = 100


def encode_summary(result: RunResult) -> dict[str, Any]:
    """Return the contents of summary.json for a run."""
    return asdict(replace(result, variants=[], findings=[])) | {
        "schema_version": VERSION,
        "exit_status": int(result.exit_status),
        "subject": result.subject and asdict(result.subject) | {"caveat": result.subject.caveat},
        "variants": [_encode_variant(variant) for variant in result.variants],
        "findings": [finding.to_json() for finding in result.findings],
    }


def _encode_variant(variant: VariantResult) -> dict[str, Any]:
    """Return a variant's entry in the summary.

    The lists that grow with the metadata file are left out, because records.jsonl and report.html have them.
    """
    brief = replace(
        variant,
        edges=[],
        checks=[],
        names={},
        undefined_targets=variant.undefined_targets[:_MAX_UNDEFINED_TARGETS],
        upgrade=None,
    )
    encoded = asdict(brief)
    del encoded["edges"], encoded["checks"], encoded["names"]
    if variant.upgrade:
        encoded["upgrade"] = {
            "replaced": [asdict(replaced) for replaced in variant.upgrade.replaced],
            "lineage": dict(Counter(edge.state for edge in variant.upgrade.lineage)),
            "column_lineage": dict(Counter(edge.state for edge in variant.upgrade.column_lineage)),
        }
    return encoded


def encode_records(result: RunResult) -> Iterator[dict[str, Any]]:
    """Yield the lines of records.jsonl: the outcome of each step, aspect, set of edges and contract rule.

    A line's id does not include the run id, so `history` can follow it from run to run.
    """
    profile = result.profile.name if result.profile else ""
    run_fields = {
        "schema_version": VERSION,
        "run_id": result.run_id,
        "time": result.started_at,
        "profile": profile,
    }

    def build_record(
        variant: str | None, kind: str, urn: str | None, name: str, **properties: object
    ) -> dict[str, Any]:
        record_id = f"{profile}/{variant or '-'}/{kind}/{name}" + (f"/{urn}" if urn else "")
        return {
            **run_fields,
            "id": record_id,
            "variant": variant,
            "kind": kind,
            "urn": urn,
            "name": name,
            **properties,
        }

    for step in result.steps:
        yield build_record(step.variant, "step", None, step.name, status=step.status, sha256=None)
    for variant in result.variants:
        for check in variant.checks:
            targets = {"targets": list(check.targets)} if check.kind == "edges" else {}
            yield build_record(
                variant.name,
                check.kind,
                check.urn,
                check.name,
                status=check.status,
                sha256=check.sha256,
                **targets,
            )


def build_statement(summary: Summary, file_hashes: Mapping[str, str]) -> dict[str, Any]:
    """Return the contents of statement.json, an unsigned in-toto statement.

    A signature on the statement covers the subject and, through their hashes, the bundle's other files.
    """
    statement = _build_v2_statement(summary, file_hashes)
    statement["predicateType"] = "urn:datahub-gms-gate:result:v3"
    stack = summary["stack"]
    statement["predicate"]["datahub"] = stack and {
        "version": stack["upstream"]["version"],
        "commit": stack["upstream"]["commit"],
        "platform": stack["platform"],
        "lock_sha256": stack["lock_sha256"],
    }
    return statement


def _build_v2_statement(summary: Summary, file_hashes: Mapping[str, str]) -> dict[str, Any]:
    """Return the contents of statement.json as format 2 wrote it."""
    statement = _build_v1_statement(summary, file_hashes)
    statement["predicateType"] = "urn:datahub-gms-gate:result:v2"
    statement["predicate"] |= {
        "policy": summary["policy"],
        "allowed": summary["allowed"],
        "departures": summary["departures"],
        "not_claimed": summary["not_claimed"],
        "subject_kind": summary["subject"]["kind"],
        "profile_sha256": summary["profile"]["sha256"],
    }
    return statement


def _build_v1_statement(summary: Summary, file_hashes: Mapping[str, str]) -> dict[str, Any]:
    """Return the contents of statement.json as format 1 wrote it."""
    subject = summary["subject"]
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
            "files": dict(file_hashes),
        },
    }


def decode_v1_summary(stored: Summary) -> Summary:
    """Return a format 1 summary in the newest shape, with empty values for the keys that came later."""
    variants = [variant | {"previous": [], "edits": [], "upgrade": None} for variant in stored["variants"]]
    return decode_v2_summary({**stored, "policy": None, "departures": [], "variants": variants})


def decode_v2_summary(stored: Summary) -> Summary:
    """Return a format 2 summary in the newest shape, with what its gate took for granted written out."""
    stack = stored["stack"]
    if stack:
        # Those gates ran only on linux/amd64, and called no images official but the reviewed lock's.
        stack = stack | {
            "lock": None,
            "reviewed": stored["server"] == "official-images",
            "platform": "linux/amd64",
            "compose_downloaded": False,
        }
    variants = [variant | {"push": None} for variant in stored["variants"]]
    return {"notes": [], "baseline": None, **stored, "stack": stack, "variants": variants}


@dataclass(frozen=True)
class BundleFormat:
    """Describes how to read and check the bundles of one format version."""

    decode_summary: Callable[[Summary], Summary]  # converts a stored summary to the newest shape
    build_statement: Callable[[Summary, Mapping[str, str]], dict[str, Any]]  # takes the stored summary
    # The commands whose bundles must contain the emitted files if the run passed.
    commands_with_artifacts: tuple[str, ...]


BUNDLE_FORMATS = {
    1: BundleFormat(decode_v1_summary, _build_v1_statement, ("generate",)),
    2: BundleFormat(decode_v2_summary, _build_v2_statement, ("generate", "rehearse", "run")),
    3: BundleFormat(
        lambda stored: {"baseline": None, **stored}, build_statement, ("generate", "rehearse", "run")
    ),
}
