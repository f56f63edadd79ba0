"""Regular expressions over code points, as flat postfix programs.

An expression is a `bytes` of 64-bit words, operands first. So it hashes, compares and pickles without recursion,
and equal expressions from different constraints find the same shared tables. It describes a whole text: a search
is written with `ANYTHING` on each side.

Each function below appends an `Op` and the words that belong to it. `sequence(text("ab"), optional(text("c")))` is

    TEXT 2 97 98   TEXT 1 99   REPEAT 0 1   SEQUENCE 2
"""

from __future__ import annotations

from array import array
from collections.abc import Iterable
from typing import TypeAlias

from oc_backend.grammar.expressions import Op

Expr: TypeAlias = bytes

UNBOUNDED = 2**31 - 1
LAST_CHAR = 0x10FFFF


def _words(*words: int) -> bytes:
    return array("Q", words).tobytes()


def chars(ranges: Iterable[tuple[int, int]]) -> Expr:
    """One code point from the inclusive ranges, which may overlap. Surrogates never match."""
    ends = [end for pair in ranges for end in pair]
    return _words(Op.CHARS, len(ends), *ends)


def text(literal: str) -> Expr:
    return _words(Op.TEXT, len(literal), *map(ord, literal))


def _join(op: Op, parts: tuple[Expr, ...]) -> Expr:
    return parts[0] if len(parts) == 1 else b"".join((*parts, _words(op, len(parts))))


def sequence(*parts: Expr) -> Expr:
    return _join(Op.SEQUENCE, parts)


def either(*parts: Expr) -> Expr:
    return _join(Op.EITHER, parts)


def both(*parts: Expr) -> Expr:
    """The texts that every part matches. A part that holds `ahead` must run to the end of the text."""
    return _join(Op.BOTH, parts)


def negate(part: Expr) -> Expr:
    """The texts that the part does not match. A part that holds `ahead` must run to the end of the text."""
    return part + _words(Op.NEGATE)


def repeat(part: Expr, least: int = 0, most: int = UNBOUNDED) -> Expr:
    """The part `least` to `most` times. The cost does not depend on the counts."""
    return part + _words(Op.REPEAT, least, most)


def optional(part: Expr) -> Expr:
    return repeat(part, 0, 1)


def ahead(rest: Expr) -> Expr:
    """Matches no text, where all that follows matches `rest`. `$` is `ahead(EMPTY)`."""
    return rest + _words(Op.AHEAD)


def after(before: int) -> Expr:
    """Matches no text, where one of these flags of `Before` holds. `^` is `after(Before.START)`."""
    return _words(Op.AFTER, before)


def sealed(part: Expr) -> Expr:
    """The texts that the part matches as a whole: its `ahead` and `after` see nothing beyond its own ends."""
    return part + _words(Op.SEALED)


def greedy(part: Expr) -> Expr:
    """The part, which may not end before a character that it could take. It holds no `ahead` or `after`."""
    return part + _words(Op.GREEDY)


def automaton(arcs: Iterable[tuple[int, Expr, int]]) -> Expr:
    """The texts along the paths from state 0 to state 1, for arcs given as source, label and target.

    States are small numbers. No arc leaves state 1, and no label holds `ahead` or `after`. The length of its longest
    text is not worked out, so it must not be put under a least length alone.
    """
    labels: dict[Expr, int] = {}
    numbered = sorted((source, labels.setdefault(label, len(labels)), target) for source, label, target in arcs)
    words = [word for arc in numbered for word in arc]
    return b"".join((*labels, _words(Op.AUTOMATON, len(labels), len(words), *words)))


def steps(digits: int, scale: int, first: int, last: int, step: int, not_multiples: Iterable[int] = ()) -> Expr:
    """The numbers `first, first + step, ...` up to `last`, less the multiples of each of `not_multiples`.

    Each is padded with zeros to `digits` digits (at most 19), and a point goes before the last `scale` of them.
    Trailing zeros of the fraction may be left out, and then a bare point must be. The state is a remainder, so the
    cost does not depend on the step.
    """
    moduli = tuple(not_multiples)
    return _words(Op.STEPS, digits, scale, first, last, step, len(moduli), *moduli)


NOTHING = either()
EMPTY = sequence()
ANY_CHAR = chars([(0, LAST_CHAR)])
ANYTHING = repeat(ANY_CHAR)
SOMETHING = repeat(ANY_CHAR, 1)
