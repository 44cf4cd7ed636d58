"""The result of a run. The summary, the console and every report are views of it.

The evidence stores these fields by name, so renaming one changes the format of a bundle.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gate.findings import Exit, Finding, exit_status

Command = Literal["run", "rehearse", "generate"]
Verdict = Literal["conformant", "partial", "compatible", "rehearsed", "generated", "failed"]
SubjectKind = Literal["wheel", "sample", "file", "requirement", "project", "command"]
ServerKind = Literal["none", "stand-in", "other-images", "official-images"]
Change = Literal["kept", "added", "removed", "stale"]  # a stale edge stays, though no longer emitted
Observation = Literal["observed", "not observed"]


@dataclass
class StepResult:
    """Records how one step of a run went."""

    name: str
    variant: str | None = None
    status: Literal["passed", "failed", "interrupted", "not-run"] = "not-run"
    started: float = 0.0  # seconds into the run
    seconds: float = 0.0
    detail: str = ""

    @property
    def title(self) -> str:
        """Return "variant: name" for the step, or only its name if it belongs to no variant."""
        return f"{self.variant}: {self.name}" if self.variant else self.name


@dataclass(frozen=True)
class EdgeResult:
    """Records what became of one relationship between two entities."""

    source: str
    type: str
    target: str
    state: Literal["verified", "missing", "extra", "unchecked"] | Change
    # What shows an edge to be missing or extra: the read-back, the model of the server, or the profile.
    judged_by: Literal["server", "model", "profile"] = "server"


@dataclass(frozen=True)
class Check:
    """Records the outcome for one aspect, one edge set or one contract rule."""

    kind: Literal["aspect", "edges", "contract"]
    urn: str
    name: str  # the aspect, the relationship type or the rule
    status: Literal["passed", "failed", "not-run", "not-measured"]
    sha256: str  # covers what the producer emitted, without its volatile paths
    targets: tuple[str, ...] = ()  # only an edge set has these


@dataclass(frozen=True)
class Replaced:
    """Names an aspect that people can edit in DataHub, and that the producer overwrites whole."""

    entity_type: str
    aspect: str
    entities: int


@dataclass(frozen=True)
class LineageChange:
    """Records what a release does to one lineage edge."""

    upstream: str
    downstream: str
    state: Change


@dataclass(frozen=True)
class Upgrade:
    """Summarises what a release does to a catalog that already has metadata, apart from the findings."""

    replaced: list[Replaced]  # empty if people's actual edits were given
    lineage: list[LineageChange]  # between entities
    column_lineage: list[LineageChange] = field(default_factory=list)  # between `schemaField` URNs


@dataclass(frozen=True)
class FileFacts:
    """Identifies a file that a run read."""

    name: str
    sha256: str


@dataclass(frozen=True)
class PushFacts:
    """Records that a producer talked to the server under test itself, through the front, and what it sent."""

    requests: list[int]  # of each of its runs
    writes: list[int]  # the proposals in those requests, without its reports on its own run
    unverified_writes: int  # acknowledged requests that the gate cannot interpret, such as most mutations
    unverified_aspects: int  # written aspects of which the read-back can say nothing
    wrote_file: bool  # it only read, and the file that it wrote was ingested by the official CLI


@dataclass
class VariantResult:
    """Records what one variant emitted, and what was verified of it."""

    name: str
    passed: bool = False
    artifact_sha256: str | None = None
    preload_sha256: list[str] = field(default_factory=list)
    previous: list[FileFacts] = field(default_factory=list)  # what the last release wrote
    edits: list[FileFacts] = field(default_factory=list)  # what people then changed
    upgrade: Upgrade | None = None
    records: int = 0
    written: list[int] = field(default_factory=list)  # the number of proposals that each ingestion wrote
    push: PushFacts | None = None
    aspects: int = 0
    points: int = 0  # the values of timeseries aspects
    relationships: int = 0  # those in the file; the edges that a URN implies are checked but not counted
    relationship_types: dict[str, int] = field(default_factory=dict)
    snapshot_sha256: str | None = None
    rewrites: dict[str, int] = field(default_factory=dict)  # each known rewrite, and how often it applied
    unverified: int = 0  # what could not be read back, each of which is also a finding
    undefined_targets: list[str] = field(default_factory=list)  # edge targets that the file does not define
    server: dict[str, str] = field(default_factory=dict)  # address, version, commit
    signals: dict[str, Observation] = field(default_factory=dict)  # replay_run_ids, consumer_lag
    stack: dict[str, Any] | None = None
    # These grow with the file, so the summary leaves them to the records and the page.
    edges: list[EdgeResult] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # by URN, where that does not say the name


@dataclass(frozen=True)
class OwnEnvironment:
    """Identifies the lock file or the virtual environment of the project's own that a producer ran from."""

    kind: Literal["lockfile", "venv"]
    name: str  # the last part of its path
    sha256: str  # covers the lock file, or what the environment's installer recorded of its files
    python: str
    packages: list[str]  # each as `name==version`
    unpinned: list[str]  # the installed packages of which the lock file gives no version


@dataclass
class Subject:
    """Identifies the producer, or the ready file, that a run gates."""

    kind: SubjectKind
    name: str
    sha256: str | None = None  # covers the wheel, file or program, or else the installed files
    distribution: str | None = None
    version: str | None = None
    environment: OwnEnvironment | None = None

    @property
    def caveat(self) -> str | None:
        """Return a sentence for reports on why a run proves less when it tests no wheel of the user's.

        The sample producer, a ready file, a requirement, a project and a command each have one. A wheel has
        None.
        """
        return {
            "sample": "The subject is the gate's own sample producer, not your wheel.",
            "file": "The subject is a ready file: no provenance was proven.",
            "requirement": "The subject is what an index served for a requirement, not a wheel of yours.",
            "project": "The subject was built from a project folder; the wheel that you release may differ.",
            "command": "The subject is a plain command: no provenance was proven.",
        }.get(self.kind)


@dataclass
class ProfileFacts:
    """Identifies the profile of a run."""

    name: str
    sha256: str  # covers the profile and its inputs
    variants: list[str]  # all of the profile's variants, selected or not


@dataclass(frozen=True)
class Policy:
    """Records the rules that the profile and the flags set for a run. Waivers are in `RunResult.allowed`."""

    exact: bool
    strict: bool
    deadlines: dict[str, float]  # as configured; outside an exact profile they grow with the file
    volatile: list[str]
    canonical: bool
    sentinels: int
    expectations: dict[str, list[str]]  # by variant: which of proposals, counts and entities are expected
    python: str
    allow_sdk: bool
    network: str
    pushing: list[str]  # the variants whose command is given a server
    contracts: bool


@dataclass(frozen=True)
class Accepted:
    """Records findings at one place that a baseline has accepted. Times and run ids in it are masked."""

    variant: str  # empty for a file that is gone since the previous release
    code: str  # a finding's, or `lost-with-batch` for a sound write that is lost with a faulty one
    urn: str  # This and the next two are empty where the finding has none.
    aspect: str
    path: str
    count: int


@dataclass(frozen=True)
class BaselineFacts:
    """Records all that a baseline has accepted in a run."""

    name: str
    accepted: list[Accepted]
    left_out: int  # the accepted writes that were not sent, because they would have been refused


@dataclass
class RunResult:
    """Records everything that a run did and found."""

    run_id: str
    command: Command
    gate_version: str
    started_at: str  # UTC, ISO 8601
    seconds: float = 0.0
    verdict: Verdict = "failed"
    server: ServerKind = "none"
    subject: Subject | None = None
    profile: ProfileFacts | None = None
    policy: Policy | None = None
    host: dict[str, str] = field(default_factory=dict)  # platform, python
    cli: dict[str, str] = field(default_factory=dict)  # version, python, lock_sha256
    stack: dict[str, Any] | None = None
    allowed: list[str] = field(default_factory=list)
    baseline: BaselineFacts | None = None  # None if no baseline has accepted anything
    notes: list[str] = field(default_factory=list)  # about input that was taken by default, or left out
    claims: list[str] = field(default_factory=list)  # only if every variant passed on official images
    not_claimed: list[str] = field(default_factory=list)
    departures: list[str] = field(default_factory=list)  # how the run differed from the specification
    steps: list[StepResult] = field(default_factory=list)
    variants: list[VariantResult] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    findings_omitted: int = 0

    @property
    def exit_status(self) -> Exit:
        """Return the exit status, which is never 0 for a failed verdict, even if no finding explains it."""
        return exit_status(self.findings) or (Exit.UNFIT if self.verdict == "failed" else Exit.PASSED)


@dataclass(frozen=True)
class RunReport:
    """Pairs a run's result with the folder of its evidence."""

    result: RunResult
    evidence: Path | None  # None if not even a bare bundle could be written
