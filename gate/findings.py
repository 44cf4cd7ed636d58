"""Defines findings: their codes, each with its exit status and its advice."""

import enum
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from gate.text import did_you_mean

Severity = Literal["error", "warning"]
Label = Literal["error", "warning", "allowed"]
Place = tuple[str | None, str | None, str | None, str | None]  # an aspect, a path, `expected` and `observed`


class Exit(enum.IntEnum):
    """The exit statuses of `gms-gate`."""

    PASSED = 0
    WRONG = 1  # the producer, its file, or what DataHub stored is wrong
    USAGE = 2  # the invocation or the profile is wrong
    UNFIT = 3  # the machine or the stack could not do the job
    RESIDUE = 4  # teardown is not proven
    SIGINT = 130
    SIGTERM = 143


# Marks a check that goes beyond the specification, so that `--allow` may turn its finding into a warning.
WAIVABLE = True


@enum.unique
class Code(str, enum.Enum):
    """The stable code of a kind of finding, with its exit status and the advice on what to do next.

    A member compares, hashes, sorts and prints as its plain string, which `gate.check` promises its callers.
    A new code also needs an entry in gate/cli/explanations.
    """

    _value_: str
    status: Exit
    advice: str
    waivable: bool

    def __new__(cls, code: str, status: Exit, advice: str, waivable: bool = False) -> "Code":
        member = str.__new__(cls, code)
        member._value_ = code
        member.status = status
        member.advice = advice
        member.waivable = waivable
        return member

    def __str__(self) -> str:
        return self._value_

    def __repr__(self) -> str:
        return repr(self._value_)

    def finding(self, message: str, severity: Severity = "error", /, **details: Any) -> "Finding":
        """Build a finding with this code. It is an error unless `severity` says otherwise."""
        return Finding(self, severity, message, **details)

    def warning(self, message: str, /, **details: Any) -> "Finding":
        """Build a warning with this code."""
        return Finding(self, "warning", message, **details)

    def error(self, message: str, **details: Any) -> "GateError":
        """Build an exception that carries one error with this code, for the caller to raise."""
        return GateError([self.finding(message, **details)])

    # fmt: off
    # The invocation
    USAGE = ("usage", Exit.USAGE,
        "Correct the command line; `--help` lists what it takes.")
    TOKEN_REFUSED = ("token-refused", Exit.USAGE,
        "Remove it. The gate starts its own DataHub, which needs no credential.")
    PROFILE_INVALID = ("profile-invalid", Exit.USAGE,
        "Correct the profile; docs/reference/profiles.md lists its keys.")
    LOCK_INVALID = ("lock-invalid", Exit.USAGE,
        "Restore the lock from version control, or refresh and review it.")
    WHEEL_COUNT = ("wheel-count", Exit.USAGE,
        "Give `--wheel` exactly one wheel, or a folder that holds exactly one.")
    CONFIG_INVALID = ("config-invalid", Exit.USAGE,
        "Correct `[tool.gms-gate]`; docs/check.md lists its keys.")
    BASELINE_INVALID = ("baseline-invalid", Exit.USAGE,
        "Restore the baseline, or write it afresh with `--update-baseline`.")

    # The machine
    PYTHON_MISSING = ("python-missing", Exit.UNFIT,
        "Install it with `uv python install 3.10` or `pyenv install 3.10`.")
    INSTALL_FAILED = ("install-failed", Exit.UNFIT,
        "Check the network and your index, proxy and certificate settings.")
    CLI_VERSION = ("cli-version", Exit.UNFIT,
        "Delete the CLI's environment from the gate's cache; it is installed afresh.")
    EVIDENCE_UNWRITABLE = ("evidence-unwritable", Exit.UNFIT,
        "Free some space, or give `--evidence` a folder you can write to.")
    OUT_OF_TIME = ("out-of-time", Exit.UNFIT,
        "See which step took the time. Gate one `--variant` a run on a slow machine.")
    MACHINE_ERROR = ("machine-error", Exit.UNFIT,
        "Check free memory, and the temporary and cache folders.")
    INTERNAL_ERROR = ("internal-error", Exit.UNFIT,
        "This is a fault in the gate. Please report it with the evidence.")
    INTERRUPTED = ("interrupted", Exit.SIGINT,
        "Run it again; an interrupted run proves nothing.")
    TERMINATED = ("terminated", Exit.SIGTERM,
        "Run it again; if CI stopped the job, give it more time.")

    # The wheel and its command
    WHEEL_INVALID = ("wheel-invalid", Exit.WRONG,
        "Rebuild the wheel, for Python 3.10 or for the profile's `python`.")
    DEPENDENCIES_BROKEN = ("dependencies-broken", Exit.WRONG,
        "Correct the requirements, or the profile's `python`, until `pip check` is clean.")
    SDK_PRESENT = ("sdk-present", Exit.WRONG,
        "Drop the dependency, or set `allow_sdk` in a profile of your own.")
    RESOLVES_OUTSIDE = ("resolves-outside", Exit.WRONG,
        "Gate a regular wheel: not an editable one, and none that extends the path.")
    COMMAND_MISSING = ("command-missing", Exit.WRONG,
        "Declare the console script, or name it as `executable` in the profile.")
    PRODUCER_FAILED = ("producer-failed", Exit.WRONG,
        "Read the command's own error, or run it yourself with the same inputs.")
    PRODUCER_TIMEOUT = ("producer-timeout", Exit.WRONG,
        "Find out what it waits for, or raise `deadlines.generate`.")
    PRODUCER_FLOODED = ("producer-flooded", Exit.WRONG,
        "Write metadata to the output file, and keep the log short.")
    PRODUCER_LEFT_CHILD = ("producer-left-child", Exit.WRONG,
        "Make the command wait for every process that it starts.")
    PRODUCER_NETWORK = ("producer-network", Exit.WRONG,
        "Keep the export offline, or set `network` in a profile of your own.")
    INPUT_CHANGED = ("input-changed", Exit.WRONG,
        "Make the command leave its inputs as it found them.")
    ARTIFACT_MISSING = ("artifact-missing", Exit.WRONG,
        "Make the command write a regular file at the profile's `{output}`.")
    ARTIFACT_CHANGED = ("artifact-changed", Exit.WRONG,
        "Find out what wrote to the read-only artifact during the run.")
    NOT_DETERMINISTIC = ("not-deterministic", Exit.WRONG,
        "Remove the clock or the unordered set, or list the path as `volatile`.")
    NOT_CANONICAL = ("not-canonical", Exit.WRONG,
        "Write UTF-8 with sorted keys, a two-space indent and one final newline.")
    SENTINEL_LEAKED = ("sentinel-leaked", Exit.WRONG,
        "Keep that part of the input out of the metadata.")
    PROFILE_MISMATCH = ("profile-mismatch", Exit.WRONG,
        "Fix the producer; if the change is meant, run `gms-gate init --update` and review the profile.")

    # The metadata file
    FILE_UNREADABLE = ("file-unreadable", Exit.WRONG,
        "Save the file as one JSON array in UTF-8.")
    FILE_TOO_LARGE = ("file-too-large", Exit.WRONG,
        "Split the file, or flatten the value that nests so deep.")
    DUPLICATE_KEY = ("duplicate-key", Exit.WRONG,
        "Write each key once; a reader keeps only the last.")
    NO_RECORDS = ("no-records", Exit.WRONG,
        "Find out why the producer wrote nothing.")
    NOTHING_VERIFIED = ("nothing-verified", Exit.WRONG,
        "Fix the findings that you allowed, so that at least one record can be read back.")
    FILE_SKIPPED = ("file-skipped", Exit.WRONG,
        "Save one uncompressed JSON array, without a BOM, under a name ending in `.json`.", WAIVABLE)
    RECORD_INVALID = ("record-invalid", Exit.WRONG,
        "Write each record as a change proposal or a snapshot.")
    WRONG_TYPE = ("wrong-type", Exit.WRONG,
        "Give the field a value of the type that DataHub's model declares.")
    MISSING_FIELD = ("missing-field", Exit.WRONG,
        "Add the field; DataHub's model requires it.")
    SDK_REWRITE = ("sdk-rewrite", Exit.WRONG,
        "Write the value exactly as the pinned SDK would send it.")
    UNKNOWN_ENTITY_TYPE = ("unknown-entity-type", Exit.WRONG,
        "Use an entity type that this release of DataHub has.", WAIVABLE)
    UNKNOWN_ASPECT = ("unknown-aspect", Exit.WRONG,
        "Use an aspect that this release of DataHub has.", WAIVABLE)
    ASPECT_NOT_OF_ENTITY = ("aspect-not-of-entity", Exit.WRONG,
        "Move the aspect to an entity type that has it.", WAIVABLE)
    UNKNOWN_FIELD = ("unknown-field", Exit.WRONG,
        "Rename or remove the field; it is dropped silently.", WAIVABLE)
    VALUE_LOST = ("value-lost", Exit.WRONG,
        "Write the value in a form that the CLI and the server keep unchanged.", WAIVABLE)
    NOT_SEARCHABLE = ("not-searchable", Exit.WRONG,
        "Shorten the text to 32,766 bytes, or search will not find the entity by it.", WAIVABLE)
    URN_INVALID = ("urn-invalid", Exit.WRONG,
        "Use a URN of the right type, with `(`, `)` and `,` escaped in its parts.", WAIVABLE)
    FIELD_PATH_INVALID = ("field-path-invalid", Exit.WRONG,
        "Give every column a path of its own.", WAIVABLE)
    OVERWRITTEN = ("overwritten", Exit.WRONG,
        "Merge the two, use a PATCH, or give each point its own `messageId`.", WAIVABLE)
    PROPERTY_UNDEFINED = ("property-undefined", Exit.WRONG,
        "Put the definition in a file of its own and `--preload` it.", WAIVABLE)
    WRITE_REFUSED = ("write-refused", Exit.WRONG,
        "Change the proposal so that the server's validators accept it.", WAIVABLE)
    UNVERIFIABLE = ("unverifiable", Exit.WRONG,
        "Write it as an UPSERT, or accept the gap with `--allow unverifiable`.", WAIVABLE)
    NEAR_MISS_TARGET = ("near-miss-target", Exit.WRONG,
        "Build the edge's target as the dataset's own URN is built.", WAIVABLE)
    COLUMN_NOT_IN_SCHEMA = ("column-not-in-schema", Exit.WRONG,
        "Name the column as its dataset's schema does.", WAIVABLE)
    COLUMN_WITHOUT_TABLE_EDGE = ("column-without-table-edge", Exit.WRONG,
        "State the edge between the two datasets as well.", WAIVABLE)
    TIME_IN_SECONDS = ("time-in-seconds", Exit.WRONG,
        "Give the time in milliseconds since 1970, or 0 if it is unknown.", WAIVABLE)
    PARENT_CYCLE = ("parent-cycle", Exit.WRONG,
        "Take the parent away from the entity that is the root.", WAIVABLE)
    BROWSE_PATH_WRONG = ("browse-path-wrong", Exit.WRONG,
        "Emit `browsePathsV2` with each container's URN once, in order.", WAIVABLE)
    PLATFORM_CONTRADICTED = ("platform-contradicted", Exit.WRONG,
        "Name the same platform in the aspect as in the URN.", WAIVABLE)
    RUN_WITHOUT_PARENT = ("run-without-parent", Exit.WRONG,
        "Set `parentTemplate` to the job or the flow that ran.", WAIVABLE)
    URN_PREFIXED_TWICE = ("urn-prefixed-twice", Exit.WRONG,
        "Use the inner URN as it is, without building another on it.", WAIVABLE)
    KEY_CONTRADICTS_URN = ("key-contradicts-urn", Exit.WRONG,
        "Correct the URN if the key is right. Otherwise leave the key aspect out.", WAIVABLE)
    SIBLINGS_EMPTY = ("siblings-empty", Exit.WRONG,
        "Leave the aspect out, or name the sibling in it.", WAIVABLE)
    OWNER_LISTED_TWICE = ("owner-listed-twice", Exit.WRONG,
        "List the owner once for each type; a bare `type` equals its system `typeUrn`.", WAIVABLE)
    COLUMN_BEFORE_PARENT = ("column-before-parent", Exit.WRONG,
        "List each column before the columns that are nested in it.", WAIVABLE)
    NULL_IN_NAME = ("null-in-name", Exit.WRONG,
        "Supply the missing part of the name, or emit nothing about this dataset.", WAIVABLE)
    NAME_USED_AS_ID = ("name-used-as-id", Exit.WRONG,
        "Build the URN from the entity's id, not from its name.", WAIVABLE)
    GRAPHQL_UNREADABLE = ("graphql-unreadable", Exit.WRONG,
        "Use a value that the enum of DataHub's GraphQL schema has.", WAIVABLE)
    STATISTIC_IMPOSSIBLE = ("statistic-impossible", Exit.WRONG,
        "Correct the calculation, or leave out a number that is unknown.", WAIVABLE)
    TIME_FAR_AHEAD = ("time-far-ahead", Exit.WRONG,
        "Give the time at which it happened, in milliseconds since 1970.", WAIVABLE)
    BASELINE_STALE = ("baseline-stale", Exit.WRONG,
        "Drop the entries of fixed findings with `--update-baseline`.", WAIVABLE)

    # An upgrade
    ASPECT_EMPTIED = ("aspect-emptied", Exit.WRONG,
        "Find out why the producer emits nothing here. If that is meant, pass `--allow aspect-emptied`.",
        WAIVABLE)
    VALUES_DROPPED = ("values-dropped", Exit.WRONG,
        "Emit them again, unless they are gone from the source too.", WAIVABLE)
    CATALOG_DELETED = ("catalog-deleted", Exit.WRONG,
        "Check that the producer can read its source. If this is meant, pass `--allow catalog-deleted`.",
        WAIVABLE)
    CATALOG_LEFT_BEHIND = ("catalog-left-behind", Exit.WRONG,
        "Check that the producer can read its source, and that `--previous` is this producer's output.",
        WAIVABLE)
    EDIT_ERASED = ("edit-erased", Exit.WRONG,
        "Send a PATCH of what the producer owns, not the whole aspect.", WAIVABLE)
    ENTITY_RENAMED = ("entity-renamed", Exit.WRONG,
        "Keep the URN, or migrate the old entity and soft-delete it.", WAIVABLE)
    ENTITY_LEFT_BEHIND = ("entity-left-behind", Exit.WRONG,
        "Emit it again, or soft-delete it with `status.removed`.", WAIVABLE)
    ASPECT_LEFT_BEHIND = ("aspect-left-behind", Exit.WRONG,
        "Emit it again, or clear it and pass `--allow aspect-emptied` (for a part, `values-dropped`).",
        WAIVABLE)
    COLUMN_STRANDED = ("column-stranded", Exit.WRONG,
        "Keep the column's path, or move what still names it.", WAIVABLE)

    # The stack
    PREFLIGHT = ("preflight", Exit.UNFIT,
        "Provide what is missing. `rehearse`, and `serve` or `pytest` on the stand-in, need no Docker.")
    UPSTREAM_UNAVAILABLE = ("upstream-unavailable", Exit.UNFIT,
        "Download the file yourself and give it with `--upstream-compose`.")
    UPSTREAM_CHECKSUM = ("upstream-checksum", Exit.UNFIT,
        "Use the Compose file of the locked commit, byte for byte.")
    IMAGE_UNAVAILABLE = ("image-unavailable", Exit.UNFIT,
        "Check the network and `docker login`, or name a mirror with `--lock`.")
    IMAGE_MISMATCH = ("image-mismatch", Exit.UNFIT,
        "The registry's image is not the locked one. Review the lock.")
    TOPOLOGY = ("topology", Exit.UNFIT,
        "Restore the overlay in compose/, and use Compose 2.24.4 or newer.")
    STORE_UNHEALTHY = ("store-unhealthy", Exit.UNFIT,
        "Read the service's log in the evidence; it may be short of memory.")
    SYSTEM_UPDATE_FAILED = ("system-update-failed", Exit.UNFIT,
        "Read its log in the evidence; it may be short of memory.")
    SERVER_DOWN = ("server-down", Exit.UNFIT,
        "Read the logs in the evidence; a service may be short of memory.")
    SERVER_IDENTITY = ("server-identity", Exit.UNFIT,
        "GMS must be the locked release, at the locked commit. Review the lock.")
    SERVER_PROTOCOL = ("server-protocol", Exit.UNFIT,
        "GMS does not answer as its release should. Read its log in the evidence.")
    DIAGNOSTICS_INCOMPLETE = ("diagnostics-incomplete", Exit.UNFIT,
        "Check that the Docker engine still answers.")
    ENGINE_UNAVAILABLE = ("engine-unavailable", Exit.UNFIT,
        "If this machine runs Docker, start its engine and run `clean` again.")
    TEARDOWN = ("teardown", Exit.RESIDUE,
        "Release what still uses them, then run `gms-gate clean`.")

    # Ingestion and read-back
    INGEST_FAILED = ("ingest-failed", Exit.WRONG,
        "Read the CLI's own report in the evidence.")
    INGEST_TIMEOUT = ("ingest-timeout", Exit.UNFIT,
        "The CLI was probably retrying. Read its log and the GMS log in the evidence.")
    READ_REFUSED = ("read-refused", Exit.WRONG,
        "Check the URN, then read the GMS log in the evidence.")
    ASPECT_MISSING = ("aspect-missing", Exit.WRONG,
        "Fix the proposal that the server rejected. If its log gives no reason, suspect the server.")
    ASPECT_DIFFERS = ("aspect-differs", Exit.WRONG,
        "Emit the value in the form that DataHub stores.")
    ASPECT_UNEXPECTED = ("aspect-unexpected", Exit.WRONG,
        "GMS returned what was not asked for. Read its log in the evidence.")
    WRITE_LATE = ("write-late", Exit.UNFIT,
        "The server is too slow for the deadline. Give it more CPU and memory.")
    EDGE_MISSING = ("edge-missing", Exit.WRONG,
        "Check the edge's target, then look for index errors in the GMS log.")
    EDGE_EXTRA = ("edge-extra", Exit.WRONG,
        "Find the proposal that states this edge, or the earlier one that left it.")
    EDGE_DUPLICATE = ("edge-duplicate", Exit.WRONG,
        "Find the proposals that state this edge twice.")
    REPLAY_CHANGED = ("replay-changed", Exit.WRONG,
        "Make a second ingestion of the same file change nothing.")
    RELATIONSHIP_DIFFERS = ("relationship-differs", Exit.WRONG,
        "Check the target, then look for index errors in the GMS log.", WAIVABLE)
    POINT_DIFFERS = ("point-differs", Exit.WRONG,
        "Check the point's timestamp, partition and message id.", WAIVABLE)
    REPLAY_UNPROCESSED = ("replay-unprocessed", Exit.WRONG,
        "Look for consumer errors in the GMS log.", WAIVABLE)
    CONSUMERS_LAGGING = ("consumers-lagging", Exit.UNFIT,
        "The consumers are stuck or slow. Read the GMS log.", WAIVABLE)
    WRITE_UNANSWERED = ("write-unanswered", Exit.UNFIT,
        "Send the write again until it is answered. Read the GMS log if it never is.")
    MODEL_DISAGREES = ("model-disagrees", Exit.UNFIT,
        "Please report it, with the file that this run wrote.")

    # The stand-in
    NOT_MODELLED = ("not-modelled", Exit.UNFIT,
        "Run this on DataHub itself, with `gms-gate serve --real` or `pytest --gms real`.", WAIVABLE)
    RECORDING_DIFFERS = ("recording-differs", Exit.WRONG,
        "Please report it, with the file that this run wrote.")

    # Locks
    REGISTRY_FAILED = ("registry-failed", Exit.UNFIT,
        "Check the network and any mirror, then try again. No lock was changed.")
    LOCK_DRIFT = ("lock-drift", Exit.WRONG,
        "Review what moved, then accept it with `nox -s review -- --accept`.")

    # Evidence bundles
    BUNDLE_DAMAGED = ("bundle-damaged", Exit.WRONG,
        "Use the bundle exactly as the gate wrote it.")
    BUNDLE_FAILED = ("bundle-failed", Exit.WRONG,
        "Open the bundle's report.html and fix its findings.")
    BUNDLES_MIXED = ("bundles-mixed", Exit.WRONG,
        "Give bundles of one profile and one wheel, and of one lock for each release.")
    VARIANT_MISSING = ("variant-missing", Exit.WRONG,
        "Gate the missing variant, and give its bundle too.")
    REQUIREMENT_UNMET = ("requirement-unmet", Exit.WRONG,
        "Gate a real wheel under the unaltered profile, with `gms-gate run`.")

    # Data contracts
    CONTRACT_INVALID = ("contract-invalid", Exit.WRONG,
        "Correct the contract against ODCS 3.1.0.")
    CONTRACT_REPEATED = ("contract-repeated", Exit.WRONG,
        "Give each contract an `id` or a `version` of its own, or keep them in separate folders.")
    CONTRACT_UNBOUND = ("contract-unbound", Exit.WRONG,
        "Name a dataset of this run in its `servers` or its `datahubUrn`.", WAIVABLE)
    CONTRACT_BROKEN = ("contract-broken", Exit.WRONG,
        "Make the producer emit what the contract promises.", WAIVABLE)
    CONTRACT_NOT_MEASURED = ("contract-not-measured", Exit.WRONG,
        "Emit the aspect that would measure the rule.", WAIVABLE)
    # fmt: on


CODES = {str(code): code for code in Code}

# Names a finding within one report, by its code, URN, aspect and JSON path.
FindingKey = tuple[Code, str | None, str | None, str | None]


@dataclass(frozen=True)
class Finding:
    """Something that DataHub would lose, refuse or show wrongly, or that kept the gate from finding out.

    This class is public as `gate.Finding`, so the fields up to `observed` keep their names and their order.
    """

    code: Code
    severity: Severity
    message: str
    file: str | None = None
    line: int | None = None
    record: int | None = None  # counted from 0, as the official CLI counts
    urn: str | None = None
    aspect: str | None = None
    path: str | None = None  # a JSON path inside the aspect, such as $.fields[0].fieldPath
    expected: str | None = None
    observed: str | None = None
    variant: str | None = field(default=None, repr=False)
    step: str | None = field(default=None, repr=False)
    output: str | None = field(default=None, repr=False)  # lines quoted from another program
    allowed: bool = field(default=False, repr=False)  # `--allow` turned it into a warning
    # What to do about this very cause, where the advice of its code would be wrong or vague.
    cure: str | None = field(default=None, repr=False, compare=False)
    # The finding that this one only follows from. `fold` moves it into that one's `consequences`.
    follows: FindingKey | None = field(default=None, repr=False, compare=False)
    consequences: tuple["Finding", ...] = field(default=(), repr=False)
    consequences_omitted: int = field(default=0, repr=False)  # over the limit, and only counted
    # The next two are for the baseline, which must notice any further loss behind the same finding.
    further: Sequence[Place] = field(default=(), repr=False, compare=False)  # the other values that it covers
    lost_with: Sequence[Any] = field(default=(), repr=False, compare=False)  # the proposals of its lost batch

    @property
    def key(self) -> FindingKey:
        """The name by which another finding says that it `follows` from this one."""
        return self.code, self.urn, self.aspect, self.path

    @property
    def label(self) -> Label:
        """The word that the finding is shown with: its severity, or "allowed"."""
        return "allowed" if self.allowed else self.severity

    @property
    def advice(self) -> str | None:
        """Return what to do next: the cure for the finding's cause, or else the advice of its code.

        Return None if the user allowed the code, and for a warning about the machine that has no cure.
        """
        if self.allowed:
            return None
        is_about_machine = self.severity == "warning" and self.code.status is Exit.UNFIT
        return self.cure or (None if is_about_machine else self.code.advice)

    def as_consequence_of(self, cause: "Finding") -> "Finding":
        """Return this finding, marked as following from `cause`, and with a cure that points there."""
        cure = f"This only follows from a finding of `{cause.code}`. Mend that one, even if it is accepted."
        return replace(self, follows=cause.follows or cause.key, cure=cure)

    def to_json(self) -> dict[str, Any]:
        """Return the finding as a dict for JSON, with its advice and without the fields that are None."""
        fields = vars(self) | {"code": str(self.code), "advice": self.advice}
        del fields["cure"], fields["follows"], fields["further"], fields["lost_with"]
        fields["consequences"] = [finding.to_json() for finding in self.consequences] or None
        fields["consequences_omitted"] = self.consequences_omitted or None
        return {name: value for name, value in fields.items() if value is not None}


class GateError(Exception):
    """Ends a step or a command with findings that are ready to show."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)
        super().__init__("; ".join(finding.message for finding in self.findings[:3]))


def code_named(name: str) -> Code:
    """Return the finding code with this name, or raise a usage error that suggests the nearest name."""
    if name not in CODES:
        raise Code.USAGE.error(f"there is no finding code `{name}`{did_you_mean(name, CODES)}")
    return CODES[name]


def waivable_code(name: str) -> Code:
    """Return the code for `--allow NAME`, or raise a usage error if that code may not be allowed."""
    code = code_named(name)
    if not code.waivable:
        raise Code.USAGE.error(f"`{name}` cannot be allowed: the specification requires that check")
    return code


def exit_status(findings: Iterable[Finding]) -> Exit:
    """Return the process's exit status for these findings, which is 0 if none of them is an error.

    Among several errors, a teardown that may have left something behind decides first, then an interruption,
    then `server-down`, and otherwise the first error.
    """
    codes = [finding.code for finding in findings if finding.severity == "error"]
    statuses = [code.status for code in codes]
    overriding: list[Exit] = [Exit.RESIDUE, Exit.SIGINT, Exit.SIGTERM]
    if Code.SERVER_DOWN in codes:  # a dying service may lose writes before it is seen to be dead
        overriding.append(Exit.UNFIT)
    for status in overriding:
        if status in statuses:
            return status
    return statuses[0] if statuses else Exit.PASSED
