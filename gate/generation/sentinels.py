"""Searches what a producer emits for the texts that its profile lists as confidential."""

import re
from collections.abc import Callable, Sequence
from typing import Protocol

from gate.checks.losses.analysis import Analysis
from gate.findings import Code, Finding, GateError
from gate.host.spellings import secret_pattern
from gate.model.schema.proposal import Proposal
from gate.model.standin.wire import Received
from gate.text import compact


class Sentinels:
    """Searches for a profile's sentinels. A leak raises at once, so that no other finding can quote it."""

    def __init__(self, sentinels: Sequence[str]) -> None:
        self._patterns = [re.compile(secret_pattern(sentinel), re.IGNORECASE) for sentinel in sentinels]

    @property
    def is_empty(self) -> bool:
        """Return whether the profile lists no sentinel, so that nothing need be searched."""
        return not self._patterns

    def found_in(self, text: str) -> set[int]:
        """Return the indexes, in the profile's list, of the sentinels that occur in a text.

        Case is ignored, and escaped, hexadecimal and Base64 forms count too.
        """
        return {index for index, pattern in enumerate(self._patterns) if pattern.search(text)}

    def refuse_in_bytes(self, data: bytes) -> None:
        """Raise if a file's bytes contain a sentinel. Call this before parsing, whose errors may quote it."""
        if not self.is_empty:
            self._raise_if_any(self.found_in(data.decode(errors="replace")))

    def refuse_in_values(self, analysis: Analysis) -> None:
        """Raise GateError if a metadata file's parsed entries or decoded aspect values contain a sentinel.

        This finds one that gzip or an unusual escape hides in the file's bytes.
        """
        if not self.is_empty:
            values = [
                proposal.value for proposal in analysis.proposals if isinstance(proposal.value, dict | list)
            ]
            self._raise_if_any(self.found_in(compact([analysis.document.records, values])))

    def _raise_if_any(self, found: set[int]) -> None:
        """Raise a `sentinel-leaked` error for the sentinels with the indexes in `found`, if any."""
        if found:
            raise _build_leak_error("the artifact", found)


class _Listening(Protocol):
    """The stand-in or the front, either of which shows each request to a callback."""

    on_request: Callable[[Received], None] | None


class LeakWatch:
    """Searches every request for the sentinels, whether or not it is a write, and whatever becomes of it.

    Searching the recorded file would not do. It lacks system metadata, the CLI's reports on its own run, and
    all that was refused or replaced, although each of those has reached the server.
    """

    def __init__(self, server: _Listening, sentinels: Sequence[str]) -> None:
        self._sentinels = Sentinels(sentinels)
        self._found: set[int] = set()
        if not self._sentinels.is_empty:
            server.on_request = self._search_request

    def refuse_leaks(self, proposals: Sequence[Proposal], other_findings: Sequence[Finding] = ()) -> None:
        """Raise GateError if any request so far, or any of these proposals, contained a sentinel.

        The error then includes `other_findings`. Call this once no more requests can arrive.
        """
        if not self._sentinels.is_empty:
            # Search the decoded proposals as well, where an unusual escape can hide nothing.
            decoded = [
                [proposal.urn, proposal.value]
                for proposal in proposals
                if isinstance(proposal.value, dict | list)
            ]
            self._found |= self._sentinels.found_in(compact(decoded))
        if self._found:
            leaks = _build_leak_error("a request to the server", self._found).findings
            raise GateError([*leaks, *other_findings])

    def _search_request(self, request: Received) -> None:
        """Search every part of an HTTP request for the profile's sentinels, and remember those found."""
        for part in request.parts():
            self._found.update(self._sentinels.found_in(part.decode(errors="replace")))


def _build_leak_error(place: str, found: set[int]) -> GateError:
    """Build a GateError with a `sentinel-leaked` finding for each sentinel whose index is in `found`.

    `place` says where they were seen, such as "the artifact". Each is named by its index so as not to repeat
    its text.
    """
    return GateError(
        Code.SENTINEL_LEAKED.finding(f"{place} holds the profile's `sentinels[{index}]`")
        for index in sorted(found)
    )
