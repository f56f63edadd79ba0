"""Expressions for the unsigned decimals in a range.

A range is given in units of its last decimal place. Once a text has left the digits of both ends behind, the rest of
it is the same expression in every range, so ranges share nearly all of their automaton states.
"""

from __future__ import annotations

from functools import lru_cache

from oc_backend.grammar import expr
from oc_backend.grammar.expr import EMPTY, Expr, either, optional, repeat, sequence

_ZERO = ord("0")
# One digit from `low` to `high`.
DIGITS = {(low, high): expr.chars([(_ZERO + low, _ZERO + high)]) for high in range(10) for low in range(high + 1)}
DIGIT = DIGITS[0, 9]
POINT = expr.text(".")


@lru_cache(maxsize=1024)
def _rest(at: int, width: int, places: int, top: int) -> Expr:
    """Digits up to `top` in every position from `at` on."""
    digit = DIGITS[0, top]
    if at > width:
        return repeat(digit, 0, width + places - at) if at < width + places else EMPTY
    fraction = optional(sequence(POINT, repeat(digit, 1, places))) if places else EMPTY
    return sequence(repeat(digit, width - at, width - at), fraction) if at < width else fraction


def padded(first: int, last: int, width: int, places: int = 0) -> Expr:
    """The numbers from `first` to `last` with `width` digits before the point. Trailing zeros may be left out."""
    size = width + places
    low, high = str(first).zfill(size), str(last).zfill(size)
    # After these many digits, the rest of an end is all zeros or all nines.
    low_ends, high_ends = len(low.rstrip("0")), len(high.rstrip("9"))
    high_zeros = len(high.rstrip("0"))

    def position(at: int, choices: list[Expr], may_stop: bool) -> Expr:
        """The choices for the digits from `at` on, with the point if it comes here."""
        here = sequence(POINT, either(*choices)) if at == width else either(*choices)
        return optional(here) if may_stop and at >= width else here

    def free(at: int, least: int, most: int) -> list[Expr]:
        """A digit in this range, after which neither end binds."""
        return [sequence(DIGITS[least, most], _rest(at + 1, width, places, 9))] if least <= most else []

    def exactly(digit: int, rest: Expr) -> Expr:
        return sequence(DIGITS[digit, digit], rest)

    def at_least(start: int) -> Expr:
        """The digits from `start` on, after those of `low`."""
        rest = _rest(low_ends, width, places, 9)
        for at in reversed(range(start, low_ends)):
            digit = int(low[at])
            rest = position(at, [exactly(digit, rest), *free(at, digit + 1, 9)], False)
        return rest

    def at_most(start: int) -> Expr:
        """The digits from `start` on, after those of `high`."""
        end = max(start, min(high_ends, high_zeros))
        rest = _rest(end, width, places, 9 if high_ends <= end else 0)
        for at in reversed(range(start, end)):
            digit = int(high[at])
            rest = position(at, [exactly(digit, rest), *free(at, 0, digit - 1)], True)
        return rest

    # The ends share their digits up to `split`. The expression is built from there outward.
    split = high_zeros if first == last else next(at for at in range(size) if low[at] != high[at])
    if first == last:
        rest = _rest(split, width, places, 0)
    else:
        least, most = int(low[split]), int(high[split])
        low_binds, high_binds = low_ends > split + 1, high_ends > split + 1
        choices = free(split, least + low_binds, most - high_binds)
        if low_binds:
            choices.append(exactly(least, at_least(split + 1)))
        if high_binds:
            choices.append(exactly(most, at_most(split + 1)))
        rest = position(split, choices, low_ends <= split)
    for at in reversed(range(split)):
        rest = position(at, [exactly(int(low[at]), rest)], low_ends <= at)
    return rest


def unpadded(first: int, last: int, places: int = 0) -> Expr:
    """The numbers from `first` to `last` as JSON writes them, with no leading zeros."""
    unit = 10**places
    shortest, longest = len(str(first // unit)), len(str(last // unit))
    if shortest == longest:
        return padded(first, last, shortest, places)
    choices = [_up_from(first, shortest, places)]
    if last + 1 < 10**longest * unit:
        choices.append(padded(10 ** (longest - 1) * unit, last, longest, places))
        longest -= 1
    if shortest < longest:
        choices.append(sequence(DIGITS[1, 9], repeat(DIGIT, shortest, longest - 1), _rest(0, 0, places, 9)))
    return either(*choices)


@lru_cache(maxsize=128)
def _up_from(first: int, width: int, places: int) -> Expr:
    return padded(first, 10 ** (width + places) - 1, width, places)
