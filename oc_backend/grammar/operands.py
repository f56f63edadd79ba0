"""Looks inside an expression without building its automaton."""

from __future__ import annotations

from collections.abc import Iterator

from oc_backend.grammar.expr import Expr
from oc_backend.grammar.expressions import Op

# For each operator: how many words it always has, itself included, and whether the last of them counts further ones.
_LAYOUTS: dict[int, tuple[int, bool]] = {
    Op.CHARS: (2, True),
    Op.TEXT: (2, True),
    Op.SEQUENCE: (2, False),
    Op.EITHER: (2, False),
    Op.BOTH: (2, False),
    Op.NEGATE: (1, False),
    Op.REPEAT: (3, False),
    Op.AHEAD: (1, False),
    Op.AFTER: (2, False),
    Op.STEPS: (7, True),
}
_ASSERTIONS = frozenset({Op.AHEAD, Op.AFTER})


def _operators(expression: Expr) -> Iterator[int]:
    words = memoryview(expression).cast("Q")
    at = 0
    while at < len(words):
        yield words[at]
        size, has_list = _LAYOUTS[words[at]]
        at += size
        if has_list:
            at += words[at - 1]


def looks_around(expression: Expr) -> bool:
    """Whether it holds `ahead` or `after`, and so would mean something else as a part of a longer expression."""
    return not _ASSERTIONS.isdisjoint(_operators(expression))
