"""Waits for GMS, and holds it to the locked identity."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from gate.findings import Code, GateError
from gate.host.waiting import Deadline
from gate.lockfile import Upstream
from gate.run.readback.consumers import require_running
from gate.run.readback.fanout import read_all
from gate.run.readback.gms import GmsClient
from gate.run.readback.http import Http, Unavailable
from gate.server import Server
from gate.step import Step

V = TypeVar("V")

HEALTH_SECONDS = 180.0
CONFIG_SECONDS = 30.0
_BODY_LIMIT = 16 * 2**20  # and a few times what is sent on top, for a batch of large aspects


def healthy_gms(server: Server, step: Step, sent_bytes: int) -> GmsClient:
    """The caller closes it."""
    gms = GmsClient(Http(server.url, _BODY_LIMIT + 4 * sent_bytes))

    def health() -> None:
        try:
            gms.http.body("/health")
        except GateError as error:  # a server that is still starting may answer anything
            raise Unavailable(str(error)) from None

    try:
        answer(health, HEALTH_SECONDS, server, step)
    except BaseException:
        gms.close()
        raise
    return gms


def identity(gms: GmsClient, server: Server, upstream: Upstream, step: Step) -> dict[str, str]:
    version, commit = answer(gms.identity, CONFIG_SECONDS, server, step)
    if (version, commit) != (upstream.version, upstream.commit):
        raise Code.SERVER_IDENTITY.error(
            "/config reports another build",
            expected=f"{upstream.version} at {upstream.commit}",
            observed=f"{version} at {commit}",
        )
    return {"address": server.url, "version": upstream.version, "commit": upstream.commit}


def answer(read: Callable[[], V], seconds: float, server: Server, step: Step) -> V:
    """One read, repeated until the server answers it."""

    def read_one(_: Sequence[None]) -> dict[None, V]:
        return {None: read()}

    patience, failure = Deadline(seconds, fixed=True), Unavailable("GMS did not answer in time")
    while not (attempt := read_all(read_one, [[None]], patience, step)).answers:
        failure = attempt.failure or failure
        require_running(server)
        if patience.spent:
            raise failure.code.error(f"{failure} (after {patience.elapsed:.1f} s)")
        step.progress(str(failure))
        patience.pause(min(server.poll_seconds, 0.5))
    return attempt.answers[None]
