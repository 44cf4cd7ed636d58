"""List what a run was made of, for the provenance sections of the HTML page and the GitHub summary."""

from collections.abc import Iterator
from dataclasses import asdict

from gate.result import RunResult, VariantResult
from gate.text import compact

Facts = list[tuple[str, str]]

SERVER_DESCRIPTIONS = {
    "none": "no server",
    "stand-in": "the embedded stand-in",
    "other-images": "images that are not shown to be the official ones",
    "official-images": "the official DataHub images",
}


def list_provenance(result: RunResult) -> dict[str, Facts]:
    """Return a run's inputs, versions and hashes as (name, value) rows, by section title."""
    run = {
        "id": result.run_id,
        "started": result.started_at,
        "gate": result.gate_version,
        "server": SERVER_DESCRIPTIONS[result.server],
        "allowed": result.allowed,
        **result.host,
    }
    stack = dict(result.stack or {})
    stack.pop("lock", None)  # the release and the images are listed anyway
    images = stack.pop("images", None)
    machine = stack.pop("preflight", None)
    sections = {
        "Subject": result.subject and asdict(result.subject),
        "Profile": result.profile and asdict(result.profile),
        "Policy": result.policy and asdict(result.policy),
        "Run": run,
        "DataHub CLI": result.cli,
        **{f"Variant {variant.name}": _collect_variant_facts(variant) for variant in result.variants},
        "Stack": stack,
        "Images": images,
        "Docker engine": machine,
    }
    flattened = {title: list(_flatten(section)) for title, section in sections.items()}
    return {title: facts for title, facts in flattened.items() if facts}


def _collect_variant_facts(variant: VariantResult) -> dict[str, object]:
    """Return the hashes, the server's identity and the other facts that belong to one variant."""
    earlier_files = {"previous": variant.previous, "edits": variant.edits}
    return {
        "artifact_sha256": variant.artifact_sha256,
        **{name: list(map(asdict, files)) for name, files in earlier_files.items() if files},
        "snapshot_sha256": variant.snapshot_sha256,
        "server": variant.server,
        "push": variant.push and asdict(variant.push),
        **variant.signals,
        "known rewrite": variant.rewrites,
        **(variant.stack or {}),
    }


def _flatten(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Yield (name, text) rows for a nested value, joining its keys with spaces and skipping empty values."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _flatten(member, f"{name} {key.replace('_', ' ')}".strip())
    elif isinstance(value, list) and any(isinstance(member, dict) for member in value):
        for member in value:
            yield name, ", ".join(map(" ".join, _flatten(member)))
    elif isinstance(value, list):
        yield name, ", ".join(map(str, value)) or "none"
    elif value is not None and value != "":
        yield name, value if isinstance(value, str) else compact(value)
