"""Regular expressions as users write them: a whole-text match, or JSON Schema's search."""

from __future__ import annotations

from oc_backend.errors import MalformedError
from oc_backend.frontends.regex.parser import Parser
from oc_backend.frontends.regex.scanner import Flavour
from oc_backend.grammar.expr import Expr
from oc_backend.grammar.form import Grammar
from oc_backend.limits import Limits

__all__ = ["Flavour", "lower", "parse", "parse_ecma"]

_KEPT_PATTERNS = 512
_KEPT_BYTES = 16_384
_kept: dict[tuple[str, str, Flavour, Limits], Expr] = {}


def parse(pattern: str, limits: Limits, flags: str = "", flavour: Flavour = Flavour.COMMON) -> Expr:
    """The texts that a Python, JavaScript or Rust pattern matches as a whole. `flags` are as in `(?imsx)`."""
    return _parse(pattern, flags, flavour, limits)


def parse_ecma(pattern: str, limits: Limits) -> Expr:
    """Exactly the texts in which an ECMA-262 pattern with the `u` flag finds a match."""
    return _parse(pattern, "", Flavour.ECMA, limits)


def lower(pattern: str, limits: Limits) -> Grammar:
    grammar = Grammar()
    grammar.root = grammar.rule("the regex")
    grammar.alternative(grammar.root, [grammar.pattern(parse(pattern, limits))])
    return grammar


def _parse(pattern: str, flags: str, flavour: Flavour, limits: Limits) -> Expr:
    if not isinstance(pattern, str):
        raise MalformedError(f"a pattern must be a string, not {type(pattern).__name__}")
    key = (pattern, flags, flavour, limits)
    expression = _kept.get(key)
    if expression is None:
        expression = Parser(str.__str__(pattern), flavour, limits).run(flags)
        if len(pattern) + len(expression) <= _KEPT_BYTES:
            if len(_kept) >= _KEPT_PATTERNS:
                _kept.clear()
            _kept[key] = expression
    return expression
