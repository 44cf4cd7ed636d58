"""Names a DataHub release, and says which CLI goes with it and what its stack needs.

locks/releases.json pairs releases with CLIs. A release that it does not list takes the row of the nearest
earlier one. To add a row, follow "Locks" in docs/development.md.
"""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gate.findings import Code
from gate.host.files import bundled_path
from gate.text import shorten

SUPPORTED_RANGE = "the gate supports DataHub's 1.x releases from 1.5.0 on, such as 1.6.0, 1.7.0 or 1.7.0.1"

_NUMBER = "(?:0|[1-9][0-9]{0,3})"
_VERSION = re.compile(rf"v?({_NUMBER}(?:\.{_NUMBER}){{1,3}})")
_OLDEST = (1, 5, 0)
_FIRST_UNKNOWN = (2,)


@dataclass(frozen=True)
class Pairing:
    """One row of locks/releases.json, which names the CLI for a release."""

    version: str
    cli: str  # the version of acryl-datahub
    entity_types: int  # how many that CLI's schema has; a schema with another number is refused
    from_release_notes: bool  # whether DataHub itself names this CLI for the release


@dataclass(frozen=True)
class Release:
    """One release of DataHub's server."""

    version: str  # three or four numbers, without the `v` of its tag

    @classmethod
    def parse(cls, text: str) -> "Release":
        """Return the release that is written like `1.6.0`, `v1.6.0` or `1.6`, or raise a usage error."""
        match = _VERSION.fullmatch(text)
        if not match:
            raise Code.USAGE.error(f"`{shorten(text, 80)}` is not a DataHub version; {SUPPORTED_RANGE}")
        release = cls(match[1] if match[1].count(".") > 1 else f"{match[1]}.0")
        if release.numbers < _OLDEST:
            raise Code.USAGE.error(f"DataHub {release.tag} is too old; {SUPPORTED_RANGE}")
        if release.numbers >= _FIRST_UNKNOWN:
            raise Code.USAGE.error(f"DataHub {release.tag} is unknown; {SUPPORTED_RANGE}")
        return release

    @classmethod
    def from_tag(cls, tag: str) -> "Release":
        """Return the release of a lock's tag. A candidate such as v1.8.0rc1 counts as its final release."""
        return cls.parse(without_candidate_suffix(tag))

    @property
    def tag(self) -> str:
        """Return the name of the release's Git tag, which is also the tag of DataHub's own images."""
        return f"v{self.version}"

    @property
    def numbers(self) -> tuple[int, ...]:
        """Return the version as numbers, by which releases are ordered."""
        return tuple(map(int, self.version.split(".")))

    @property
    def pairing(self) -> Pairing:
        """Return this release's row of locks/releases.json, or else that of the nearest earlier release."""
        return [row for row in read_pairings() if Release(row.version).numbers <= self.numbers][-1]

    @property
    def cli_lock(self) -> Path:
        """Return the path of the hash-pinned lock of the CLI that goes with this release."""
        cli = self.pairing.cli
        return bundled_path("locks", "cli.json" if cli == MODELLED.version else f"cli-{cli}.json")

    @property
    def needs_system_client_secret(self) -> bool:
        """Return whether the server refuses to start without DATAHUB_SYSTEM_CLIENT_SECRET."""
        return self.numbers >= (1, 7, 0, 1) or (1, 6, 0, 2) <= self.numbers < (1, 7)

    def describe_pairing(self) -> str:
        """Return a sentence that says which CLI and schema this release gets, and why."""
        row = self.pairing
        if row.version != self.version:
            reason = f"those of v{row.version}, the nearest earlier release that the gate lists"
        elif row.from_release_notes:
            reason = "as its release notes say"
        else:
            reason = "the nearest that the gate found, since its release notes name no CLI"
        return f"DataHub {self.tag} is paired with the CLI and schema of acryl-datahub {row.cli}, {reason}."


# The release of the reviewed lock, whose rules `gate.model` knows.
MODELLED = Release("1.7.0")


def without_candidate_suffix(tag: str) -> str:
    """Return v1.8.0 for a release candidate's tag such as v1.8.0rc1, and any other tag unchanged."""
    return re.sub(r"-?rc[0-9]+\Z", "", tag)


@cache
def read_pairings() -> list[Pairing]:
    """Return the rows of locks/releases.json, oldest release first."""
    document = json.loads(bundled_path("locks", "releases.json").read_bytes())
    return [Pairing(**row) for row in document["releases"]]
