"""Waits for GMS, and holds it to the locked identity."""

from gate._codes import Code, GateError
from gate._formats.locks import Upstream
from gate._readback.gms import Gms
from gate._readback.http import Unavailable
from gate._readback.watch import Watch
from gate._server import Server
from gate._steps import Step

HEALTH_SECONDS = 180.0
CONFIG_SECONDS = 30.0


def await_health(gms: Gms, server: Server, step: Step) -> None:
    def health() -> None:
        try:
            gms.http.body("/health")
        except GateError as error:  # a server that is still starting may answer anything
            raise Unavailable(str(error)) from None

    Watch(server, step, HEALTH_SECONDS).answer(health)
    step.summarise(server.url)


def require_identity(gms: Gms, server: Server, upstream: Upstream, step: Step) -> dict[str, str]:
    version, commit = Watch(server, step, CONFIG_SECONDS).answer(gms.identity)
    if (version, commit) != (upstream.version, upstream.commit):
        raise Code.SERVER_IDENTITY.error(
            "/config reports another build",
            expected=f"{upstream.version} at {upstream.commit}",
            observed=f"{version} at {commit}",
        )
    return {"address": server.url, "version": upstream.version, "commit": upstream.commit}
