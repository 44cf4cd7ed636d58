"""How long each kind of work in a run may take."""

from dataclasses import dataclass, replace

from gate.profile import DEADLINES, Profile

# The slowest rates that a large file is given time for.
_PROPOSALS_SENT_PER_SECOND = 50
_BYTES_SENT_PER_SECOND = 2**19
_PROPOSALS_CONSUMED_PER_SECOND = 5  # a GMS on two cores consumed 20 to 55
# A synchronous write waits for that GMS, where the stand-in answers at once.
_PUSH_SLOWDOWN = 10


@dataclass(frozen=True)
class Deadlines:
    """The deadlines of a run, in seconds. The fields are the keys of a profile's `[deadlines]`."""

    generate: float
    ingest: float
    aspects: float
    relationships: float
    run: float


def compute_deadlines(profile: Profile, proposals: int = 0, size: int = 0) -> Deadlines:
    """Return the time limits of a run's phases, for a file of that many proposals and bytes.

    They start as the defaults. Unless the profile sets `exact`, `ingest` and `run` grow with the file; the
    limits for reading back need not grow, because they then count only time without progress. A limit that
    the profile gives is used as it is.
    """
    deadlines = Deadlines(**DEADLINES)
    if not profile.exact:
        sending = proposals / _PROPOSALS_SENT_PER_SECOND + size / _BYTES_SENT_PER_SECOND
        consuming = proposals / _PROPOSALS_CONSUMED_PER_SECOND
        both_ingestions = 2 * (sending + consuming)
        deadlines = replace(deadlines, ingest=deadlines.ingest + sending, run=deadlines.run + both_ingestions)
    return replace(deadlines, **profile.deadlines)


def compute_push_deadline(profile: Profile) -> float:
    """Return how long one run of a producer may take when DataHub itself answers its requests."""
    return profile.deadlines.get("generate", DEADLINES["generate"] * _PUSH_SLOWDOWN)
