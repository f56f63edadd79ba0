"""Parsed parts of a pattern, and how they join.

An expression that holds an assertion has to be explored whole when it is compiled, and most patterns have `^` and
`$`. So a piece with an anchor in it keeps its structure, and `between` drops the anchors that stand at the edges.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from oc_backend.frontends.regex.charsets import WORD, Ranges, complement
from oc_backend.grammar import expr
from oc_backend.grammar.expr import ANYTHING, EMPTY, UNBOUNDED, Expr, looks_around
from oc_backend.grammar.expressions import Before

_DEEPEST_ANCHOR = 16  # One that lies deeper stays an assertion, which is slower and just as exact.


@dataclass(eq=False, repr=False)
class Piece:
    expression: Expr
    least: int  # code points
    most: int
    asserts: bool = False  # whether it looks outside the text that it matches
    anchored: bool = False
    parts: Sequence[Piece] = ()  # kept only if it is anchored
    is_choice: bool = False


def _assertion(expression: Expr) -> Piece:
    return Piece(expression, 0, 0, asserts=True)


NO_TEXT = Piece(EMPTY, 0, 0)
ANY_TEXT = Piece(ANYTHING, 0, UNBOUNDED)
START = Piece(expr.after(Before.START), 0, 0, asserts=True, anchored=True)
END = Piece(expr.ahead(EMPTY), 0, 0, asserts=True, anchored=True)
LINE_START = _assertion(expr.after(Before.START | Before.NEWLINE))
LINE_END = _assertion(expr.ahead(expr.optional(expr.sequence(expr.text("\n"), ANYTHING))))

_EVERY_BEFORE = sum(Before)
_WORD = expr.chars(WORD)
_WORD_AHEAD = expr.ahead(expr.sequence(_WORD, ANYTHING))
_NO_WORD_AHEAD = expr.ahead(expr.optional(expr.sequence(expr.chars(complement(WORD)), ANYTHING)))
_WORD_BEHIND = expr.after(Before.WORD)
_NO_WORD_BEHIND = expr.after(_EVERY_BEFORE - Before.WORD)
BOUNDARY, NO_BOUNDARY = [
    _assertion(expr.either(expr.sequence(_WORD_BEHIND, one), expr.sequence(_NO_WORD_BEHIND, other)))
    for one, other in ((_NO_WORD_AHEAD, _WORD_AHEAD), (_WORD_AHEAD, _NO_WORD_AHEAD))
]
_BEHIND = {_WORD: Before.WORD, expr.text("\n"): Before.NEWLINE, START.expression: Before.START}


def one_of(ranges: Ranges) -> Piece:
    return Piece(expr.chars(ranges), 1, 1)


def literal(text: str) -> Piece:
    return Piece(expr.text(text), len(text), len(text))


def sequence(parts: Sequence[Piece]) -> Piece:
    if len(parts) < 2:
        return parts[0] if parts else NO_TEXT
    least = most = 0
    for part in parts:
        least, most = min(least + part.least, UNBOUNDED), min(most + part.most, UNBOUNDED)
    return _of_parts(parts, least, most, False)


def either(parts: Sequence[Piece]) -> Piece:
    if len(parts) == 1:
        return parts[0]
    least, most = UNBOUNDED, 0
    for part in parts:
        least, most = min(least, part.least), max(most, part.most)
    return _of_parts(parts, least, most, True)


def _of_parts(parts: Sequence[Piece], least: int, most: int, is_choice: bool) -> Piece:
    expressions = []
    asserts = anchored = False
    for part in parts:
        expressions.append(part.expression)
        asserts, anchored = asserts or part.asserts, anchored or part.anchored
    whole = expr.either_of(expressions) if is_choice else expr.sequence_of(expressions)
    return Piece(whole, least, most, asserts, anchored, parts if anchored else (), is_choice)


def repeat(part: Piece, least: int, most: int) -> Piece:
    if part.anchored and most == 1:
        return part if least else either((part, NO_TEXT))
    shortest, longest = min(part.least * least, UNBOUNDED), min(part.most * most, UNBOUNDED)
    return Piece(expr.repeat(part.expression, least, most), shortest, longest, part.asserts)


def possessive(char: Piece, least: int, most: int) -> Piece:
    """A repeat of one character that gives none back: it stops only at its limit or before another character."""
    stopped = sequence((repeat(char, least, most), lookahead(char, negated=True)))
    return stopped if most == UNBOUNDED else either((stopped, repeat(char, most, most)))


def lookahead(body: Piece, negated: bool) -> Piece:
    rest = between(None, body, ANYTHING)
    return _assertion(expr.ahead(expr.negate(rest) if negated else rest))


def look_behind(earlier: list[Piece], outside: Piece | None, body: Piece, negated: bool) -> bool:
    """Applies a lookbehind to the pieces just before it in its sequence, if they hold all that it can see.

    `outside` is all the text before that sequence, where that is known.
    """
    if body.expression in _BEHIND:
        before = _BEHIND[body.expression]
        earlier.append(_assertion(expr.after(_EVERY_BEFORE - before if negated else before)))
        return True
    ending = _ending_in(body)
    if ending is None:
        return False
    reach = UNBOUNDED if body.anchored else body.most
    count = seen = 0
    while seen < reach and count < len(earlier) and not earlier[-1 - count].asserts:
        count += 1
        seen += earlier[-count].least
    cut = len(earlier) - count
    kept, covered = [], earlier[cut:]
    if seen < reach and not (cut and earlier[cut - 1] is START):
        if cut or outside is None:
            return False
        kept, covered = [START], [outside, *covered]
    text = sequence(covered)
    checked = expr.both(text.expression, expr.negate(ending) if negated else ending)
    earlier[cut:] = [*kept, Piece(checked, text.least, text.most)]
    return True


def _ending_in(body: Piece) -> Expr | None:
    """The texts that end in the body, which may have `^` at its start. None if it has any other assertion."""
    if not body.asserts:
        return expr.sequence(ANYTHING, body.expression)
    ending = between(ANYTHING, body, None)
    return None if looks_around(ending) else ending


def between(left: Expr | None, piece: Piece, right: Expr | None, depth: int = 0) -> Expr:
    """The piece with all the text before and after it: `EMPTY`, `ANYTHING`, or None where that is not known."""
    if not piece.anchored or depth > _DEEPEST_ANCHOR:
        return _joined(left, piece.expression, right)
    if piece.is_choice:
        return expr.either_of([between(left, part, right, depth + 1) for part in piece.parts])
    parts = piece.parts or (piece,)
    first, last = 0, len(parts)
    while left is not None and first < last and parts[first] is START:
        left, first = EMPTY, first + 1
    while right is not None and first < last and parts[last - 1] is END:
        right, last = EMPTY, last - 1
    if last - first == 1 and piece.parts:
        return between(left, parts[first], right, depth + 1)
    inner = [part.expression for part in parts[first:last]]
    if len(inner) > 1 and parts[first].anchored:
        inner[0], left = between(left, parts[first], None, depth + 1), None
    if len(inner) > 1 and parts[last - 1].anchored:
        inner[-1], right = between(None, parts[last - 1], right, depth + 1), None
    return _joined(left, *inner, right)


def _joined(*parts: Expr | None) -> Expr:
    return expr.sequence_of([part for part in parts if part is not None and part != EMPTY])
