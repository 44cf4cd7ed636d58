"""Searches what a producer emits for the texts that its profile lists as confidential."""

import re
from collections.abc import Sequence

from gate.checks.losses.analysis import Analysis
from gate.findings import Code, GateError
from gate.host.spellings import secret_pattern
from gate.text import compact


class Sentinels:
    """A search raises at its first find, so that no other finding comes to quote the leaking text."""

    def __init__(self, sentinels: Sequence[str]) -> None:
        self._patterns = [re.compile(secret_pattern(sentinel), re.IGNORECASE) for sentinel in sentinels]

    def found_in(self, text: str) -> set[int]:
        """The positions, in the profile's list, of the sentinels that the text holds in any spelling."""
        return {index for index, pattern in enumerate(self._patterns) if pattern.search(text)}

    def refuse_in_bytes(self, data: bytes) -> None:
        """Searches a file before it is parsed, since a parser's message may quote it."""
        if self._patterns:
            self._refuse(self.found_in(data.decode(errors="replace")))

    def refuse_in_values(self, analysis: Analysis) -> None:
        """Searches a file once it is decoded, where neither gzip nor a needless escape hides anything."""
        if self._patterns:
            values = [each.value for each in analysis.proposals if isinstance(each.value, dict | list)]
            self._refuse(self.found_in(compact([analysis.document.records, values])))

    def _refuse(self, found: set[int]) -> None:
        if found:
            raise leak_error("the artifact", found)


def leak_error(place: str, found: set[int]) -> GateError:
    """Names each sentinel by its position alone."""
    return GateError(
        Code.SENTINEL_LEAKED.finding(f"{place} holds the profile's `sentinels[{index}]`")
        for index in sorted(found)
    )
