"""Runs Compose for one project, with none of the user's settings."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gate.compose.docker import ANSWER_SECONDS, Docker
from gate.compose.topology import StackSettings
from gate.host import process
from gate.host.files import bundled_path
from gate.host.workspace import Workspace

OVERLAY = bundled_path("compose", "overlay.yml")
DOWN_SECONDS, LOG_SECONDS = 120, 60
_LOG_BYTES = 40 * 2**20  # as much as the overlay lets the engine keep


@dataclass(frozen=True)
class Compose:
    program: str
    env: dict[str, str]
    folder: Path

    @classmethod
    def private(cls, program: str, endpoint: str, workspace: Workspace) -> "Compose":
        """An empty home hides Docker's config.json, whose proxies Compose would put into every container."""
        env = workspace.environment("compose", DOCKER_HOST=endpoint, PATH=os.pathsep.join(os.get_exec_path()))
        return cls(program, env, Path(env["HOME"]))

    def version(self) -> str | None:
        answer = process.run([self.program, "version", "--short"], env=self.env, cwd=self.folder, seconds=20)
        return answer.stdout.strip().removeprefix("v") if answer.ok else None


@dataclass(frozen=True)
class Tools:
    docker: Docker
    compose: Compose


class Project:
    def __init__(self, compose: Compose, plan: StackSettings, upstream_file: Path) -> None:
        self._compose, self._plan, self._upstream_file = compose, plan, upstream_file
        self._secrets_file = upstream_file.with_name(f"{plan.project}.env")

    def write_secrets(self) -> None:
        self._secrets_file.touch(0o600, exist_ok=False)
        self._secrets_file.write_text(
            "".join(f"{name}={value}\n" for name, value in self._plan.secrets.items())
        )

    def delete_secrets(self) -> None:
        self._secrets_file.unlink(missing_ok=True)

    def config(self) -> process.Finished:
        """Its standard output holds the secrets."""
        return self._with_files("config", "--format", "json", seconds=ANSWER_SECONDS)

    def up(self, *services: str, seconds: float) -> process.Finished:
        # Without --no-deps, starting GMS would run SystemUpdate a second time.
        flags = "--detach", "--no-deps", "--no-build", "--pull", "never"
        return self._with_files("up", *flags, *services, seconds=seconds)

    def logs(self, service: str) -> process.Finished:
        """All that the engine has kept: an error can lie far from the end."""
        flags = "--no-color", "--no-log-prefix"
        return self._by_label("logs", *flags, service, seconds=LOG_SECONDS, limit=_LOG_BYTES)

    def down(self) -> process.Finished:
        # Nothing here is worth a graceful stop, and a cancelled CI job has only seconds left.
        return self._by_label("down", "--volumes", "--remove-orphans", "--timeout", "0", seconds=DOWN_SECONDS)

    def _with_files(self, *arguments: str, seconds: float) -> process.Finished:
        files = "--env-file", self._secrets_file, "--file", self._upstream_file, "--file", OVERLAY
        return self._run(*files, *arguments, seconds=seconds, limit=process.OUTPUT_LIMIT)

    def _by_label(self, *arguments: str, seconds: float, limit: int = 2**16) -> process.Finished:
        """Given no file, Compose touches only what carries the project's label, whatever a file may name."""
        return self._run("--env-file", os.devnull, *arguments, seconds=seconds, limit=limit)

    def _run(self, *arguments: str | Path, seconds: float, limit: int) -> process.Finished:
        compose = self._compose
        command = [compose.program, "--ansi", "never", "--project-name", self._plan.project, *arguments]
        with suppress(OSError):  # the logs and the teardown must not depend on a workspace that was deleted
            compose.folder.mkdir(parents=True, exist_ok=True)
        env = compose.env | self._plan.variables
        return process.run(command, env=env, cwd=compose.folder, seconds=seconds, limit=limit, keep_tail=True)
