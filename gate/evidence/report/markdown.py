"""GitHub's Markdown. Outside text goes only into code, where nothing is a link, a mention or an emoji."""

import re
from collections.abc import Iterable, Sequence

from gate.text import printable


def code(text: str) -> str:
    text = printable(text)
    fence = _fence(text, 1)
    padding = " " if "`" in text or text != text.strip() else ""
    return f"{fence}{padding}{text}{padding}{fence}" if text else ""


def block(text: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def alert(kind: str, text: str) -> str:
    return f"> [!{kind}]\n> {text}"


def folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def document(parts: Iterable[str | None]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
