"""The rule about key aspects. DataHub discards the one that is sent, and derives its own from the URN.

So nothing in a key can be lost, and no other rule looks at one.
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from gate.checks.advice.final_values import FinalValues
from gate.findings import Code, Finding
from gate.text import compact
from gate.values import json_path

_QUALIFIERS = re.compile(r".*[./](?=.)", re.DOTALL)  # all before the last part of a name or a path


def find_keys_of_other_entities(final: FinalValues) -> Iterator[Finding]:
    """Warn of a key aspect that names another entity than its URN does, since the URN may be the wrong one.

    A key that only qualifies the same id otherwise, as `reports/7` beside `site.reports.7`, gets no warning.
    """
    for write in final.key_writes():
        for name, part in (final.schema.key_of(write.urn) or {}).items():
            stated = write.value.get(name, part)
            if stated != part and type(stated) is str and _bare_id(stated) != _bare_id(part):
                yield Code.KEY_CONTRADICTS_URN.warning(
                    "the key aspect names another entity than the URN; DataHub goes by the URN alone",
                    record=write.record,
                    urn=write.urn,
                    aspect=write.aspect,
                    path=json_path((name,)),
                    expected=compact(stated),
                    observed=compact(part),
                )
                break


def _bare_id(part: str) -> str:
    """Return the end of one part of a key, after any dot or slash, unescaped and in lower case."""
    text = unquote(part).lower()
    qualifiers = _QUALIFIERS.match(text)
    return text[qualifiers.end() :] if qualifiers else text
