"""One side of a diff: what a producer emitted, as its bundles or its plain files show it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gate.evidence.bundle import MANIFEST, SUMMARY, find_bundles, find_emitted_files, is_bundle
from gate.evidence.history.runs import RecordedRun, RunRecord, require_text
from gate.findings import Code
from gate.text import plural

FILE_VARIANT = "file"

# With any other error in `check`, a record may be absent only because its proposal could not be read.
_WHOLLY_READ = {str(code) for code in (Code.PROFILE_MISMATCH, Code.NOT_CANONICAL, Code.NOT_DETERMINISTIC)}


@dataclass
class VariantContents:
    """What one variant holds. Records give a hash for each aspect, and a file gives its value."""

    path: Path | None = None  # of the metadata itself, if that was kept
    run: RecordedRun | None = None
    gap: str | None = None  # why this is not the whole file
    unverified: int = 0
    aspects: dict[tuple[str, str], Any] = field(default_factory=dict)
    edges: set[tuple[str, str, str]] = field(default_factory=set)


@dataclass
class Side:
    """A file, a folder of files, a bundle, or several that share out the variants as a CI matrix does."""

    path: Path
    runs: list[RecordedRun] = field(default_factory=list)
    variants: dict[str, VariantContents] = field(default_factory=dict)
    volatile: list[str] = field(default_factory=list)

    @property
    def is_of_no_variant(self) -> bool:
        return not self.runs or self.runs[0].subject_kind == "file"

    @classmethod
    def read(cls, path: Path) -> "Side":
        if not _holds_a_bundle(path):
            return cls(path, variants={FILE_VARIANT: VariantContents(path)})
        side = cls(path, [RecordedRun.read(bundle) for bundle in find_bundles([path])])
        several = Code.USAGE.error(f"{path} holds {plural(len(side.runs), 'run')}; name the one to compare")
        if len({(run.subject_sha256, run.profile_sha256) for run in side.runs}) > 1:
            raise several
        for run in side.runs:
            summary, records, kept = (
                run.bundle.summary(),
                run.records(),
                find_emitted_files(run.bundle.folder),
            )
            side.volatile = kept.volatile.paths
            with run.bundle.as_written(SUMMARY):
                for variant in summary["variants"]:
                    if (name := require_text(variant["name"])) in side.variants:
                        raise several
                    side.variants[name] = _recorded(run, records, summary, variant)
                    side.variants[name].path = kept.files.get(name)
        return side


def _holds_a_bundle(path: Path) -> bool:
    """A damaged one counts."""
    return any(
        is_bundle(Path(folder)) or {MANIFEST, SUMMARY} <= set(files) for folder, _, files in os.walk(path)
    )


def _recorded(
    run: RecordedRun, records: Sequence[RunRecord], summary: Mapping[str, Any], variant: Mapping[str, Any]
) -> VariantContents:
    own = [record for record in records if record.variant == variant["name"]]
    found = VariantContents(run=run, unverified=int(variant["unverified"]))
    for record in own:
        if record.kind == "aspect":
            found.aspects[record.urn or "", record.name] = record.sha256
        found.edges.update((record.urn or "", record.name, target) for target in record.targets)
    check = next((each.status for each in own if (each.kind, each.name) == ("step", "check")), "not-run")
    errors = {
        require_text(finding["code"])
        for finding in summary["findings"]
        if (finding["severity"], finding.get("variant"), finding.get("step"))
        == ("error", variant["name"], "check")
    }
    if check not in ("passed", "failed"):
        found.gap = "its run ended before the file was checked"
    elif check == "failed" and not (found.aspects and errors <= _WHOLLY_READ):
        found.gap = f"its file failed the offline checks with {', '.join(sorted(errors))}"
    return found
