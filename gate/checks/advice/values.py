"""Single values that fit the schema, and are very likely a slip."""

from collections.abc import Iterator
from datetime import datetime, timezone

from gate.checks.advice.lookalikes import platform_name, spell
from gate.checks.advice.subject import FinalValues, about
from gate.findings import Code, Finding
from gate.model.schema import urns

# As milliseconds, none of these is between May 1970 and the year 11000. In its own unit, each is a date
# from 1980 to 2200.
_EARLIEST, _LATEST = 315_532_800, 7_258_118_400
_UNITS = {"seconds": 1, "microseconds": 10**6, "nanoseconds": 10**9}


def mistaken_units(subject: FinalValues) -> Iterator[Finding]:
    for aspect in subject.aspects:
        for write in subject.writes(aspect.name) if aspect.times else ():
            if not any(map(_misread, aspect.times.values(write.value))):
                continue
            fields = set()  # an array with a stamp in each element has one fault
            for steps, time in aspect.times.located(write.value):
                field = tuple(step for step in steps if type(step) is str)
                if field not in fields and (message := _misread(time)):
                    fields.add(field)
                    yield about(Code.TIME_IN_SECONDS, write, message, steps, time)
    for proposal in subject.proposals:
        if proposal.system_metadata and (
            message := _misread(time := proposal.system_metadata.get("lastObserved"))
        ):
            yield about(
                Code.TIME_IN_SECONDS, proposal, f"in `systemMetadata.lastObserved`, {message}", (), time
            )


def _misread(time: object) -> str | None:
    if type(time) is not int or time < _EARLIEST or _LATEST < time < _EARLIEST * _UNITS["microseconds"]:
        return None
    for unit, a_second in _UNITS.items():
        if _EARLIEST <= time // a_second <= _LATEST:
            meant = datetime.fromtimestamp(time // a_second, timezone.utc).date()
            shown = "a day in 1970" if a_second == 1 else "a day many thousand years ahead"
            return f"the time is {meant} in {unit}, but DataHub reads milliseconds and shows {shown}"
    return None


def contradicted_platforms(subject: FinalValues) -> Iterator[Finding]:
    """A job is left alone: it may run on another platform than its flow's orchestrator."""
    for write in subject.writes("dataPlatformInstance"):
        platform, instance = write.value.get("platform"), write.value.get("instance")
        if type(platform) is not str or urns.entity_type(write.urn) == "dataJob":
            continue
        for holder, urn in (("entity's URN", write.urn), ("`instance`", instance)):
            if type(urn) is not str or f":({platform}," in urn:
                continue
            spelling, stated = spell(urn, subject.schema), platform_name(platform)
            if spelling and spelling.platform not in ("", stated):
                message = f"the aspect names the platform `{stated}`, and the {holder} `{spelling.platform}`"
                yield about(Code.PLATFORM_CONTRADICTED, write, message, ("platform",), platform)
                break
