"""Points a program at the stand-in before a push, and returns the push's findings afterwards."""

import os

from gate.findings import Code, Finding
from gate.model.standin.service import Service
from gate.server import DUMMY_TOKEN, TOKEN_VARIABLE
from gate.text import plural


def build_push_environment(url: str) -> dict[str, str]:
    """Return the environment variables that send the SDK to the stand-in at this URL, past any proxy."""
    variables = {"DATAHUB_GMS_URL": url, TOKEN_VARIABLE: DUMMY_TOKEN, "DATAHUB_TELEMETRY_ENABLED": "false"}
    if "DATAHUB_GMS_PORT" in os.environ:  # The SDK then ignores the URL, and would write to that server.
        host, _, port = url.removeprefix("http://").partition(":")
        variables |= {"DATAHUB_GMS_PROTOCOL": "http", "DATAHUB_GMS_HOST": host, "DATAHUB_GMS_PORT": port}
    no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if no_proxy != "*":
        no_proxy = f"{no_proxy},127.0.0.1" if no_proxy else "127.0.0.1"
    return variables | {"NO_PROXY": no_proxy, "no_proxy": no_proxy}


def review_push(service: Service) -> list[Finding]:
    """Return the findings for all that a client sent to the stand-in, once its queue is processed."""
    from gate.checks.losses import analysis  # The server starts to answer sooner without it.

    found = []
    with service.lock:
        if not service.drain():
            found.append(
                Code.CONSUMERS_LAGGING.finding(
                    "the stand-in's consumers are making no progress",
                    cure="Run it again with more CPU. If it recurs, please report it.",
                )
            )
        traffic = service.traffic
        distinct_mishaps = dict.fromkeys(traffic.mishaps)  # A client that retries repeats them.
        found += distinct_mishaps
        if traffic.proposals:
            found += analysis.analyse_push(
                traffic.proposals,
                traffic.faults,
                service.gms,
                after_read=traffic.intended_overwrites,
                in_sequence=traffic.sequential_overwrites,
            )
        for message, count in traffic.unmodelled.items():
            calls = plural(count, "call")
            found.append(Code.NOT_MODELLED.warning(f"{message}; it answered {calls} with HTTP 501"))
    return found
