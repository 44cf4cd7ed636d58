"""Build GitHub-flavoured Markdown.

Text from a producer or a server must go through `code` or `block`, where it cannot become a link, a mention
or an emoji.
"""

import re
from collections.abc import Iterable, Sequence

from gate.text import printable


def code(text: str) -> str:
    """Return the text as inline code, with control characters escaped."""
    text = printable(text)
    fence = _make_fence(text, 1)
    padding = " " if "`" in text or text != text.strip() else ""
    return f"{fence}{padding}{text}{padding}{fence}" if text else ""


def block(text: str) -> str:
    """Return the text as a fenced code block."""
    fence = _make_fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table with this header and these rows, escaping `|` in the cells."""
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def alert(kind: str, text: str) -> str:
    """Return a GitHub alert of this kind, such as NOTE or WARNING."""
    return f"> [!{kind}]\n> {text}"


def folded(title: str, body: str) -> str:
    """Return a collapsed section that shows only its title until it is opened."""
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def document(parts: Iterable[str | None]) -> str:
    """Join the parts that are not empty into one document, with blank lines between them."""
    return "\n\n".join(part for part in parts if part) + "\n"


def _make_fence(text: str, shortest: int) -> str:
    """Return a run of at least `shortest` backticks that is longer than any run in the text."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(shortest, longest_run + 1)
