"""The ways in which the server stores another value than it was sent, and loses nothing by it."""

import enum

from gate.values import find_mismatches


class Rewrite(enum.Enum):
    NUMBER_TYPE = "number-type"
    FLOAT32 = "float32"
    EARLIER_FORM = "earlier-form"
    KEY_FROM_URN = "key-from-urn"
    POINTS_MERGED = "points-merged"
    OWNER_TYPES = "owner-types"
    DOMAIN_ASSOCIATIONS = "domain-associations"
    IS_LATEST = "is-latest"
    ASSERTION_FIELDS = "assertion-fields"
    LOWERCASED_URN = "lowercased-urn"


def coercions(sent: object, stored: object) -> tuple[Rewrite, ...]:
    """What became of a value's numbers when they took the types that the schema declares."""
    if sent is stored:
        return ()
    names: dict[Rewrite, None] = {}
    for _, one, other in find_mismatches(sent, stored):
        if type(one) in (int, float) and one == other:
            names[Rewrite.NUMBER_TYPE] = None
        elif type(one) in (int, float) and type(other) is float:
            names[Rewrite.FLOAT32] = None
    return tuple(names)
