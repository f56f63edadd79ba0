"""Refuses a grammar in which free text runs into a JSON value that needs side memory.

Side memory follows one JSON text at a time. If the text before a value can itself hold `{` or `[` and nothing marks
its end, the value could have started at several places at once, and its rules could not be enforced.
"""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache

from oc_backend.errors import UnsupportedError
from oc_backend.frontends.wiring import Wiring, containing
from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import Expr
from oc_backend.grammar.form import SKIP, Grammar
from oc_backend.grammar.terminals import Pattern, Substring, Words
from oc_backend.limits import Limits

_HOLDS_OPENER = containing("{[")
_OPENED = expr.sequence(expr.either(expr.text("{"), expr.text("[")), expr.ANYTHING)
_MORE = expr.repeat(expr.ANY_CHAR, 1)
_FOLLOWED_LEXEMES = 6
_REMEMBERED_BYTES = 8192

_is_empty = lru_cache(maxsize=256)(languages.is_empty)


def _overlap(first: Expr, second: Expr, limits: Limits) -> bool:
    common = expr.both(first, second)
    return not (_is_empty if len(common) <= _REMEMBERED_BYTES else languages.is_empty)(common, limits)


def _needs_memory(grammar: Grammar) -> bool:
    return grammar.needs_memory or any(_needs_memory(part) for _, part in grammar.parts)


def _language(grammar: Grammar, terminal: int) -> Expr | None:
    lexeme = grammar.terminals[terminal].lexeme
    if isinstance(lexeme, Substring):  # More texts than it has, which can only refuse more.
        return expr.repeat(expr.chars((ord(char), ord(char)) for char in sorted(set("".join(lexeme.chunks)))))
    if isinstance(lexeme, Words):
        return expr.either(*map(expr.text, lexeme.strings))
    return lexeme.expression if isinstance(lexeme, Pattern) else None


def check_json_starts(wiring: Wiring) -> None:
    """Follow the text after each lexeme that can hold a bracket, until its end is certain or a value starts."""
    grammar, limits = wiring.grammar, wiring.limits
    if not _needs_memory(grammar):
        return
    loose = {
        symbol
        for symbol, terminal in enumerate(grammar.terminals)
        if isinstance(terminal.lexeme, Pattern | Substring)
        and _overlap(_language(grammar, symbol) or expr.NOTHING, _HOLDS_OPENER, limits)
    }
    if not loose:
        return
    parts = dict(grammar.parts)
    moves: dict[int, list[tuple[int, int]]] = defaultdict(list)
    pending: list[tuple[int, int, Expr, int]] = []
    for source, symbol, target in grammar.edges():
        if symbol < SKIP and symbol not in parts:
            start, end = grammar.ends(symbol)
            moves[source].append((SKIP, start))
            moves[end].append((SKIP, target))
        else:
            moves[source].append((symbol, target))
            if symbol in loose:
                pending.append((symbol, target, b"", 0))
    seen = set()
    while pending:
        symbol, state, lead, lexemes = pending.pop()
        wiring.spend(1 + len(lead) // 1024)
        if symbol in parts:
            if _needs_memory(parts[symbol]) and _overlap(lead, expr.sequence(lead, _OPENED), limits):
                raise UnsupportedError(
                    "this JSON value could start at several places in the text before it, so its unique keys and "
                    "stateful rules cannot be enforced",
                    grammar.origins[symbol],
                    "End that text with a delimiter that it excludes",
                )
            lead = expr.ANYTHING
        elif symbol != SKIP:
            language = _language(grammar, symbol)
            if language is None:
                continue
            lexemes += 1
            if lead == expr.ANYTHING and lexemes > 1 or lexemes > _FOLLOWED_LEXEMES:
                lead = expr.ANYTHING
            else:
                lead = expr.sequence(lead, language) if lead else language
                if not _overlap(lead, expr.sequence(lead, _MORE), limits):
                    continue
        if (state, lead) not in seen:
            seen.add((state, lead))
            pending += [(symbol, target, lead, lexemes) for symbol, target in moves[state]]
