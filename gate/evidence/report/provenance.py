"""What a run was made of, as titled lists of names and values."""

from collections.abc import Iterator
from dataclasses import asdict

from gate.result import RunResult, VariantResult
from gate.text import compact

Facts = list[tuple[str, str]]

SERVERS = {
    "none": "no server",
    "stand-in": "the embedded stand-in",
    "other-images": "images that are not the official ones",
    "official-images": "the official DataHub images",
}


def provenance(result: RunResult) -> dict[str, Facts]:
    run = {
        "id": result.run_id,
        "started": result.started_at,
        "gate": result.gate_version,
        "server": SERVERS[result.server],
        "allowed": result.allowed,
        **result.host,
    }
    stack = dict(result.stack or {})
    images, machine = stack.pop("images", None), stack.pop("preflight", None)
    sections = {
        "Subject": result.subject and asdict(result.subject),
        "Profile": result.profile and asdict(result.profile),
        "Policy": result.policy and asdict(result.policy),
        "Run": run,
        "DataHub CLI": result.cli,
        **{f"Variant {variant.name}": _of_variant(variant) for variant in result.variants},
        "Stack": stack,
        "Images": images,
        "Docker engine": machine,
    }
    return {title: facts for title, section in sections.items() if (facts := list(_flattened(section)))}


def _of_variant(variant: VariantResult) -> dict[str, object]:
    stored_first = {"previous": variant.previous, "edits": variant.edits}
    return {
        "artifact_sha256": variant.artifact_sha256,
        **{name: list(map(asdict, files)) for name, files in stored_first.items() if files},
        "snapshot_sha256": variant.snapshot_sha256,
        "server": variant.server,
        **variant.signals,
        "known rewrite": variant.rewrites,
        **(variant.stack or {}),
    }


def _flattened(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _flattened(member, f"{name} {key.replace('_', ' ')}".strip())
    elif isinstance(value, list) and any(isinstance(member, dict) for member in value):
        for member in value:
            yield name, ", ".join(map(" ".join, _flattened(member)))
    elif isinstance(value, list):
        yield name, ", ".join(map(str, value)) or "none"
    elif value is not None and value != "":
        yield name, value if isinstance(value, str) else compact(value)
