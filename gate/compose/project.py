"""Run Docker Compose for one project, isolated from all of the user's settings."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gate.compose.docker import ANSWER_SECONDS, Docker
from gate.compose.topology import SYSTEM_CLIENT_SECRET, StackSettings
from gate.host import process
from gate.host.files import bundled_path
from gate.host.workspace import Workspace

OVERLAY = bundled_path("compose", "overlay.yml")
REUSABLE_OVERLAY = bundled_path("compose", "reusable.yml")
SYSTEM_CLIENT_OVERLAY = bundled_path("compose", "system-client.yml")
DOWN_SECONDS = 120
LOG_SECONDS = 60
_LOG_BYTES = 40 * 2**20  # as much as the overlay lets the engine keep


@dataclass(frozen=True)
class Compose:
    """Holds a Compose program with the environment and the folder to run it in."""

    program: str
    env: dict[str, str]
    folder: Path

    @classmethod
    def isolated(cls, program: str, endpoint: str, workspace: Workspace) -> "Compose":
        """Return a Compose that runs with an empty home folder.

        That hides Docker's config.json, whose proxy settings Compose would put into every container.
        """
        env = workspace.environment("compose", DOCKER_HOST=endpoint, PATH=os.pathsep.join(os.get_exec_path()))
        return cls(program, env, Path(env["HOME"]))

    def version(self) -> str | None:
        """Return the program's version without a leading `v`, or None if the program does not run."""
        answer = process.run([self.program, "version", "--short"], env=self.env, cwd=self.folder, seconds=20)
        return answer.stdout.strip().removeprefix("v") if answer.ok else None


@dataclass(frozen=True)
class Tools:
    """Holds the Docker client and the Compose program that preflight accepted."""

    docker: Docker
    compose: Compose


class Project:
    """Runs the Compose commands for one stack."""

    def __init__(self, compose: Compose, settings: StackSettings, upstream_file: Path) -> None:
        self._compose = compose
        self._settings = settings
        self._upstream_file = upstream_file
        self._secrets_file = upstream_file.with_name(f"{settings.project}.env")

    def write_secrets(self) -> None:
        """Write the stack's secrets to a new env file that only this user can read."""
        self._secrets_file.touch(0o600, exist_ok=False)
        self._secrets_file.write_text(
            "".join(f"{name}={value}\n" for name, value in self._settings.secrets.items())
        )

    def delete_secrets(self) -> None:
        self._secrets_file.unlink(missing_ok=True)

    def config(self) -> process.Finished:
        """Run `compose config`, whose output is the merged configuration as JSON and includes the secrets."""
        return self._run_with_files("config", "--format", "json", seconds=ANSWER_SECONDS)

    def up(self, *services: str, seconds: float) -> process.Finished:
        """Create and start these services in the background, without pulling any image."""
        # Without --no-deps, starting GMS would run SystemUpdate a second time.
        flags = "--detach", "--no-deps", "--no-build", "--pull", "never"
        return self._run_with_files("up", *flags, *services, seconds=seconds)

    def logs(self, service: str) -> process.Finished:
        """Fetch all of a service's log that the engine has kept, because an error can be far from the end."""
        flags = "--no-color", "--no-log-prefix"
        return self._run_by_label("logs", *flags, service, seconds=LOG_SECONDS, limit=_LOG_BYTES)

    def down(self) -> process.Finished:
        """Kill and remove the project's containers, and remove its networks and volumes."""
        # No service needs a graceful stop, and a cancelled CI job has only seconds left.
        return self._run_by_label(
            "down", "--volumes", "--remove-orphans", "--timeout", "0", seconds=DOWN_SECONDS
        )

    def _run_with_files(self, *arguments: str, seconds: float) -> process.Finished:
        """Run a Compose command with the secrets, DataHub's Compose file and the gate's overlays."""
        files: list[str | Path] = ["--env-file", self._secrets_file]
        files += ["--file", self._upstream_file, "--file", OVERLAY]
        if SYSTEM_CLIENT_SECRET in self._settings.secrets:
            files += ["--file", SYSTEM_CLIENT_OVERLAY]
        if self._settings.reusable:
            files += ["--file", REUSABLE_OVERLAY]
        return self._run(*files, *arguments, seconds=seconds, limit=process.OUTPUT_LIMIT)

    def _run_by_label(self, *arguments: str, seconds: float, limit: int = 2**16) -> process.Finished:
        """Run a Compose command without any Compose file.

        Compose then touches only what carries the project's label, whatever names a file may contain.
        """
        return self._run("--env-file", os.devnull, *arguments, seconds=seconds, limit=limit)

    def _run(self, *arguments: str | Path, seconds: float, limit: int) -> process.Finished:
        """Run Compose for this project, keeping the end of its output."""
        compose = self._compose
        command = [compose.program, "--ansi", "never", "--project-name", self._settings.project, *arguments]
        with suppress(OSError):  # the logs and the teardown must not depend on a workspace that was deleted
            compose.folder.mkdir(parents=True, exist_ok=True)
        env = compose.env | self._settings.variables
        return process.run(command, env=env, cwd=compose.folder, seconds=seconds, limit=limit, keep_tail=True)
