"""One change proposal, as it travels to the server."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from gate._values import ABSENT

JSON, JSON_PATCH = "application/json", "application/json-patch+json"


class NotJson(NamedTuple):
    """A payload that does not parse."""

    reason: str


@dataclass(slots=True, eq=False)
class Proposal:
    """Values are shared, not copied: nothing may edit one in place."""

    urn: str  # empty if only `key` names the entity
    entity_type: str
    aspect: str
    change_type: str = "UPSERT"
    value: Any = ABSENT  # the payload as the server will parse it; ABSENT if there is none
    content_type: str = JSON
    headers: Mapping[str, str] | None = None  # names in lower case
    system_metadata: Mapping[str, Any] | None = None
    key: Any = None  # the parsed `entityKeyAspect`
    size: int = 0  # of the payload's text in bytes; may be left 0 for one that is far below every limit

    # Where it comes from. The server's rules read none of these.
    record: int = 0  # counted from 0, in its file or among all that was pushed
    request: int = 0  # which of the sender's requests takes it
    given: Any = None  # what the file says, before the CLI rebuilt it
    verbatim: bool = False  # the CLI forwards it without rebuilding it
