"""What the steps of one run share."""

from dataclasses import dataclass, field

from gate._engine.plan import Plan
from gate._host.workspace import Workspace
from gate._readback.cli import OfficialCli
from gate._schema.types import Schema
from gate._steps import Steps

MAX_LOG_CHARACTERS = 2**20


@dataclass(frozen=True)
class Run:
    plan: Plan
    steps: Steps
    workspace: Workspace
    attachments: dict[str, bytes] = field(default_factory=dict)

    def attach_log(self, variant: str, name: str, text: str) -> None:
        """Keeps the end of a text as evidence. It is redacted before it is cut."""
        tail = self.steps.redactor(text)[-MAX_LOG_CHARACTERS:].rstrip("\n")
        self.attachments[f"variants/{variant}/{name}"] = f"{tail}\n".encode(errors="backslashreplace")


@dataclass(frozen=True)
class Toolkit:
    """What comes from the pinned SDK."""

    cli: OfficialCli
    schema: Schema
