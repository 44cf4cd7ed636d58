"""Validators that read a patch's payload as if it were the aspect, and so refuse the request."""

from gate.model.schema.proposal import JSON
from gate.model.server.faults import Breach
from gate.model.server.patch.parts import whole_payload
from gate.model.server.registry import Write, vets_patches


@vets_patches(
    "corpGroupEditableInfo",
    "corpUserEditableInfo",
    "dataHubExecutionRequestInput",
    "logicalParent",
    "structuredPropertySettings",
    "versionSetProperties",
    parts=whole_payload,
)
def takes_no_patch(write: Write) -> None:
    """Only a generic patch that is labelled as plain JSON parses as an aspect, one without any field."""
    aspect = write.proposal.aspect
    message = f"the validator of `{aspect}` cannot read a patch; write an UPSERT"
    if write.proposal.content_type != JSON:
        raise Breach(message, status=400)
    reads_required_field = aspect == "dataHubExecutionRequestInput" or (
        aspect == "versionSetProperties" and write.old is not None
    )
    if reads_required_field or not isinstance(write.proposal.value, dict):
        raise Breach(message, status=500)
