"""Arrange verified runs as a matrix: a row for each release and platform, and a column for each variant."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from gate.evidence.formats import Summary
from gate.evidence.target import Target, group_by_target
from gate.evidence.verdict import passing_verdict
from gate.result import Verdict

Cell = Literal["passed", "failed", "missing", "repeated"]


@dataclass(frozen=True)
class MatrixRow:
    """Holds the merged outcome of the runs on one release and platform."""

    target: Target | None  # None for runs without a Compose stack
    cells: dict[str, Cell]  # by variant, in the profile's order
    verdict: Verdict


def build_matrix(summaries: Iterable[Summary]) -> list[MatrixRow]:
    """Return a row for each release and platform of these runs, oldest release first.

    A row passes only if each variant of the profile passed in exactly one of its runs.
    """
    rows = []
    for target, runs in group_by_target(summaries).items():
        variants = runs[0]["profile"]["variants"]
        cells = {name: _judge_cell(runs, name) for name in variants}
        has_passed = all(cell == "passed" for cell in cells.values())
        rows.append(MatrixRow(target, cells, passing_verdict(runs[0], variants) if has_passed else "failed"))
    return rows


def merge_verdicts(rows: Sequence[MatrixRow]) -> Verdict:
    """Return the verdict of a whole matrix, which is that of its weakest row."""
    weakest_first: list[Verdict] = ["failed", "generated", "rehearsed", "compatible", "conformant"]
    return min((row.verdict for row in rows), key=weakest_first.index)


def _judge_cell(runs: Sequence[Summary], name: str) -> Cell:
    """Return what became of one variant in the runs of a row. Nothing in a failed run counts as passed."""
    verdicts = [run["verdict"] for run in runs for variant in run["variants"] if variant["name"] == name]
    if "failed" in verdicts:
        return "failed"
    if not verdicts:
        return "missing"
    return "passed" if len(verdicts) == 1 else "repeated"
