"""Looks inside an expression without building its automaton."""

from __future__ import annotations

from typing import NamedTuple

from oc_backend.grammar.expr import Expr
from oc_backend.grammar.expressions import Op


class _Layout(NamedTuple):
    size: int  # the words that the operator always has, itself included
    operands: int | None  # None if its second word gives their number
    has_list: bool = False  # the last of those words counts further ones


_LAYOUTS: dict[int, _Layout] = {
    Op.CHARS: _Layout(2, 0, has_list=True),
    Op.TEXT: _Layout(2, 0, has_list=True),
    Op.SEQUENCE: _Layout(2, None),
    Op.EITHER: _Layout(2, None),
    Op.BOTH: _Layout(2, None),
    Op.NEGATE: _Layout(1, 1),
    Op.REPEAT: _Layout(3, 1),
    Op.AHEAD: _Layout(1, 1),
    Op.AFTER: _Layout(2, 0),
    Op.STEPS: _Layout(7, 0, has_list=True),
    Op.SEALED: _Layout(1, 1),
    Op.GREEDY: _Layout(1, 1),
    Op.AUTOMATON: _Layout(3, None, has_list=True),
}
_ASSERTIONS = frozenset({Op.AHEAD, Op.AFTER, Op.GREEDY})


def looks_around(expression: Expr) -> bool:
    """Whether it holds an assertion that is not sealed, and so would mean something else in a longer expression."""
    words = memoryview(expression).cast("Q")
    stack: list[bool] = []
    at = 0
    while at < len(words):
        op = words[at]
        size, operands, has_list = _LAYOUTS[op]
        first = len(stack) - (words[at + 1] if operands is None else operands)
        stack[first:] = [op in _ASSERTIONS or (op != Op.SEALED and any(stack[first:]))]
        at += size
        if has_list:
            at += words[at - 1]
    return stack[0]
