"""Names a lexeme in a few words, for reports and messages."""

from __future__ import annotations

from oc_backend.errors import ConstraintError
from oc_backend.grammar import languages
from oc_backend.grammar.terminals import (
    Dictated,
    Encoding,
    Imported,
    Lexeme,
    Pattern,
    Quote,
    Substring,
    TokenSet,
    Words,
)
from oc_backend.limits import Limits


def describe(lexeme: Lexeme) -> str:
    if isinstance(lexeme, Imported):
        return "an imported string"
    if isinstance(lexeme, Substring | Quote):
        return "a substring"
    if isinstance(lexeme, Dictated):
        return "an earlier value"
    if isinstance(lexeme, TokenSet):
        return "a token" if lexeme.exclude else f"the token {lexeme.tokens[0]!r}"
    if isinstance(lexeme, Words):
        return _by_example(list(lexeme.strings[:2]), lexeme.encoding)
    assert isinstance(lexeme, Pattern)
    try:
        return _by_example(
            languages.examples(lexeme.expression, 2, Limits(), lexeme.least, lexeme.most), lexeme.encoding
        )
    except ConstraintError:
        return "a pattern"


def _by_example(texts: list[str], encoding: int) -> str:
    text = next((text for text in texts if text), "")[:30]
    text = text if encoding == Encoding.UTF8 else f'"{text}"'
    return repr(text) if len(texts) == 1 else f"text like {text!r}"
