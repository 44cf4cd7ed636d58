"""Waits until the server has finished with everything that it was sent."""

import time
from collections.abc import Sequence

from gate._codes import Code
from gate._host.polling import poll
from gate._readback.gms import Gms, Topic
from gate._server import Server
from gate._steps import Step

# Without the lag routes a pause is all there is, so it is a longer one.
_BLIND_FACTOR = 4


def settle(gms: Gms, server: Server, topics: Sequence[Topic], seconds: float, step: Step) -> bool:
    """Whether the consumers were seen to drain. Each topic feeds the next, so the order matters."""
    deadline, drained = time.monotonic() + seconds, True
    for topic in topics:
        drained &= _drain(gms, server, topic, deadline - time.monotonic(), step)
    step.progress("waiting for the index to refresh")
    time.sleep(server.settle_seconds * (1 if drained else _BLIND_FACTOR))
    return drained


def _drain(gms: Gms, server: Server, topic: Topic, seconds: float, step: Step) -> bool:
    waiting: list[int] = []

    def look() -> int | None:
        if lag := gms.lag(topic):
            waiting.append(lag)
            step.progress(f"the {topic} consumer has {lag:,} to process")
        elif lag is None and waiting and (trouble := server.trouble()):
            raise Code.SERVER_DOWN.error(trouble)
        return lag

    # Once a backlog has been seen, only a reported 0 ends it; a hiccup of the route does not.
    polled = poll(look, lambda lag: lag == 0 or not waiting, seconds=seconds, interval=server.poll_seconds)
    if not polled.done:
        message = f"the {topic} consumer still has {waiting[-1]:,} to process after {polled.effort}"
        step.report([Code.CONSUMERS_LAGGING.finding(message)])
    return polled.last == 0
