"""A review of the locks, for the terminal and for a pull request."""

from collections.abc import Sequence

from gate.compose.locks.candidate import Candidate, Locks
from gate.compose.locks.review import PinChange
from gate.evidence.report import markdown
from gate.evidence.report.console import say
from gate.evidence.report.markdown import code
from gate.text import plural

_HEAD = ("What", "Pin", "Locked", "Candidate")
_COMPATIBILITY = (
    "DataHub itself has moved under its release tag. This needs a compatibility review: "
    "no earlier run is evidence for the new pins."
)


def show_moves(candidate: Candidate, moves: Sequence[PinChange]) -> None:
    if moves:
        _show_table(_HEAD, [(m.subject, m.pin, _short(m.before), _short(m.after)) for m in moves])
    say(_headline(candidate, moves))
    if any(move.is_datahub for move in moves):
        say((_COMPATIBILITY, "bold yellow"))


def moves_markdown(candidate: Candidate, moves: Sequence[PinChange]) -> str:
    rows = [(code(move.subject), move.pin, code(move.before), code(move.after)) for move in moves]
    return markdown.document(
        [
            "## Lock review",
            _headline(candidate, moves),
            markdown.alert("WARNING", _COMPATIBILITY) if any(move.is_datahub for move in moves) else None,
            markdown.table(_HEAD, rows) if moves else None,
        ]
    )


def show_pins(locks: Locks) -> None:
    upstream, cli = locks["image-lock"]["upstream"], locks["cli-lock"]
    rows = [
        (role, "{repository}:{tag}".format(**image), _short(image["digest"]))
        for role, image in locks["image-lock"]["images"].items()
    ]
    rows.append(("upstream", "{repository} {version}".format(**upstream), _short(upstream["commit"])))
    rows.append(("compose", upstream["compose_path"].rpartition("/")[2], _short(upstream["compose_sha256"])))
    rows.append(("cli", cli["requirement"], plural(len(cli["packages"]), "package")))
    _show_table(("Part", "Name", "Locked"), rows)


def _headline(candidate: Candidate, moves: Sequence[PinChange]) -> str:
    moved = plural(len(moves), "pin") if moves else "Nothing"
    return f"{moved} moved. Resolved at {candidate.resolved_at}: {', '.join(candidate.parts)}."


def _short(value: str) -> str:
    """Twelve digits of a hash, as Docker shows them; the Markdown has them all."""
    digits = value.removeprefix("sha256:")
    return digits[:12] if len(digits) >= 40 and digits.isalnum() else value


def _show_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    for row in (head, *rows):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        say((line.rstrip(), "bold" if row is head else ""))
    say()
