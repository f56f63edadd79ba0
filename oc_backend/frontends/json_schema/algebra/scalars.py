"""Sets of strings and of numbers, with their intersections and complements.

A shape is dropped only when it is certainly empty. Formats have an edge where validators differ, and a string there is
in neither a shape nor its complement, so it is never written.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from oc_backend.frontends.json_schema.algebra.numbers import Bound, Number, common_multiple, magnitude
from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import UNBOUNDED, Expr
from oc_backend.limits import Limits


class Pattern(NamedTuple):
    """The strings that certainly pass a test and those that certainly fail it, each with its most code points."""

    yes: Expr
    no: Expr
    most_yes: int = UNBOUNDED
    most_no: int = UNBOUNDED

    def negated(self) -> Pattern:
        return Pattern(self.no, self.yes, self.most_no, self.most_yes)


class Strings(NamedTuple):
    patterns: tuple[Pattern, ...] = ()
    least: int = 0
    most: int = UNBOUNDED
    words: tuple[str, ...] | None = None
    banned: frozenset[str] = frozenset()


class Numbers(NamedTuple):
    low: Bound = None
    high: Bound = None
    whole: bool = False  # written as plain digits
    step: Number | None = None
    not_steps: tuple[Number, ...] = ()
    values: tuple[Number, ...] | None = None


_SURROGATE = re.compile("[\ud800-\udfff]")

ALL_STRINGS = Strings()
ALL_NUMBERS = Numbers()
INTEGERS = Numbers(whole=True)


def exact(number: int | float) -> Number:
    """The decimal that a JSON number spells. A whole one stays a `Fraction` if its double is another integer."""
    if isinstance(number, int):
        return number
    value = Fraction(repr(number))
    return value.numerator if value.denominator == 1 and value == number else value


def may_hold(shape: Strings, text: str, limits: Limits) -> bool:
    """Whether the string is not certainly outside the shape."""
    if text in shape.banned or not shape.least <= len(text) <= shape.most:
        return False
    if shape.words is not None and text not in shape.words:
        return False
    return not any(languages.matches(pattern.no, text, limits) for pattern in shape.patterns)


def holds(shape: Strings, text: str, limits: Limits) -> bool:
    if text in shape.banned or not shape.least <= len(text) <= shape.most:
        return False
    if shape.words is not None and text not in shape.words:
        return False
    return all(len(text) <= test.most_yes and languages.matches(test.yes, text, limits) for test in shape.patterns)


def meet_strings(one: Strings, other: Strings, limits: Limits) -> Strings | None:
    if one is ALL_STRINGS or other is ALL_STRINGS:
        return other if one is ALL_STRINGS else one
    least, most = max(one.least, other.least), min(one.most, other.most)
    if least > most or any(pattern.negated() in one.patterns for pattern in other.patterns):
        return None
    patterns = tuple(dict.fromkeys(one.patterns + other.patterns))
    shape = Strings(patterns, least, most, None, one.banned | other.banned if other.banned else one.banned)
    words = other.words if one.words is None else one.words
    if words is None:
        return shape
    if one.words is not None and other.words is not None:
        words = tuple(filter(set(other.words).__contains__, words))
    words = tuple(word for word in words if may_hold(shape, word, limits))
    return Strings(patterns, words=words) if words else None


def other_strings(shape: Strings) -> list[Strings]:
    """The complement, as shapes that do not overlap."""
    if shape.words is not None:
        outside = [Strings((pattern.negated(),), words=shape.words) for pattern in shape.patterns]
        return [Strings(banned=frozenset(shape.words)), *outside]
    outside = [Strings(words=tuple(sorted(shape.banned)))] if shape.banned else []
    if shape.least:
        outside.append(Strings(most=shape.least - 1, banned=shape.banned))
    if shape.most != UNBOUNDED:
        outside.append(Strings(least=shape.most + 1, banned=shape.banned))
    for index, pattern in enumerate(shape.patterns):
        passed = tuple(earlier for earlier in shape.patterns[:index] if _is_sharp(earlier))
        outside.append(shape._replace(patterns=(*passed, pattern.negated())))
    return outside


def _is_sharp(pattern: Pattern) -> bool:
    return expr.negate(pattern.yes) == pattern.no or expr.negate(pattern.no) == pattern.yes


def language(shape: Strings) -> tuple[Expr, int, int]:
    """The expression and the length bounds of a shape that has no words."""
    parts = [pattern.yes for pattern in shape.patterns]
    if shape.banned:
        parts.append(expr.negate(expr.either(*map(expr.text, sorted(shape.banned)))))
    most = min([shape.most, *(pattern.most_yes for pattern in shape.patterns)])
    return expr.both(*parts) if parts else expr.ANYTHING, shape.least, most


def writable_words(shape: Strings, limits: Limits) -> Sequence[str]:
    """The words of a shape that certainly pass its patterns, and can be written as UTF-8."""
    words = encodable(shape.words or ())
    if not shape.patterns:
        return words
    tests = Strings(shape.patterns)
    return [word for word in words if holds(tests, word, limits)]


def encodable(texts: Sequence[str]) -> Sequence[str]:
    """The texts without a lone surrogate, which no output can hold."""
    joined = "".join(texts)
    if joined.isascii() or not _SURROGATE.search(joined):
        return texts
    return [text for text in texts if not _SURROGATE.search(text)]


def has_number(shape: Numbers, value: Number) -> bool:
    low, high = shape.low, shape.high
    if low and (value < low[0] or (low[1] and value == low[0])):
        return False
    if high and (value > high[0] or (high[1] and value == high[0])):
        return False
    if (shape.whole and value.denominator != 1) or (shape.step and value % shape.step):
        return False
    return all(value % step for step in shape.not_steps) and (shape.values is None or value in shape.values)


def meet_numbers(one: Numbers, other: Numbers) -> Numbers | None:
    if one is ALL_NUMBERS or other is ALL_NUMBERS:
        return other if one is ALL_NUMBERS else one
    whole = one.whole or other.whole
    if one.values is None and other.values is not None:
        one, other = other, one
    if one.values is not None:
        listed = None if other.values is None else set(other.values)
        ranged = other._replace(values=None)
        values = tuple(v for v in one.values if (listed is None or v in listed) and has_number(ranged, v))
        return Numbers(whole=whole, values=values) if values else None
    low = max(one.low, other.low) if one.low and other.low else one.low or other.low
    high = min(one.high, other.high, key=_upper) if one.high and other.high else one.high or other.high
    if low and high and (low[0] > high[0] or (low[0] == high[0] and (low[1] or high[1]))):
        return None
    step = common_multiple(one.step, other.step) if one.step and other.step else one.step or other.step
    not_steps = tuple(dict.fromkeys(one.not_steps + other.not_steps))
    if any((whole and 1 % left == 0) or (step and step % left == 0) for left in not_steps):
        return None
    return Numbers(low, high, whole, step, not_steps)


def _upper(bound: tuple[Number, bool]) -> tuple[Number, bool]:
    return bound[0], not bound[1]


def other_numbers(shape: Numbers) -> list[Numbers]:
    if shape.values is not None:
        cuts: list[Bound] = [None, *((value, True) for value in sorted(shape.values)), None]
        return [Numbers(low, high) for low, high in zip(cuts, cuts[1:], strict=False)]
    outside = [Numbers(high=(shape.low[0], not shape.low[1]))] if shape.low else []
    if shape.high:
        outside.append(Numbers(low=(shape.high[0], not shape.high[1])))
    inside = Numbers(shape.low, shape.high)
    outside += [inside._replace(not_steps=(step,)) for step in (shape.whole and 1, shape.step) if step]
    return outside + [inside._replace(step=step) for step in shape.not_steps]


def spellings(value: Number, whole: bool) -> list[str]:
    """How a listed number may be written."""
    if isinstance(value, int) or whole:
        return [str(value)] if whole or magnitude(value) >= 2**53 else [str(value), f"{value}.0"]
    shortest = repr(float(value))
    if "e-" not in shortest:
        return [shortest]
    digits, exponent = shortest.split("e")
    plain = f"{'-' * (value < 0)}0.{'0' * (-int(exponent) - 1)}{digits.lstrip('-').replace('.', '')}"
    return [shortest, f"{digits}e{int(exponent)}", plain]
