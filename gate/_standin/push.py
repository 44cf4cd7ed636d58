"""A push from the outside: what the pushing program is told, and what is found when it is over."""

import os
from dataclasses import replace

from gate._codes import Code, Finding
from gate._standin.service import Service
from gate._text import plural


def environment(url: str) -> dict[str, str]:
    """The variables that lead the SDK to the stand-in, and not through a proxy."""
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    direct = direct if direct == "*" else ",".join(filter(None, (direct, "127.0.0.1")))
    return {
        "DATAHUB_GMS_URL": url,
        "DATAHUB_TELEMETRY_ENABLED": "false",
        "NO_PROXY": direct,
        "no_proxy": direct,
    }


def findings(service: Service) -> list[Finding]:
    """Of everything that was sent, once the consumers have worked it off."""
    from gate._analysis.analysis import review  # not before the server answers

    with service.lock:
        found = (
            []
            if service.drain()
            else [Code.CONSUMERS_LAGGING.finding("the stand-in's consumers stand still")]
        )
        traffic = service.traffic
        found += dict.fromkeys(traffic.mishaps)
        if traffic.proposals:
            for finding in review(traffic.proposals, traffic.faults, service.gms, informed=traffic.informed):
                is_update = finding.code is Code.OVERWRITTEN and finding.record in traffic.in_sequence
                found.append(replace(finding, severity="warning") if is_update else finding)
        for what, count in traffic.unmodelled.items():
            found.append(
                Code.NOT_MODELLED.warning(f"{what}; it answered {plural(count, 'call')} with HTTP 501")
            )
        return found
