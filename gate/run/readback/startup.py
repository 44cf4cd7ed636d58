"""Waits for a starting GMS to answer and to become idle, and checks that it is the locked build."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from gate.findings import Code, GateError
from gate.host.waiting import Deadline
from gate.lockfile import Upstream
from gate.release import MODELLED, without_candidate_suffix
from gate.run.readback.consumers import Backlog, ConsumerLag, require_running
from gate.run.readback.gms import TOPICS, GmsClient
from gate.run.readback.http import Http, Unavailable
from gate.run.readback.polling import read_batches
from gate.server import Server
from gate.step import Step

V = TypeVar("V")

HEALTH_SECONDS = 180.0
CONFIG_SECONDS = 30.0
STALL_SECONDS = 120.0  # how long the backlog of DataHub's start-up may stand still
# An answer may be this large, plus a few times the size of what is sent, for a batch of large aspects.
_BASE_BODY_LIMIT = 16 * 2**20


def connect_when_healthy(server: Server, step: Step, sent_bytes: int) -> GmsClient:
    """Wait until /health answers with 200, and return a client that the caller must close.

    `sent_bytes` is the size of what will be ingested, which sets the limit on the size of an answer.
    """
    gms = GmsClient(Http(server.url, _BASE_BODY_LIMIT + 4 * sent_bytes))

    def check_health() -> None:
        try:
            gms.http.fetch_body("/health")
        except GateError as error:  # a server that is still starting may answer anything
            raise Unavailable(str(error)) from None

    try:
        _retry_until_answered(check_health, HEALTH_SECONDS, server, step)
    except BaseException:
        gms.close()
        raise
    return gms


def verify_identity(gms: GmsClient, server: Server, upstream: Upstream, step: Step) -> dict[str, str]:
    """Raise unless /config reports the locked build. Return what it reports, with the server's address."""
    version, commit = _retry_until_answered(gms.get_version_and_commit, CONFIG_SECONDS, server, step)
    if commit != upstream.commit or not _is_locked_version(version, upstream.version):
        raise Code.SERVER_IDENTITY.error(
            "/config reports another build",
            expected=f"{upstream.version} at {upstream.commit}",
            observed=f"{version} at {commit}",
        )
    return {"address": server.url, "version": str(version), "commit": upstream.commit}


def wait_until_idle(gms: GmsClient, server: Server, step: Step) -> Backlog | None:
    """Wait until GMS has consumed what DataHub's start-up wrote. Return None once every lag is 0.

    Otherwise that backlog would use up the first ingestion's deadlines. GMS reports no lag before a
    consumer's first commit, so a first report is waited for too. If none comes, the returned backlog's
    `waiting` is None. If the lag stands still for `STALL_SECONDS`, it is that lag.
    """
    return ConsumerLag(gms, server, STALL_SECONDS, fixed=False).drain(TOPICS, step)


def _is_locked_version(reported: object, locked: str) -> bool:
    """Return whether the version in /config is that of the lock's tag.

    A build takes its version from a tag of its commit, and a release often shares that commit with its last
    candidate. So a candidate's name is accepted too, except for v1.7.0, whose report the specification fixes.
    """
    if locked == MODELLED.tag or not isinstance(reported, str):
        return reported == locked
    return without_candidate_suffix(reported) == without_candidate_suffix(locked)


def _retry_until_answered(read: Callable[[], V], seconds: float, server: Server, step: Step) -> V:
    """Repeat one read until the server answers it, and return the answer. Raise after `seconds`."""

    # The read runs as a batch of one key, so that a request that hangs cannot outlast the deadline.
    def read_batch(_: Sequence[str]) -> dict[str, V]:
        return {"answer": read()}

    deadline = Deadline(seconds, fixed=True)
    failure = Unavailable("GMS did not answer in time")
    while True:
        attempt = read_batches(read_batch, [["answer"]], deadline, step)
        if attempt.answers:
            return attempt.answers["answer"]
        failure = attempt.failure or failure
        require_running(server)
        if deadline.spent:
            raise failure.code.error(f"{failure} (after {deadline.elapsed:.1f} s)")
        step.progress(str(failure))
        deadline.pause(min(server.poll_seconds, 0.5))
