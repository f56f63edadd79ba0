"""Names a lexeme in a few words, for reports and messages."""

from __future__ import annotations

from typing import Any

from oc_backend.errors import ConstraintError
from oc_backend.grammar import languages
from oc_backend.grammar.form import Encoding, Kind
from oc_backend.limits import Limits


def describe(lexeme: tuple[Any, ...]) -> str:
    kind = lexeme[0]
    if kind == Kind.IMPORT:
        return "an imported string"
    if kind == Kind.ECHO:
        return f"the value of {lexeme[1]!r}"
    if kind == Kind.TOKENS:
        return "a token" if lexeme[2] else f"the token {lexeme[1][0]!r}"
    try:
        texts = lexeme[1][:2] if kind == Kind.WORDS else languages.examples(lexeme[1], 2, Limits(), *lexeme[3:])
    except ConstraintError:
        return "a pattern"
    text = next((text for text in texts if text), "")[:30]
    text = text if lexeme[2] == Encoding.TEXT else f'"{text}"'
    return repr(text) if len(texts) == 1 else f"text like {text!r}"
