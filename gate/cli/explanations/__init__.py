"""The cause, an example and the cure of every finding code: for `explain`, SARIF and docs/findings.md."""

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
    code: Code
    topic: str
    cause: str
    example: str
    remedy: str = ""  # what the finding's own line of advice has no room for
    # Files with which `gms-gate check` raises the code.
    previous: str = ""
    edits: str = ""
    file: str = ""

    @property
    def cure(self) -> str:
        return f"{self.code.advice} {self.remedy}".rstrip()

    @property
    def files(self) -> dict[str, str]:
        """By what each is to `check`."""
        files = {"--previous": self.previous, "--edits": self.edits, "file": self.file}
        return {role: text.strip() for role, text in files.items() if text}


def _read(name: str, topic: str) -> dict[Code, Explanation]:
    tables = tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))
    return {CODES[code]: Explanation(CODES[code], topic, **table) for code, table in tables.items()}


EXPLANATIONS = {code: each for name, topic in _TOPICS.items() for code, each in _read(name, topic).items()}
