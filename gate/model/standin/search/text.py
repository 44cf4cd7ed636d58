"""The part of a search's text that has one right answer: `*`, and `field:"value"` with AND, OR and `-`."""

import re
from collections.abc import Callable

from gate.model.server.search.criteria import Reader, Test, as_text
from gate.model.standin.errors import NotModelled

_VALUE = r'"(?P<quoted>(?:[^"\\]|\\.)*)"|(?P<bare>(?:[^\s\\()\[\]{}"~^*?/]|\\.)*)(?P<open>\*?)'
_TOKEN = re.compile(rf"\s*(?:(?P<mark>[()-]|(?:AND|OR|NOT)\b)|(?P<field>[\w.]+):(?:{_VALUE})(?=[\s)]|$))")
_ESCAPE = re.compile(r"\\(.)")
_MAX_TOKENS = 4096
_MAX_DEPTH = 50


def compile_text(text: str, reader: Callable[[str], Reader[str]]) -> Test[str]:
    if text.strip() in ("", "*"):
        return lambda urn: True
    return _Parser(text, reader).whole()


class _Parser:
    def __init__(self, text: str, reader: Callable[[str], Reader[str]]) -> None:
        self._reader = reader
        self._refusal = NotModelled(f"the search text `{text}`, whose matches the index's analysers decide")
        self._tokens: list[re.Match[str]] = []
        text, position = text.removeprefix("/q ").rstrip(), 0
        while position < len(text):
            if not (token := _TOKEN.match(text, position)) or len(self._tokens) == _MAX_TOKENS:
                raise self._refusal
            self._tokens.insert(0, token)
            position = token.end()

    def whole(self) -> Test[str]:
        test = self._group(0)
        if self._tokens:
            raise self._refusal
        return test

    def _take(self, *marks: str) -> bool:
        if found := bool(self._tokens) and self._tokens[-1]["mark"] in marks:
            self._tokens.pop()
        return found

    def _group(self, depth: int) -> Test[str]:
        """Lucene gives mixed operators no precedence, so a group has only one."""
        tests = [self._term(depth)]
        while self._take("AND"):
            tests.append(self._term(depth))
        if len(tests) > 1:
            return lambda urn: all(test(urn) for test in tests)
        while self._take("OR"):
            if self._take("-", "NOT"):  # Lucene excludes these from the whole group
                raise self._refusal
            tests.append(self._term(depth))
        return lambda urn: any(test(urn) for test in tests)

    def _term(self, depth: int) -> Test[str]:
        if depth > _MAX_DEPTH:
            raise self._refusal
        if self._take("-", "NOT"):
            inner = self._term(depth + 1)
            return lambda urn: not inner(urn)
        if self._take("("):
            group = self._group(depth + 1)
            if not self._take(")"):
                raise self._refusal
            return group
        if not self._tokens or not (token := self._tokens.pop())["field"]:
            raise self._refusal
        read = self._reader(token["field"])
        wanted = _ESCAPE.sub(r"\1", token["quoted"] or token["bare"] or "").lower()
        holds = str.startswith if token["open"] else str.__eq__
        return lambda urn: any(holds(as_text(found).lower(), wanted) for found in read(urn))
