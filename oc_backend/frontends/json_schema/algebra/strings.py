"""Sets of strings, with their intersections and complements.

A shape is dropped only when it is certainly empty. Formats have an edge where validators differ, and a string there is
in neither a shape nor its complement, so it is never written.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import UNBOUNDED, Expr
from oc_backend.limits import Limits


class StringTest(NamedTuple):
    """A pattern or a format: the strings that certainly pass it, and those that certainly fail it."""

    passing: Expr
    failing: Expr
    longest_passing: int = UNBOUNDED  # in code points
    longest_failing: int = UNBOUNDED
    evident_passing: Expr | None = None  # under `narrow`, the part of `passing` that was evidently meant
    evident_failing: Expr | None = None
    format_name: str = ""  # where it passes just one format

    def negated(self) -> StringTest:
        return StringTest(
            self.failing,
            self.passing,
            self.longest_failing,
            self.longest_passing,
            self.evident_failing,
            self.evident_passing,
        )

    def decides_all(self) -> bool:
        """Whether every string certainly passes or certainly fails."""
        return expr.negate(self.passing) == self.failing or expr.negate(self.failing) == self.passing


@dataclass(frozen=True)
class Strings:
    """The strings that meet all of the fields."""

    tests: tuple[StringTest, ...] = ()
    least: int = 0  # code points
    most: int = UNBOUNDED
    words: tuple[str, ...] | None = None  # one of these; then only `tests` is set beside it
    banned: frozenset[str] = frozenset()  # none of these

    def __reduce__(self) -> tuple[type[Strings], tuple[object, ...]]:
        return Strings, (self.tests, self.least, self.most, self.words, self.banned)

    def unbanned(self) -> Strings:
        return Strings(self.tests, self.least, self.most, self.words)

    def is_untested(self) -> bool:
        """Whether only its lists, of words or of banned ones, set it apart from all strings."""
        return not self.tests and not self.least and self.most == UNBOUNDED


class Language(NamedTuple):
    """The texts that match the expression and have `least` to `most` code points."""

    expression: Expr
    least: int = 0
    most: int = UNBOUNDED

    def examples(self, count: int, limits: Limits) -> list[str]:
        """So many of the texts, or all if there are fewer."""
        return languages.examples(self.expression, count, limits, self.least, self.most)

    def is_inexhaustible(self, limits: Limits) -> bool:
        """Whether it has more texts than any side memory can hold."""
        return languages.is_inexhaustible(self.expression, limits, self.least, self.most)


ALL_STRINGS = Strings()
ANY_TEXT = Language(expr.ANYTHING)

_SURROGATE = re.compile("[\ud800-\udfff]")


def may_hold(shape: Strings, text: str, limits: Limits) -> bool:
    """Whether the string is not certainly outside the shape."""
    if text in shape.banned or not shape.least <= len(text) <= shape.most:
        return False
    if shape.words is not None and text not in shape.words:
        return False
    return not any(languages.matches(test.failing, text, limits) for test in shape.tests)


def holds(shape: Strings, text: str, limits: Limits) -> bool:
    """Whether the string is certainly inside the shape."""
    if text in shape.banned or not shape.least <= len(text) <= shape.most:
        return False
    if shape.words is not None and text not in shape.words:
        return False
    return all(
        len(text) <= test.longest_passing and languages.matches(test.passing, text, limits) for test in shape.tests
    )


def meet_strings(one: Strings, other: Strings, limits: Limits) -> Strings | None:
    """The intersection, or None where it is plainly empty."""
    if one is ALL_STRINGS or other is ALL_STRINGS:
        return other if one is ALL_STRINGS else one
    least, most = max(one.least, other.least), min(one.most, other.most)
    if least > most or any([test.negated() in one.tests for test in other.tests]):
        return None
    tests = tuple(dict.fromkeys(one.tests + other.tests))
    shape = Strings(tests, least, most, None, one.banned | other.banned if other.banned else one.banned)
    words = other.words if one.words is None else one.words
    if words is None:
        return shape
    if one.words is not None and other.words is not None:
        words = tuple(filter(set(other.words).__contains__, words))
    words = tuple([word for word in words if may_hold(shape, word, limits)])
    return Strings(tests, words=words) if words else None


def other_strings(shape: Strings) -> list[Strings]:
    """The complement, as shapes that do not overlap."""
    if shape.words is not None:
        outside = [Strings((test.negated(),), words=shape.words) for test in shape.tests]
        return [Strings(banned=frozenset(shape.words)), *outside]
    outside = [Strings(words=tuple(sorted(shape.banned)))] if shape.banned else []
    if shape.least:
        outside.append(Strings(most=shape.least - 1, banned=shape.banned))
    if shape.most != UNBOUNDED:
        outside.append(Strings(least=shape.most + 1, banned=shape.banned))
    for index, test in enumerate(shape.tests):
        passed = tuple(earlier for earlier in shape.tests[:index] if earlier.decides_all())
        outside.append(replace(shape, tests=(*passed, test.negated())))
    return outside


def language(shape: Strings, evident: bool = False) -> Language:
    """The texts of a shape that has no words, or only those that were evidently meant."""
    if not shape.tests and not shape.banned:
        return Language(expr.ANYTHING, shape.least, shape.most)
    parts = [(evident and test.evident_passing) or test.passing for test in shape.tests]
    if shape.banned:
        parts.append(expr.negate(expr.either(*map(expr.text, sorted(shape.banned)))))
    most = min([shape.most] + [test.longest_passing for test in shape.tests])
    return Language(expr.both(*parts), shape.least, most)


def writable_words(shape: Strings, limits: Limits) -> Sequence[str]:
    """The words of a shape that certainly pass its tests, and can be written as UTF-8."""
    words = encodable(shape.words or ())
    if not shape.tests:
        return words
    tested = Strings(shape.tests)
    return [word for word in words if holds(tested, word, limits)]


def encodable(texts: Sequence[str]) -> Sequence[str]:
    """The texts without a lone surrogate, which no output can hold."""
    if are_ascii(texts):
        return texts
    return [text for text in texts if not _SURROGATE.search(text)]


def are_ascii(texts: Iterable[str]) -> bool:
    for text in texts:  # noqa: SIM110 (a generator is slow when compiled)
        if not text.isascii():
            return False
    return True
