"""How long each kind of work may take."""

from dataclasses import dataclass, replace

from gate.profile import Profile

_SLOWEST_RATE = 5  # proposals a second; a GMS on two cores consumed 20 to 55


@dataclass(frozen=True)
class Deadlines:
    """In seconds. These are the specification's."""

    generate: float = 120
    ingest: float = 120
    aspects: float = 30
    relationships: float = 90
    run: float = 40 * 60  # which leaves 5 of the 45 minutes to diagnostics and teardown

    @classmethod
    def of(cls, profile: Profile, proposals: int = 0, size: int = 0) -> "Deadlines":
        """Outside an exact profile they grow with the file, unless progress is what they count."""
        base = cls()
        if not profile.exact:
            sending = proposals / 50 + size / 2**19
            consuming = proposals / _SLOWEST_RATE
            base = replace(base, ingest=base.ingest + sending, run=base.run + 2 * (sending + consuming))
        return replace(base, **profile.deadlines)
