"""Searches what a producer emits for the texts that its profile lists as confidential."""

import re
from collections.abc import Sequence

from gate.checks.losses.analysis import Analysis
from gate.findings import Code, GateError
from gate.host.spellings import secret_pattern
from gate.text import compact


class Sentinels:
    """Searches for a profile's sentinels. A leak raises at once, so that no other finding can quote it."""

    def __init__(self, sentinels: Sequence[str]) -> None:
        self._patterns = [re.compile(secret_pattern(sentinel), re.IGNORECASE) for sentinel in sentinels]

    def found_in(self, text: str) -> set[int]:
        """Return the indexes, in the profile's list, of the sentinels that occur in a text.

        Case is ignored, and escaped, hexadecimal and Base64 forms count too.
        """
        return {index for index, pattern in enumerate(self._patterns) if pattern.search(text)}

    def refuse_in_bytes(self, data: bytes) -> None:
        """Raise if a file's bytes contain a sentinel. Call this before parsing, whose errors may quote it."""
        if self._patterns:
            self._raise_if_any(self.found_in(data.decode(errors="replace")))

    def refuse_in_values(self, analysis: Analysis) -> None:
        """Raise GateError if a metadata file's parsed entries or decoded aspect values contain a sentinel.

        This finds one that gzip or an unusual escape hides in the file's bytes.
        """
        if self._patterns:
            values = [
                proposal.value for proposal in analysis.proposals if isinstance(proposal.value, dict | list)
            ]
            self._raise_if_any(self.found_in(compact([analysis.document.records, values])))

    def _raise_if_any(self, found: set[int]) -> None:
        """Raise a `sentinel-leaked` error for the sentinels with the indexes in `found`, if any."""
        if found:
            raise leak_error("the artifact", found)


def leak_error(place: str, found: set[int]) -> GateError:
    """Build a GateError with a `sentinel-leaked` finding for each sentinel whose index is in `found`.

    `place` says where they were seen, such as "the artifact". Each is named by its index so as not to repeat
    its text.
    """
    return GateError(
        Code.SENTINEL_LEAKED.finding(f"{place} holds the profile's `sentinels[{index}]`")
        for index in sorted(found)
    )
