"""The aspects whose validators read a patch's payload as if it were the aspect, and so refuse the request."""

from gate.model.schema.proposal import JSON
from gate.model.server.faults import RuleViolation
from gate.model.server.patch.payload import extract_whole_payload
from gate.model.server.registry import Write, on_patch_request


@on_patch_request(
    "corpGroupEditableInfo",
    "corpUserEditableInfo",
    "dataHubExecutionRequestInput",
    "logicalParent",
    "structuredPropertySettings",
    "versionSetProperties",
    patch_parts=extract_whole_payload,
)
def refuse_unreadable_patch(write: Write) -> None:
    """Refuse a patch of an aspect whose validator cannot read one.

    Only a generic patch that is labelled as plain JSON can pass. It parses as an aspect without any field,
    which is enough unless the validator reads a required field.
    """
    aspect = write.proposal.aspect
    message = f"the validator of `{aspect}` cannot read a patch; write an UPSERT"
    if write.proposal.content_type != JSON:
        raise RuleViolation(message, status=400, cure="Send the whole value, as an UPSERT.")
    reads_required_field = aspect == "dataHubExecutionRequestInput" or (
        aspect == "versionSetProperties" and write.old is not None
    )
    if reads_required_field or not isinstance(write.proposal.value, dict):
        raise RuleViolation(message, status=500, cure="Send the whole value, as an UPSERT.")
