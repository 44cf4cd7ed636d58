"""Judges the states of the containers that a variant's evidence records at its end.

Like the steps, the services are named apart from the stack's own code, since a bundle is judged long after.
"""

from collections.abc import Iterator, Mapping
from typing import Any

_ONE_SHOT = "system-update-quickstart"
# The health that each of the others may end with. A store had been healthy, so `starting` shows a restart.
# GMS can answer the gate, and finish a small run, before the engine's own check has first passed.
_SOUND_HEALTH = {
    "kafka-broker": ("healthy",),
    "mysql": ("healthy",),
    "opensearch": ("healthy",),
    "datahub-gms-quickstart": ("healthy", "starting"),
}


def unsound_services(stack: Mapping[str, Any]) -> Iterator[str]:
    """A sentence for each of the five services that did not end as it should."""
    for service in (*_SOUND_HEALTH, _ONE_SHOT):
        containers = [each for each in stack["containers"] if each["Service"] == service]
        if len(containers) != 1:
            yield f"{service} had {len(containers) or 'no'} containers"
        elif fault := _fault(containers[0]):
            yield f"{service} {fault}"


def _fault(container: Mapping[str, Any]) -> str | None:
    is_one_shot = container["Service"] == _ONE_SHOT
    if container["State"] == "exited":
        succeeded = is_one_shot and container["ExitCode"] == 0
        return None if succeeded else f"had exited with {container['ExitCode']}"
    if is_one_shot or container["State"] != "running":
        return f"was {container['State']}"
    if container["Health"] not in _SOUND_HEALTH[container["Service"]]:
        return f"was {container['Health'] or 'without a health check'}"
    return None
