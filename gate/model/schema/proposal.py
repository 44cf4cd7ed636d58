"""One change proposal, as it travels to the server."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from gate.values import ABSENT

JSON, JSON_PATCH = "application/json", "application/json-patch+json"
NO_SUCH_NUMBER = "it holds NaN, an infinity or an endless number, which JSON does not have"


class NotJson(NamedTuple):
    """A payload that does not parse."""

    reason: str
    status: int = 500  # with which the server refuses the request, where it parses the payload at once


def payload(text: str) -> Any:
    """What the server makes of an `aspect.value`, each of whose characters it takes for one byte."""
    try:
        if not text.isascii():
            text = text.encode("latin-1").decode(errors="replace")
        return _AS_THE_SERVER.decode(text)
    except UnicodeEncodeError:
        return NotJson("it holds a character past U+00FF that is not escaped", 400)
    except json.JSONDecodeError as error:
        return NotJson(str(error))
    except RecursionError:
        return NotJson("it nests too deep")
    except ValueError:
        return NotJson(NO_SUCH_NUMBER)


def _refuse(constant: str) -> None:
    raise ValueError(constant)


def _first_wins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    made = dict(pairs)
    return made if len(made) == len(pairs) else dict(reversed(pairs))


_AS_THE_SERVER = json.JSONDecoder(parse_constant=_refuse, object_pairs_hook=_first_wins)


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
    size: int = (
        0  # of the payload's text in bytes; below 30,000 an estimate, and no less than any string in it
    )
    proven: bool = False  # `conform` would return the value itself, and find nothing

    # Where it comes from. The server's rules read none of these.
    record: int = 0  # counted from 0, in its file or among all that was pushed
    request: int = 0  # which of the sender's requests takes it
    given: Any = None  # what the file says, before the CLI rebuilt it
    verbatim: bool = False  # the CLI forwards it without rebuilding it
