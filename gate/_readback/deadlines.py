"""How long each kind of work may take."""

from dataclasses import dataclass, replace

from gate._formats.profile import Profile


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
        """Outside an exact profile, those of the server's work grow with the file."""
        base, more = cls(), 0 if profile.exact else proposals / 50 + size / 2**19
        grown = cls(
            base.generate,
            base.ingest + more,
            base.aspects + more,
            base.relationships + more,
            base.run + 4 * more,
        )
        return replace(grown, **profile.deadlines)
