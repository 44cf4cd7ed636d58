"""The sizes past which the server's database, search index and message queue give up."""

from gate.model.schema.finder import Finder
from gate.values import PathSteps

URN_CHARACTERS = 500  # the width of MySQL's column
TERM_BYTES = 32_766  # one indexed string in OpenSearch
MESSAGE_BYTES = 5_242_880  # one Kafka message
STRING_CHARACTERS = 16_000_000  # one string in a request
WRITE_GROUP = 375  # the proposals in one transaction
ENVELOPE_BYTES = 550  # about what a message contains beside its values
VALUE_BYTES = MESSAGE_BYTES - ENVELOPE_BYTES  # the value of one proposal
CHANGE_BYTES = MESSAGE_BYTES - 2 * ENVELOPE_BYTES  # the old and the new value of a change together


def utf8_length(text: str) -> int:
    """Return the length of a text in UTF-8 bytes. Half a surrogate pair counts as one question mark."""
    return len(text.encode(errors="replace"))


def find_overlong_term(indexed_fields: Finder, value: object) -> tuple[PathSteps, int] | None:
    """Return the path and the length of the first indexed string that is too long for search, or None."""
    for steps, found in indexed_fields.located(value):
        if type(found) is list:
            candidates = [((*steps, index), element) for index, element in enumerate(found)]
        else:
            candidates = [(steps, found)]
        for place, text in candidates:
            length = utf8_length(text) if isinstance(text, str) else 0
            if length > TERM_BYTES:
                return place, length
    return None
