"""Lifecycle stages, and the states that an execution cannot leave."""

from gate.findings import Code
from gate.model.schema import urns
from gate.model.server.faults import Breach
from gate.model.server.patch.parts import nested_values
from gate.model.server.registry import Write, admits, hooks, vets

_NO_STAGE = "urn:li:lifecycleStageType:__NONE__"
_FINAL = ("ABORTED", "CANCELLED", "DUPLICATE", "SUCCESS")


@vets("status", about="lifecycleStage", parts=nested_values)
def stage_is_defined(write: Write) -> None:
    if (stage := write.value.get("lifecycleStage")) is None:
        return
    urns.parts(stage)  # throws where the server does
    if not (definition := write.store.value(stage, "lifecycleStageTypeInfo")):
        message = (
            f"{stage} is not stored, and no stage is built in; ingest its `lifecycleStageTypeInfo` first"
        )
        raise Breach(message, ("lifecycleStage",), stage)
    kind = urns.entity_type(write.urn)
    if kind not in (definition.get("entityTypes") or [kind]):
        message = f"{stage} is not for a {kind}; add that to the stage's `entityTypes`, or use another"
        raise Breach(message, ("lifecycleStage",), stage)


@hooks("status", about="lifecycleStage")
def forbidden_move_is_reverted(write: Write) -> None:
    if (stage := write.value.get("lifecycleStage")) is None:
        return
    previous = (write.old or {}).get("lifecycleStage", _NO_STAGE)
    definition = write.store.value(stage, "lifecycleStageTypeInfo") or {}
    allowed = definition.get("transitionPolicy", {}).get("allowedPreviousStages", [previous])
    if stage == previous or previous in allowed:
        return
    write.value = {**write.value, "lifecycleStage": previous}
    if previous == _NO_STAGE:
        del write.value["lifecycleStage"]
    message = (
        f"the server undoes this move, as only {' or '.join(allowed) or 'nothing'} may precede the stage; "
        "move in steps, one an ingestion, or widen the stage's `allowedPreviousStages`"
    )
    write.lose(Breach(message, ("lifecycleStage",), stage, code=Code.VALUE_LOST))


@admits("dataHubExecutionRequestResult")
def final_result_stays(write: Write) -> None:
    stored, stated = (write.old or {}).get("status"), write.value["status"]
    if stored in _FINAL and stated != "ROLLING_BACK":
        message = f"the stored result is {stored}, which is final; report under a new execution"
        raise Breach(message, silent=stated == stored)
