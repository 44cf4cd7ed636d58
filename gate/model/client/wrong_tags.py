"""Word the one finding for union tags that have `pegasus2avro` where it must be absent, or the reverse."""

from collections import Counter

from gate.text import plural
from gate.values import PathSteps

_COLUMN_TYPE = "type", "type"  # the last steps of the path to a column's type


class WrongTags:
    """Count what the CLI makes of one value's tags of the wrong namespace. They all have one cause.

    `avro` says that the value is a snapshot's, and `right_tag` is how the first of the tags must be spelt.
    """

    def __init__(self, avro: bool, right_tag: str) -> None:
        self._rule = "a snapshot needs" if avro else "only a snapshot takes"
        self._right_tag = right_tag
        self._misread: Counter[tuple[str, str]] = Counter()  # by the field, and the type that is sent

    def add(self, at: PathSteps, sent_as: str) -> None:
        """Count the union at a path, which the CLI sends as the type named `sent_as`."""
        field = next((step for step in reversed(at) if isinstance(step, str)), "value")
        self._misread["" if at[-2:] == _COLUMN_TYPE else field, sent_as] += 1

    @property
    def message(self) -> str:
        """Return the cause, its effects and the right spelling. With none counted, it is a refusal."""
        effect = f"would send {self._describe_misread()}" if self._misread else "refuses it"
        return (
            f"{self._rule} `pegasus2avro` in its tags, so the CLI {effect}; "
            f"write `{self._right_tag}`, and the others alike"
        )

    def _describe_misread(self) -> str:
        """Say which values are sent as which type, the most frequent first: "32 columns as BooleanType"."""
        effects = []
        for (field, sent_as), count in self._misread.most_common():
            if self._misread.total() == 1:
                subject = "it"
            elif not field:
                subject = plural(count, "column")
            else:
                subject = f"`{field}`" if count == 1 else f"{count:,} values of `{field}`"
            effects.append(f"{subject} as {sent_as}")
        return ", and ".join(effects)
