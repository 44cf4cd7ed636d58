"""A push from the outside: what the pushing program is told, and what is found when it is over."""

import os

from gate.findings import Code, Finding
from gate.model.standin.service import Service
from gate.text import plural


def environment(url: str) -> dict[str, str]:
    """The variables that lead the SDK to the stand-in, and not through a proxy."""
    variables = {"DATAHUB_GMS_URL": url, "DATAHUB_TELEMETRY_ENABLED": "false"}
    if "DATAHUB_GMS_PORT" in os.environ:  # the SDK then ignores the URL, and would write to that server
        host, _, port = url.removeprefix("http://").partition(":")
        variables |= {"DATAHUB_GMS_PROTOCOL": "http", "DATAHUB_GMS_HOST": host, "DATAHUB_GMS_PORT": port}
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if direct != "*":
        direct = f"{direct},127.0.0.1" if direct else "127.0.0.1"
    return variables | {"NO_PROXY": direct, "no_proxy": direct}


def findings(service: Service) -> list[Finding]:
    """What is wrong with all that was sent, once the consumers have worked it off."""
    from gate.checks.losses.analysis import review  # not before the server answers

    found = []
    with service.lock:
        if not service.drain():
            found.append(Code.CONSUMERS_LAGGING.finding("the stand-in's consumers stand still"))
        traffic = service.traffic
        found += dict.fromkeys(traffic.mishaps)
        if traffic.proposals:
            found += review(
                traffic.proposals,
                traffic.faults,
                service.gms,
                informed=traffic.intended_overwrites,
                in_sequence=traffic.sequential_overwrites,
            )
        for what, count in traffic.unmodelled.items():
            calls = plural(count, "call")
            found.append(Code.NOT_MODELLED.warning(f"{what}; it answered {calls} with HTTP 501"))
    return found
