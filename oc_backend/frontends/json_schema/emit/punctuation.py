"""JSON's punctuation as lexemes. Each takes the whitespace around it, so whitespace is never a terminal of its own."""

from __future__ import annotations

from functools import lru_cache

from oc_backend.errors import ConstraintError, MalformedError
from oc_backend.frontends import regex
from oc_backend.frontends.json_schema.options import Options
from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import Expr, looks_around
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


def punctuation(options: Options, limits: Limits) -> dict[str, Pattern]:
    return _punctuation(options.whitespace, options.item_separator, options.key_separator, limits)


@lru_cache(maxsize=16)
def _punctuation(whitespace: str, item_separator: str, key_separator: str, limits: Limits) -> dict[str, Pattern]:
    pieces = {char: expr.text(char) for char in "{}[],:"}
    hint = 'Use "flexible", "compact" or a pattern such as [ \\n]?'
    pieces["_"] = _NAMED.get(whitespace) or _parsed(whitespace, _BLANK, "whitespace", "JSON whitespace", hint, limits)
    for char, name, pattern in ((",", "item_separator", item_separator), (":", "key_separator", key_separator)):
        if pattern != char:
            spaced = expr.sequence(_BLANK, pieces[char], _BLANK)
            pieces[char] = _parsed(pattern, spaced, name, f"{char!r} amid JSON whitespace", "", limits)
    return {name: Pattern(expr.sequence(*map(pieces.__getitem__, layout))) for name, layout in _LAYOUTS.items()}


def _parsed(pattern: str, legal: Expr, option: str, what: str, hint: str, limits: Limits) -> Expr:
    """The texts of an option's pattern that JSON allows in that place."""
    try:
        given = regex.parse(pattern, limits)
    except ConstraintError as error:
        raise error.at("", option) from None
    allowed = expr.both(given, legal)
    if looks_around(given) or languages.is_empty(allowed, limits):
        raise MalformedError(f"the pattern must match {what}, without assertions", "", hint, option)
    return given if languages.is_empty(expr.both(given, expr.negate(legal)), limits) else allowed
