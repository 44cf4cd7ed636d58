"""Rules about single values that fit the schema, but are very likely a mistake."""

from collections.abc import Iterator
from datetime import datetime, timezone

from gate.checks.advice.final_values import FinalValues, warn
from gate.checks.advice.lookalikes import platform_name, split_urn
from gate.findings import Code, Finding
from gate.model.schema import urns

# The years 1980 and 2200, in seconds. A time between them that is given in one of the units below cannot be
# meant as milliseconds: read as such, it is before May 1970 or after the year 11000.
_EARLIEST = 315_532_800
_LATEST = 7_258_118_400
_TICKS_PER_SECOND = {"seconds": 1, "microseconds": 10**6, "nanoseconds": 10**9}
_SYSTEM_OWNERSHIP_TYPE = "urn:li:ownershipType:__system__"  # and then a `type`, in lower case


def find_wrong_time_units(final: FinalValues) -> Iterator[Finding]:
    """Warn of timestamps in seconds, microseconds or nanoseconds, which DataHub reads as milliseconds."""
    for aspect in final.aspects:
        if not aspect.times:
            continue
        fields_with_times = aspect.times.first_steps
        for write in final.writes(aspect.name):
            if type(write.value) is not dict or fields_with_times.isdisjoint(write.value):
                continue
            if not any(map(describe_wrong_unit, aspect.times.values(write.value))):
                continue
            reported_fields = set()  # an array with a wrong time in each element gets one warning
            for steps, time in aspect.times.located(write.value):
                field = tuple(step for step in steps if type(step) is str)
                message = describe_wrong_unit(time)
                if message and field not in reported_fields:
                    reported_fields.add(field)
                    yield warn(Code.TIME_IN_SECONDS, write, message, steps, time)
    for proposal in final.proposals:
        if not proposal.system_metadata:
            continue
        time = proposal.system_metadata.get("lastObserved")
        if message := describe_wrong_unit(time):
            message = f"in `systemMetadata.lastObserved`, {message}"
            yield warn(Code.TIME_IN_SECONDS, proposal, message, observed=time)


def describe_wrong_unit(time: object) -> str | None:
    """Return a message if a timestamp seems to be in seconds, microseconds or nanoseconds, else None.

    It seems so if in that unit it is a date from 1980 to 2200. DataHub reads it as milliseconds.
    """
    if type(time) is not int or time < _EARLIEST:
        return None
    if _LATEST < time < _EARLIEST * _TICKS_PER_SECOND["microseconds"]:  # the range of milliseconds
        return None
    for unit, ticks in _TICKS_PER_SECOND.items():
        if _EARLIEST <= time // ticks <= _LATEST:
            meant = datetime.fromtimestamp(time // ticks, timezone.utc).date()
            shown = "a day in 1970" if unit == "seconds" else "a day many thousand years ahead"
            return f"the time is {meant} in {unit}, but DataHub reads milliseconds and shows {shown}"
    return None


def find_contradicted_platforms(final: FinalValues) -> Iterator[Finding]:
    """Warn of a `dataPlatformInstance` whose platform is not that of its entity, or of its own `instance`.

    Jobs are exempt, since a job may run on another platform than its flow's orchestrator.
    """
    for write in final.writes("dataPlatformInstance"):
        platform = write.value.get("platform")
        if "instance" not in write.value and f":({platform}," in write.urn:  # the common case
            continue
        if type(platform) is not str or urns.entity_type(write.urn) == "dataJob":
            continue
        for label, urn in (("entity's URN", write.urn), ("`instance`", write.value.get("instance"))):
            if type(urn) is not str or f":({platform}," in urn:
                continue
            roles = split_urn(urn, final.schema)
            stated = platform_name(platform)
            if roles and roles.platform not in ("", stated):
                message = f"the aspect names the platform `{stated}`, and the {label} `{roles.platform}`"
                yield warn(Code.PLATFORM_CONTRADICTED, write, message, ("platform",), platform)
                break


def find_repeated_owners(final: FinalValues) -> Iterator[Finding]:
    """Warn of owners that an `ownership` lists twice with the same effective type, once for each owner.

    Entries that are attributed to different sources are exempt: DataHub keeps one for each source on purpose.
    """
    for write in final.writes("ownership"):
        owners = write.value.get("owners")
        if type(owners) is not list or len(owners) < 2:
            continue
        seen = set()
        reported = set()
        for index, entry in enumerate(owners):
            if type(entry) is not dict or type(entry.get("owner")) is not str:
                continue
            owner = entry["owner"]
            type_urn = str(
                entry.get("typeUrn") or f"{_SYSTEM_OWNERSHIP_TYPE}{str(entry.get('type')).lower()}"
            )
            attribution = entry.get("attribution")
            source = str(attribution.get("source", "")) if type(attribution) is dict else ""
            if (owner, type_urn, source) in seen and owner not in reported:
                reported.add(owner)
                message = f"the owner is listed twice as {type_urn}, so DataHub returns and can show it twice"
                yield warn(Code.OWNER_LISTED_TWICE, write, message, ("owners", index, "owner"), owner)
            seen.add((owner, type_urn, source))
