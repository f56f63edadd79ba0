"""Looks inside an expression without building its automaton."""

from __future__ import annotations

from collections.abc import Iterator

from oc_backend.grammar.expr import Expr, Op

_JOINS = (Op.SEQUENCE, Op.EITHER, Op.BOTH)


def _operators(expression: Expr) -> Iterator[tuple[int, int, int, int]]:
    """Each operator, how many operands it takes, and the bytes where its own words start and end."""
    words = memoryview(expression).cast("Q")
    at = 0
    while at < len(words):
        op = words[at]
        if op <= Op.TEXT:
            size, operands = 2 + words[at + 1], 0
        elif op in _JOINS:
            size, operands = 2, words[at + 1]
        elif op == Op.REPEAT:
            size, operands = 3, 1
        elif op == Op.STEPS:
            size, operands = 7 + words[at + 6], 0
        else:
            size, operands = (2, 0) if op == Op.AFTER else (1, 1)
        yield op, operands, at * 8, (at + size) * 8
        at += size


def looks_around(expression: Expr) -> bool:
    """Whether it holds `ahead` or `after`, and so would mean something else as a part of a longer expression."""
    return any(op in (Op.AHEAD, Op.AFTER) for op, _, _, _ in _operators(expression))


def factors(expression: Expr) -> list[Expr | str]:
    """The parts of a sequence, with literals as strings. Any other expression is its own only part."""
    starts: list[int] = []
    parts = [expression]
    for op, operands, start, end in _operators(expression):
        if op == Op.SEQUENCE and operands and end == len(expression):
            parts = [expression[first:last] for first, last in zip(starts, [*starts[1:], start], strict=True)]
        if operands:
            del starts[len(starts) - operands + 1 :]
        else:
            starts.append(start)
    return [_literal(part) or part for part in parts]


def _literal(expression: Expr) -> str:
    words = memoryview(expression).cast("Q")
    return "".join(map(chr, words[2:])) if words[0] == Op.TEXT and len(words) == 2 + words[1] else ""
