"""Rules about lifecycle stages, and about the states that an execution cannot leave.

That an empty `entityTypes` allows a stage on any entity follows DataHub's source; no recording shows it.
"""

from gate.findings import Code
from gate.model.schema import urns
from gate.model.server.faults import RuleViolation
from gate.model.server.patch.payload import extract_nested_values
from gate.model.server.registry import Write, before_store, on_consume, on_request

_NO_STAGE = "urn:li:lifecycleStageType:__NONE__"
_FINAL_RESULTS = ("ABORTED", "CANCELLED", "DUPLICATE", "SUCCESS")


@on_request("status", only_with="lifecycleStage", patch_parts=extract_nested_values)
def check_stage_is_defined(write: Write) -> None:
    """Refuse a lifecycle stage that is not stored, or that is not meant for this type of entity."""
    stage = write.value.get("lifecycleStage")
    if stage is None:
        return
    urns.parts(stage)  # This raises on a malformed URN, as the server does.
    definition = write.store.value(stage, "lifecycleStageTypeInfo")
    if not definition:
        message = (
            f"{stage} is not stored, and no stage is built in; ingest its `lifecycleStageTypeInfo` first"
        )
        raise RuleViolation(
            message,
            ("lifecycleStage",),
            stage,
            cure="Emit the stage's `lifecycleStageTypeInfo` in an earlier ingestion.",
        )
    entity_type = urns.entity_type(write.urn)
    allowed_types = definition.get("entityTypes")
    if allowed_types and entity_type not in allowed_types:
        message = f"{stage} is not for a {entity_type}; add that to the stage's `entityTypes`, or use another"
        raise RuleViolation(
            message,
            ("lifecycleStage",),
            stage,
            cure="Add the entity's type to the stage's `entityTypes`, or use another stage.",
        )


@on_consume("status", only_with="lifecycleStage")
def revert_forbidden_stage_change(write: Write) -> None:
    """Restore the previous lifecycle stage, and report the loss, if the new stage may not follow it."""
    stage = write.value.get("lifecycleStage")
    if stage is None:
        return
    previous = (write.old or {}).get("lifecycleStage", _NO_STAGE)
    definition = write.store.value(stage, "lifecycleStageTypeInfo") or {}
    allowed = definition.get("transitionPolicy", {}).get("allowedPreviousStages")
    if stage == previous or allowed is None or previous in allowed:
        return
    write.value = {**write.value, "lifecycleStage": previous}
    if previous == _NO_STAGE:
        del write.value["lifecycleStage"]
    message = (
        f"the server undoes this move, as only {' or '.join(allowed) or 'nothing'} may precede the stage; "
        "move one stage per ingestion, or widen the stage's `allowedPreviousStages`"
    )
    write.report_loss(
        RuleViolation(
            message,
            ("lifecycleStage",),
            stage,
            code=Code.VALUE_LOST,
            cure="Move through an allowed stage, or widen `allowedPreviousStages`.",
        )
    )


@before_store("dataHubExecutionRequestResult")
def check_result_is_not_final(write: Write) -> None:
    """Reject a write over an execution's final result, unless it begins a rollback."""
    old_status = (write.old or {}).get("status")
    new_status = write.value["status"]
    if old_status in _FINAL_RESULTS and new_status != "ROLLING_BACK":
        message = f"the stored result is {old_status}, which is final; report under a new execution"
        raise RuleViolation(
            message, silent=new_status == old_status, cure="Report the result under a new execution request."
        )
