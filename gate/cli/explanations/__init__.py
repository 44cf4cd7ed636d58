"""Loads the cause, an example and the cure of every finding code from the TOML files beside this one.

`explain`, SARIF and docs/reference/findings.md are written from them. Each file is one topic, with a table
for each code whose keys are the fields of `Explanation`. Of the gate it imports only `gate.findings`.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

from gate.findings import CODES, Code

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_TOPICS = {
    "file": "What the CLI or the server loses or refuses",
    "advice": "What DataHub stores and shows wrongly",
    "upgrade": "An upgrade",
    "invocation": "The invocation and the machine",
    "producer": "The producer",
    "server": "The stack and the read-back",
    "evidence": "Locks, bundles and contracts",
}


@dataclass(frozen=True)
class Explanation:
    """What `gms-gate explain` says about one code."""

    code: Code
    topic: str
    cause: str
    example: str
    remedy: str = ""  # what the finding's own line of advice has no room for
    # The texts of example files with which `gms-gate check` reports the code.
    previous: str = ""
    edits: str = ""
    file: str = ""

    @property
    def cure(self) -> str:
        """Return how to fix a finding: its code's line of advice, followed by any longer `remedy` text."""
        return f"{self.code.advice} {self.remedy}".rstrip()

    @property
    def files(self) -> dict[str, str]:
        """Return the texts of the example files that make `gms-gate check` report this finding code.

        The keys are "--previous", "--edits" and "file", for the argument as which each is passed.
        """
        files = {"--previous": self.previous, "--edits": self.edits, "file": self.file}
        return {role: text.strip() for role, text in files.items() if text}


def _read_topic(name: str, topic: str) -> dict[Code, Explanation]:
    """Read the bundled file `NAME.toml`, and return its explanations by finding code, each under `topic`."""
    tables = tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))
    return {CODES[code]: Explanation(CODES[code], topic, **table) for code, table in tables.items()}


EXPLANATIONS = {
    code: explanation
    for name, topic in _TOPICS.items()
    for code, explanation in _read_topic(name, topic).items()
}
