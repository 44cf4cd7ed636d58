"""The sizes past which the server's parts give up."""

from gate.model.schema.finder import Finder
from gate.values import PathSteps

URN_CHARACTERS = 500  # MySQL's column
TERM_BYTES = 32_766  # one string in OpenSearch
MESSAGE_BYTES = 5_242_880  # one Kafka message
STRING_CHARACTERS = 16_000_000  # one string in a request
WRITE_GROUP = 375  # proposals in one transaction
ENVELOPE_BYTES = 550  # about what a message holds beside its values
VALUE_BYTES = MESSAGE_BYTES - ENVELOPE_BYTES
CHANGE_BYTES = MESSAGE_BYTES - 2 * ENVELOPE_BYTES  # the old and the new value together


def utf8_length(text: str) -> int:
    """In UTF-8 bytes; half a surrogate pair becomes one question mark."""
    return len(text.encode(errors="replace"))


def overlong_term(indexed: Finder, value: object) -> tuple[PathSteps, int] | None:
    """Where an indexed string is too long for the index, and its length."""
    for steps, found in indexed.located(value):
        located = (
            [((*steps, i), each) for i, each in enumerate(found)] if type(found) is list else [(steps, found)]
        )
        for at, text in located:
            if isinstance(text, str) and (length := utf8_length(text)) > TERM_BYTES:
                return at, length
    return None
