"""JSON's punctuation as lexemes. Each takes the whitespace around it, so whitespace is never a terminal of its own."""

from __future__ import annotations

from functools import lru_cache

from oc_backend.errors import ConstraintError, MalformedError
from oc_backend.frontends import regex
from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import Expr
from oc_backend.grammar.operands import looks_around
from oc_backend.grammar.terminals import Pattern
from oc_backend.limits import Limits

MOST_INDENT = 64

_INDENT = expr.repeat(expr.chars([(9, 9), (32, 32)]), 0, MOST_INDENT)
_NAMED = {
    "flexible": expr.either(expr.EMPTY, expr.text(" "), expr.sequence(expr.text("\n"), _INDENT)),
    "compact": expr.EMPTY,
}
_BLANK = expr.repeat(expr.chars([(9, 10), (13, 13), (32, 32)]))
# Each piece by its name, with _ for a gap. "[," is the comma of an array, which markup writes in another way.
_LAYOUTS = {"{": "{_", ",": "_,_", ":": "_:_", "}": "_}", "{}": "{_}", "[": "[_", "[,": "_,_", "]": "_]", "[]": "[_]"}


def at_most(count: int) -> str:
    """The `whitespace` option for flexible whitespace of at most so many characters."""
    return "flexible" if count > MOST_INDENT else rf"(?: |\n[ \t]{{0,{count - 1}}})?" if count > 0 else "compact"


@lru_cache(maxsize=16)
def punctuation(whitespace: str, limits: Limits) -> dict[str, Pattern]:
    gap = _NAMED.get(whitespace) or _parsed(whitespace, limits)
    spaced = {name: [gap if char == "_" else expr.text(char) for char in layout] for name, layout in _LAYOUTS.items()}
    return {name: Pattern(expr.sequence(*parts)) for name, parts in spaced.items()}


def _parsed(pattern: str, limits: Limits) -> Expr:
    try:
        gap = regex.parse(pattern, limits)
    except ConstraintError as error:
        raise error.at("", "whitespace") from None
    blank = expr.both(gap, _BLANK)
    if looks_around(gap) or languages.is_empty(blank, limits):
        hint = 'Use "flexible", "compact" or a pattern such as [ \\n]?'
        raise MalformedError("the pattern must match JSON whitespace, without assertions", "", hint, "whitespace")
    return gap if languages.is_empty(expr.both(gap, expr.negate(_BLANK)), limits) else blank
