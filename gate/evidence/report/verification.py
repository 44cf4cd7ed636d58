"""Show what `verify` found, on the console and in GitHub's step summary."""

from collections.abc import Sequence

from gate.evidence.matrix import MatrixRow
from gate.evidence.report import markdown
from gate.evidence.report.console import say, show_findings, show_verdict
from gate.evidence.report.github import ALERTS, render_findings, render_sentences
from gate.evidence.report.wording import explain_verdict
from gate.evidence.verify import Verification


def show_verification(merged: Verification) -> None:
    """Print each intact bundle, the matrix if there is one, the findings, the claims and the verdict."""
    for folder, summary in merged.summaries.items():
        variants = ", ".join(variant["name"] for variant in summary["variants"])
        say(("intact ", "green"), f"{folder}  {summary['verdict']}: {variants}")
    if table := _build_table(merged.rows):
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for line in table:
            say("  ".join(map(str.ljust, line, widths)).rstrip())
    show_findings(merged.findings)
    for sentence in merged.claims:
        say(("claimed: ", "bold"), sentence)
    for sentence in merged.not_claimed:
        say((f"not claimed: {sentence}", "dim"))
    show_verdict(merged.verdict, _explain(merged))


def render_verification(merged: Verification) -> str:
    """Return the Markdown for the job's summary page: the verdict, the matrix, findings and claims."""
    table = [[markdown.code(cell) for cell in line] for line in _build_table(merged.rows)]
    return markdown.document(
        [
            f"## gms-gate verify: {merged.verdict}",
            markdown.alert(ALERTS.get(merged.verdict, "NOTE"), _explain(merged)),
            markdown.table(table[0], table[1:]) if table else None,
            *render_findings(merged.findings, omitted=0, see="the job's log"),
            render_sentences("What these runs claim", merged.claims),
            render_sentences("What these runs do not claim", merged.not_claimed),
        ]
    )


def _explain(merged: Verification) -> str:
    return explain_verdict(merged.verdict, [row.target for row in merged.rows if row.target])


def _build_table(rows: Sequence[MatrixRow]) -> list[list[str]]:
    """Return the matrix as lines of cells, under a header. It is empty if no run used a Compose stack."""
    variants = list(dict.fromkeys(name for row in rows for name in row.cells))
    lines = []
    for row in rows:
        if row.target:
            cells = [row.cells.get(name, "missing") for name in variants]
            lines.append([row.target.release, row.target.platform or "unknown", *cells, row.verdict])
    return [["DataHub", "Platform", *variants, "Verdict"], *lines] if lines else []
