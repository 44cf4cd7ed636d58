"""Analyses a file for a release of DataHub whose rules the model does not know, which is any but v1.7.0.

Only the file's faults against that release's schema are findings there. The read-back must find every
write as it was stated, so the real server decides what else is lost.
"""

from gate.findings import Code
from gate.model.server.faults import Fault, Reach

_FAULTS_OF_NAMES = {
    Code.UNKNOWN_ENTITY_TYPE,
    Code.UNKNOWN_ASPECT,
    Code.ASPECT_NOT_OF_ENTITY,
    Code.RECORD_INVALID,
}
_FAULTS_OF_VALUES = {Code.UNKNOWN_FIELD, Code.WRONG_TYPE, Code.MISSING_FIELD}


def holds_on_any_release(fault: Fault) -> bool:
    """Return whether a fault is one of the write against the schema, and rests on no rule of the server."""
    if fault.code is Code.URN_INVALID:  # The URN does not parse, or is not of the write's entity type.
        return fault.reach is Reach.REQUEST and fault.path is None
    # The value that a patch gives depends on the server's template for it.
    is_of_stated_value = fault.code in _FAULTS_OF_VALUES and fault.culprit.change_type != "PATCH"
    return fault.code in _FAULTS_OF_NAMES or is_of_stated_value
