"""The official `datahub` executable, kept to the gate's own GMS."""

from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from gate.findings import Code
from gate.host import process
from gate.host.python import DEFAULT_PYTHON
from gate.host.workspace import Workspace
from gate.lockfile import CLI_LOCK, read_lock
from gate.model.sdk.environment import Sdk
from gate.server import Server
from gate.text import value_sha256


@dataclass(frozen=True)
class OfficialCli:
    sdk: Sdk
    workspace: Workspace
    facts: dict[str, str]  # version, python, lock_sha256

    @classmethod
    def verified(cls, sdk: Sdk, workspace: Workspace) -> "OfficialCli":
        lock = read_lock(CLI_LOCK, "cli-lock")
        version = lock["requirement"].partition("==")[2]
        cli = cls(
            sdk, workspace, {"version": version, "python": DEFAULT_PYTHON, "lock_sha256": value_sha256(lock)}
        )
        cli.require_locked_version()
        return cli

    def require_locked_version(self) -> None:
        """By what is installed. Each ingestion's report must then name the same version."""
        folder = self.sdk.path / "lib" / f"python{DEFAULT_PYTHON}" / "site-packages"
        installed = [found.version for found in distributions(name="acryl-datahub", path=[str(folder)])]
        if installed != [self.facts["version"]]:
            raise Code.CLI_VERSION.error(
                f"{self.sdk.path} holds another acryl-datahub than the locked one",
                expected=self.facts["version"],
                observed=", ".join(installed) or "none",
            )

    def ingest(self, file: Path, server: Server, seconds: float) -> process.Finished:
        """The CLI is suspended while the server is not watched: another program might have its port."""
        env = offline_environment(self.workspace) | {
            "DATAHUB_GMS_URL": server.url,
            "GMS_GATE_PEER": server.url.removeprefix("http://"),  # it looks for updates on every run
            "DATAHUB_EMIT_MODE": "ASYNC",  # its own fallback; naming it spares a warning
        }
        command = [str(self.sdk.executable), "ingest", "mcps", str(file)]
        return process.run(
            command,
            env=env,
            cwd=Path(env["HOME"]),
            seconds=seconds,
            keep_tail=True,
            may_run=server.is_watched,
        )


def offline_environment(workspace: Workspace) -> dict[str, str]:
    return workspace.environment(
        "cli",
        GMS_GATE_PEER="",
        PYTHONNOUSERSITE="1",
        DATAHUB_TELEMETRY_ENABLED="false",
        DATAHUB_SKIP_CONFIG="true",
        DATAHUB_CALLER="gms-gate",
    )
