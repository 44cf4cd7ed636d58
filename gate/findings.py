"""Every kind of finding: its stable code, its exit status and what to do next."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from gate.text import did_you_mean

Severity = Literal["error", "warning"]


class Exit(enum.IntEnum):
    PASSED = 0
    WRONG = 1  # the producer, its file, or what DataHub stored
    USAGE = 2  # the invocation or the profile
    UNFIT = 3  # the machine or the stack
    RESIDUE = 4  # teardown is not proven
    SIGINT = 130
    SIGTERM = 143


# A finding that goes beyond the specification, and that `--allow` may turn into a warning.
WAIVABLE = True


@enum.unique
class Code(enum.Enum):
    def __init__(self, status: Exit, advice: str, waivable: bool = False) -> None:
        self.status, self.advice, self.waivable = status, advice, waivable

    def __str__(self) -> str:
        return self.name.lower().replace("_", "-")

    def finding(self, message: str, **details: Any) -> "Finding":
        return Finding(self, message, **details)

    def warning(self, message: str, **details: Any) -> "Finding":
        return Finding(self, message, "warning", **details)

    def error(self, message: str, **details: Any) -> "GateError":
        return GateError([self.finding(message, **details)])

    # The invocation
    USAGE = Exit.USAGE, "Correct the command line; `--help` lists what it takes."
    TOKEN_REFUSED = Exit.USAGE, "Remove it. The gate starts its own DataHub, which needs no credential."
    PROFILE_INVALID = Exit.USAGE, "Correct the profile; docs/profiles.md lists its keys."
    LOCK_INVALID = Exit.USAGE, "Restore the lock from version control, or refresh and review it."
    WHEEL_COUNT = Exit.USAGE, "Give `--wheel` exactly one wheel, or a folder that holds exactly one."
    CONFIG_INVALID = Exit.USAGE, "Correct `[tool.gms-gate]`; docs/check.md lists its keys."
    BASELINE_INVALID = Exit.USAGE, "Restore the baseline, or write it afresh with `--update-baseline`."

    # The machine
    PYTHON_MISSING = Exit.UNFIT, "Install it with `uv python install 3.10` or `pyenv install 3.10`."
    INSTALL_FAILED = Exit.UNFIT, "Check the network and your index, proxy and certificate settings."
    CLI_VERSION = Exit.UNFIT, "Delete the CLI's environment from the gate's cache; it is installed afresh."
    EVIDENCE_UNWRITABLE = Exit.UNFIT, "Free some space, or give `--evidence` a folder you can write to."
    OUT_OF_TIME = Exit.UNFIT, "See which step took the time. Gate one `--variant` a run on a slow machine."
    MACHINE_ERROR = Exit.UNFIT, "Check free memory, and the temporary and cache folders."
    INTERNAL_ERROR = Exit.UNFIT, "This is a fault in the gate. Please report it with the evidence."
    INTERRUPTED = Exit.SIGINT, "Run it again; an interrupted run proves nothing."
    TERMINATED = Exit.SIGTERM, "Run it again; if CI stopped the job, give it more time."

    # The wheel and its command
    WHEEL_INVALID = Exit.WRONG, "Rebuild the wheel, for Python 3.10 or for the profile's `python`."
    DEPENDENCIES_BROKEN = (
        Exit.WRONG,
        "Correct the requirements, or the profile's `python`, until `pip check` is clean.",
    )
    SDK_PRESENT = Exit.WRONG, "Drop the dependency, or set `allow_sdk` in a profile of your own."
    RESOLVES_OUTSIDE = (
        Exit.WRONG,
        "Gate a regular wheel: not an editable one, and none that extends the path.",
    )
    COMMAND_MISSING = Exit.WRONG, "Declare the console script, or name it as `executable` in the profile."
    PRODUCER_FAILED = Exit.WRONG, "Read the command's own error, or run it yourself with the same inputs."
    PRODUCER_TIMEOUT = Exit.WRONG, "Find out what it waits for, or raise `deadlines.generate`."
    PRODUCER_FLOODED = Exit.WRONG, "Write metadata to the output file, and keep the log short."
    PRODUCER_LEFT_CHILD = Exit.WRONG, "Make the command wait for every process that it starts."
    PRODUCER_NETWORK = Exit.WRONG, "Keep the export offline, or set `network` in a profile of your own."
    INPUT_CHANGED = Exit.WRONG, "Make the command leave its inputs as it found them."
    ARTIFACT_MISSING = Exit.WRONG, "Make the command write a regular file at the profile's `{output}`."
    ARTIFACT_CHANGED = Exit.WRONG, "Find out what wrote to the read-only artifact during the run."
    NOT_DETERMINISTIC = Exit.WRONG, "Remove the clock or the unordered set, or list the path as `volatile`."
    NOT_CANONICAL = Exit.WRONG, "Write UTF-8 with sorted keys, a two-space indent and one final newline."
    SENTINEL_LEAKED = Exit.WRONG, "Keep that part of the input out of the metadata."
    PROFILE_MISMATCH = Exit.WRONG, "Mend the producer; if the change is meant, review it into the profile."

    # The metadata file
    FILE_UNREADABLE = Exit.WRONG, "Save the file as one JSON array in UTF-8."
    FILE_TOO_LARGE = Exit.WRONG, "Split the file, or flatten the value that nests so deep."
    DUPLICATE_KEY = Exit.WRONG, "Write each key once; a reader keeps only the last."
    NO_RECORDS = Exit.WRONG, "Find out why the producer wrote nothing."
    NOTHING_VERIFIED = Exit.WRONG, "Mend what was allowed, so that at least one record can be read back."
    FILE_SKIPPED = (
        Exit.WRONG,
        "Save one uncompressed JSON array, without a BOM, under a name ending in `.json`.",
        WAIVABLE,
    )
    RECORD_INVALID = Exit.WRONG, "Write each record as a change proposal or a snapshot."
    WRONG_TYPE = Exit.WRONG, "Give the field a value of the type that DataHub's model declares."
    MISSING_FIELD = Exit.WRONG, "Add the field; DataHub's model requires it."
    SDK_REWRITE = Exit.WRONG, "Write the value exactly as the pinned SDK would send it."
    UNKNOWN_ENTITY_TYPE = Exit.WRONG, "Use an entity type of DataHub v1.7.0.", WAIVABLE
    UNKNOWN_ASPECT = Exit.WRONG, "Use an aspect of DataHub v1.7.0.", WAIVABLE
    ASPECT_NOT_OF_ENTITY = Exit.WRONG, "Move the aspect to an entity type that has it.", WAIVABLE
    UNKNOWN_FIELD = Exit.WRONG, "Rename or remove the field; it is dropped without a word.", WAIVABLE
    VALUE_LOST = Exit.WRONG, "Write the value in a form that survives the trip.", WAIVABLE
    NOT_SEARCHABLE = (
        Exit.WRONG,
        "Shorten the text to 32,766 bytes, or search will not find the entity by it.",
        WAIVABLE,
    )
    URN_INVALID = (
        Exit.WRONG,
        "Use a URN of the right type, with `(`, `)` and `,` escaped in its parts.",
        WAIVABLE,
    )
    FIELD_PATH_INVALID = Exit.WRONG, "Give every column a path of its own.", WAIVABLE
    OVERWRITTEN = Exit.WRONG, "Merge the two, use a PATCH, or give each point its own `messageId`.", WAIVABLE
    PROPERTY_UNDEFINED = Exit.WRONG, "Put the definition in a file of its own and `--preload` it.", WAIVABLE
    WRITE_REFUSED = Exit.WRONG, "Change the proposal so that the server's validators accept it.", WAIVABLE
    UNVERIFIABLE = (
        Exit.WRONG,
        "Write it as an UPSERT, or accept the gap with `--allow unverifiable`.",
        WAIVABLE,
    )
    NEAR_MISS_TARGET = Exit.WRONG, "Build the edge's target as the dataset's own URN is built.", WAIVABLE
    COLUMN_NOT_IN_SCHEMA = Exit.WRONG, "Name the column as its dataset's schema does.", WAIVABLE
    COLUMN_WITHOUT_TABLE_EDGE = Exit.WRONG, "State the edge between the two datasets as well.", WAIVABLE
    TIME_IN_SECONDS = Exit.WRONG, "Give the time in milliseconds since 1970, or 0 if it is unknown.", WAIVABLE
    PARENT_CYCLE = Exit.WRONG, "Take the parent away from the entity that is the root.", WAIVABLE
    BROWSE_PATH_WRONG = Exit.WRONG, "Emit `browsePathsV2` with each container's URN once, in order.", WAIVABLE
    PLATFORM_CONTRADICTED = Exit.WRONG, "Name the same platform in the aspect as in the URN.", WAIVABLE
    RUN_WITHOUT_PARENT = Exit.WRONG, "Set `parentTemplate` to the job or the flow that ran.", WAIVABLE
    URN_PREFIXED_TWICE = Exit.WRONG, "Use the inner URN as it is, without building another on it.", WAIVABLE
    SIBLINGS_EMPTY = Exit.WRONG, "Leave the aspect out, or name the sibling in it.", WAIVABLE
    BASELINE_STALE = Exit.WRONG, "Drop the mended entries with `--update-baseline`.", WAIVABLE

    # An upgrade
    ASPECT_EMPTIED = (
        Exit.WRONG,
        "Find out why the producer emits nothing here. If that is meant, pass `--allow aspect-emptied`.",
        WAIVABLE,
    )
    VALUES_DROPPED = Exit.WRONG, "Emit them again, unless they are gone from the source too.", WAIVABLE
    CATALOG_DELETED = (
        Exit.WRONG,
        "Check that the producer can read its source. If this is meant, pass `--allow catalog-deleted`.",
        WAIVABLE,
    )
    CATALOG_LEFT_BEHIND = (
        Exit.WRONG,
        "Check that the producer can read its source, and that `--previous` is this producer's output.",
        WAIVABLE,
    )
    EDIT_ERASED = Exit.WRONG, "Send a PATCH of what the producer owns, not the whole aspect.", WAIVABLE
    ENTITY_RENAMED = Exit.WRONG, "Keep the URN, or migrate the old entity and soft-delete it.", WAIVABLE
    ENTITY_LEFT_BEHIND = Exit.WRONG, "Emit it again, or soft-delete it with `status.removed`.", WAIVABLE
    ASPECT_LEFT_BEHIND = (
        Exit.WRONG,
        "Emit it again, or clear it and pass `--allow aspect-emptied` (for a part, `values-dropped`).",
        WAIVABLE,
    )
    COLUMN_STRANDED = Exit.WRONG, "Keep the column's path, or move what still names it.", WAIVABLE

    # The stack
    PREFLIGHT = Exit.UNFIT, "Meet these needs, or run `rehearse`, which needs no Docker."
    UPSTREAM_UNAVAILABLE = Exit.UNFIT, "Download the file yourself and give it with `--upstream-compose`."
    UPSTREAM_CHECKSUM = Exit.UNFIT, "Use the Compose file of the locked commit, byte for byte."
    IMAGE_UNAVAILABLE = Exit.UNFIT, "Check the network and `docker login`, or name a mirror with `--lock`."
    IMAGE_MISMATCH = Exit.UNFIT, "The registry's image is not the locked one. Review the lock."
    TOPOLOGY = Exit.UNFIT, "Restore the overlay in compose/, and use Compose 2.24.4 or newer."
    STORE_UNHEALTHY = Exit.UNFIT, "Read the service's log in the evidence; it may be short of memory."
    SYSTEM_UPDATE_FAILED = Exit.UNFIT, "Read its log in the evidence; it may be short of memory."
    SERVER_DOWN = Exit.UNFIT, "Read the logs in the evidence; a service may be short of memory."
    SERVER_IDENTITY = Exit.UNFIT, "Only DataHub v1.7.0 at the locked commit is supported. Review the lock."
    SERVER_PROTOCOL = Exit.UNFIT, "GMS does not answer as v1.7.0 does. Read its log in the evidence."
    DIAGNOSTICS_INCOMPLETE = Exit.UNFIT, "Check that the Docker engine still answers."
    ENGINE_UNAVAILABLE = Exit.UNFIT, "If this machine runs Docker, start its engine and run `clean` again."
    TEARDOWN = Exit.RESIDUE, "Release what still uses them, then run `gms-gate clean`."

    # Ingestion and read-back
    INGEST_FAILED = Exit.WRONG, "Read the CLI's own report in the evidence."
    INGEST_TIMEOUT = (
        Exit.UNFIT,
        "The CLI was probably retrying. Read its log and the GMS log in the evidence.",
    )
    READ_REFUSED = Exit.WRONG, "Check the URN, then read the GMS log in the evidence."
    ASPECT_MISSING = Exit.WRONG, "Mend the proposal that the server rejected; its log gives the reason."
    ASPECT_DIFFERS = Exit.WRONG, "Emit the value in the form that DataHub stores."
    ASPECT_UNEXPECTED = Exit.WRONG, "GMS returned what was not asked for. Read its log in the evidence."
    WRITE_LATE = Exit.UNFIT, "The server is too slow for the deadline. Give it more CPU and memory."
    EDGE_MISSING = Exit.WRONG, "Check the edge's target, then look for index errors in the GMS log."
    EDGE_EXTRA = Exit.WRONG, "Find the proposal that states this edge, or the earlier one that left it."
    EDGE_DUPLICATE = Exit.WRONG, "Find the proposals that state this edge twice."
    REPLAY_CHANGED = Exit.WRONG, "Make a second ingestion of the same file change nothing."
    RELATIONSHIP_DIFFERS = (
        Exit.WRONG,
        "Check the target, then look for index errors in the GMS log.",
        WAIVABLE,
    )
    POINT_DIFFERS = Exit.WRONG, "Check the point's timestamp, partition and message id.", WAIVABLE
    REPLAY_UNPROCESSED = Exit.WRONG, "Look for consumer errors in the GMS log.", WAIVABLE
    CONSUMERS_LAGGING = Exit.UNFIT, "The consumers are stuck or slow. Read the GMS log.", WAIVABLE

    # The stand-in
    NOT_MODELLED = (
        Exit.UNFIT,
        "Test this call against a real DataHub; the stand-in cannot answer it.",
        WAIVABLE,
    )
    RECORDING_DIFFERS = Exit.WRONG, "Please report it, with the file that this run wrote."

    # Locks
    REGISTRY_FAILED = Exit.UNFIT, "Try again later; the lock is untouched."
    LOCK_DRIFT = Exit.WRONG, "Review what moved, then accept it with `nox -s review -- --accept`."

    # Evidence bundles
    BUNDLE_DAMAGED = Exit.WRONG, "Use the bundle exactly as the gate wrote it."
    BUNDLE_FAILED = Exit.WRONG, "Open the bundle's report.html and mend its findings."
    BUNDLES_MIXED = Exit.WRONG, "Give bundles of one profile, one wheel and one lock."
    VARIANT_MISSING = Exit.WRONG, "Gate the missing variant, and give its bundle too."
    REQUIREMENT_UNMET = Exit.WRONG, "Gate a real wheel under the unaltered profile, with `gms-gate run`."

    # Data contracts
    CONTRACT_INVALID = Exit.WRONG, "Correct the contract against ODCS 3.1.0."
    CONTRACT_UNBOUND = (
        Exit.WRONG,
        "Name a dataset of this run in its `servers` or its `datahubUrn`.",
        WAIVABLE,
    )
    CONTRACT_BROKEN = Exit.WRONG, "Make the producer emit what the contract promises.", WAIVABLE
    CONTRACT_NOT_MEASURED = Exit.WRONG, "Emit the aspect that would measure the rule.", WAIVABLE


CODES = {str(code): code for code in Code}


@dataclass(frozen=True)
class Finding:
    code: Code
    message: str
    severity: Severity = "error"
    variant: str | None = None
    step: str | None = None
    file: str | None = None
    record: int | None = None  # counted from 0, as the official CLI counts
    line: int | None = None
    urn: str | None = None
    aspect: str | None = None
    path: str | None = None  # a JSON path, such as $.fields[0].fieldPath
    expected: str | None = None
    observed: str | None = None
    output: str | None = None  # lines quoted from another program
    allowed: bool = False  # an error that `--allow` turned into a warning

    @property
    def advice(self) -> str | None:
        """None where nothing has to be done: for what was allowed, and for a remark on the machine."""
        remark = self.severity == "warning" and self.code.status is Exit.UNFIT
        return None if self.allowed or remark else self.code.advice

    def to_json(self) -> dict[str, Any]:
        fields = vars(self) | {"code": str(self.code), "advice": self.advice}
        return {name: value for name, value in fields.items() if value is not None}


class GateError(Exception):
    """Ends a step or a command with findings that are ready to show."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)
        super().__init__("; ".join(finding.message for finding in self.findings[:3]))


def code_named(name: str) -> Code:
    if name not in CODES:
        raise Code.USAGE.error(f"there is no finding code `{name}`{did_you_mean(name, CODES)}")
    return CODES[name]


def waivable_code(name: str) -> Code:
    """The code behind `--allow NAME`."""
    if not (code := code_named(name)).waivable:
        raise Code.USAGE.error(f"`{name}` cannot be allowed: the specification requires that check")
    return code


def exit_status(findings: Iterable[Finding]) -> Exit:
    """Unproven teardown outranks an interruption, which outranks a lost server, and that the first error."""
    codes = [finding.code for finding in findings if finding.severity == "error"]
    statuses = [code.status for code in codes]
    ranks: list[Exit] = [Exit.RESIDUE, Exit.SIGINT, Exit.SIGTERM]
    if Code.SERVER_DOWN in codes:  # a dying service may lose writes before it is seen to be dead
        ranks.append(Exit.UNFIT)
    urgent = [status for status in ranks if status in statuses]
    return (urgent or statuses or [Exit.PASSED])[0]
