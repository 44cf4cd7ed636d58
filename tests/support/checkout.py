"""A copy of the locks, to refresh and review against a loopback server."""

import json
import shutil

from gate.cli.dispatch import run_command
from gate.lockfile import CLI_LOCK, IMAGE_LOCK
from tests.support.lock_servers import index_reply
from tests.support.outcome import Outcome


class Checkout:
    """Copies of the locks, with one loopback server in the place of Docker Hub and GitHub."""

    def __init__(self, folder, server, capfd, faults):
        self.server, self._capfd, self._faults = server, capfd, faults
        self.lock, self.cli_lock = (shutil.copy(lock, folder / lock.name) for lock in (IMAGE_LOCK, CLI_LOCK))
        self.candidate = folder / "candidate"
        self.flags = ["--lock", self.lock, "--cli-lock", self.cli_lock, "--candidate", self.candidate]
        self.flags += [f"--{name}={server.url}" for name in ("docker-hub", "github", "github-raw")]
        for role in self.read(self.lock)["images"]:
            self.serve(role, index_reply(role))

    def run(self, session, *arguments):
        self._capfd.readouterr()
        status = run_command(session, session.replace("-", "_"), "", [*map(str, [*self.flags, *arguments])])
        return Outcome(status, *self._capfd.readouterr(), None, self._faults)

    def refresh(self, part="images"):
        return self.run("lock-refresh", "--only", part)

    def settle(self, part="images"):
        """Makes the locks agree with the servers."""
        self.refresh(part).assert_passed()
        self.run("review", "--accept").assert_passed()

    def serve(self, role, reply):
        image = self.read(self.lock)["images"][role]
        name = image["repository"] if "/" in image["repository"] else f"library/{image['repository']}"
        self.server.routes[f"/v2/{name}/manifests/{image['tag']}"] = reply

    def read(self, path):
        return json.loads(path.read_bytes())

    def edit(self, path, change):
        change(document := self.read(path))
        path.write_text(json.dumps(document))
