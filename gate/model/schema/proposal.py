"""Define the change proposal that travels to the server, and parse its payload as the server does."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from gate.values import ABSENT

JSON = "application/json"
JSON_PATCH = "application/json-patch+json"
NO_SUCH_NUMBER = "it holds NaN, an infinity or an endless number, which JSON does not have"


class NotJson(NamedTuple):
    """Stand in for a payload that the server cannot parse."""

    reason: str
    status: int = 500  # the HTTP status of the refusal, where the server parses before it answers


def parse_payload(text: str) -> Any:
    """Parse an `aspect.value` as the server does, and return the value or a `NotJson`.

    The server takes each character for one byte, and then decodes those bytes as UTF-8.
    """
    try:
        if not text.isascii():
            text = text.encode("latin-1").decode(errors="replace")
        return _SERVER_DECODER.decode(text)
    except UnicodeEncodeError:
        return NotJson("it holds a character past U+00FF that is not escaped", 400)
    except json.JSONDecodeError as error:
        return NotJson(str(error))
    except RecursionError:
        return NotJson("it nests too deep")
    except ValueError:
        return NotJson(NO_SUCH_NUMBER)


def _refuse_constant(constant: str) -> None:
    """Reject NaN and the infinities, which Python's parser accepts and the server's does not."""
    raise ValueError(constant)


def _keep_first_of_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    return entries if len(entries) == len(pairs) else dict(reversed(pairs))


_SERVER_DECODER = json.JSONDecoder(
    parse_constant=_refuse_constant, object_pairs_hook=_keep_first_of_repeated_keys
)


@dataclass(slots=True, eq=False)
class Proposal:
    """Describe one write of one aspect of one entity: DataHub's MetadataChangeProposal.

    Values are shared, not copied, so never edit one in place.
    """

    urn: str  # empty if only `key` names the entity
    entity_type: str
    aspect: str
    change_type: str = "UPSERT"
    value: Any = ABSENT  # the payload as the server will parse it; ABSENT if there is none
    content_type: str = JSON
    headers: Mapping[str, str] | None = None  # names in lower case
    system_metadata: Mapping[str, Any] | None = None
    key: Any = None  # the parsed `entityKeyAspect`
    # The payload's size in bytes. Below 30,000 it is an estimate, but never less than any string in it.
    size: int = 0
    proven: bool = False  # the value is known to be valid, so `conform` would return it unchanged

    # Where it comes from. The server's rules read none of these.
    record: int = 0  # counted from 0, in its file or among all that was pushed
    request: int = 0  # the number of the request that carries it
    given: Any = None  # what the file says, before the CLI rebuilt it
    verbatim: bool = False  # the CLI forwards it without rebuilding it
