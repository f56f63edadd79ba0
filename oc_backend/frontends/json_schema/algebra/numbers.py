"""Sets of numbers, with their intersections and complements. All arithmetic is exact."""

from __future__ import annotations

import math
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple, TypeAlias

Number: TypeAlias = Fraction | int


class Bound(NamedTuple):
    value: Number
    excluded: bool = False

    def opposite(self) -> Bound:
        """The bound of the numbers on its other side."""
        return Bound(self.value, not self.excluded)

    def mirrored(self) -> Bound:
        """The bound of the negated numbers, which turns an upper bound into a lower one."""
        return Bound(-self.value, self.excluded)


class Numbers(NamedTuple):
    """The numbers that meet all of the fields."""

    low: Bound | None = None
    high: Bound | None = None
    whole: bool = False  # integers, which are written as plain digits
    step: Number | None = None  # multiples of this
    not_steps: tuple[Number, ...] = ()  # multiples of none of these
    values: tuple[Number, ...] | None = None  # one of these; then only `whole` is set beside it


ALL_NUMBERS = Numbers()
INTEGERS = Numbers(whole=True)


def exact(number: int | float) -> Number:
    """The decimal that a JSON number spells. A whole one stays a `Fraction` if its double is another integer."""
    if isinstance(number, int):
        return number
    value = Fraction(repr(number))
    return value.numerator if value.denominator == 1 and value == number else value


def magnitude(value: Number) -> Number:
    return value if value >= 0 else -value


def common_multiple(one: Number, other: Number) -> Number:
    top, bottom = math.lcm(one.numerator, other.numerator), math.gcd(one.denominator, other.denominator)
    return top if bottom == 1 else Fraction(top, bottom)


def has_number(shape: Numbers, value: Number) -> bool:
    low, high = shape.low, shape.high
    if low and (value < low.value or (low.excluded and value == low.value)):
        return False
    if high and (value > high.value or (high.excluded and value == high.value)):
        return False
    if (shape.whole and value.denominator != 1) or (shape.step and value % shape.step):
        return False
    return all(value % step for step in shape.not_steps) and (shape.values is None or value in shape.values)


def meet_numbers(one: Numbers, other: Numbers) -> Numbers | None:
    """The intersection, or None where it is plainly empty."""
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
    # Of two bounds with one value, the excluded one is the tighter. Tuples order lower bounds that way.
    low = max(one.low, other.low) if one.low and other.low else one.low or other.low
    high = max(one.high, other.high, key=Bound.mirrored) if one.high and other.high else one.high or other.high
    if low and high and (low.value > high.value or (low.value == high.value and (low.excluded or high.excluded))):
        return None
    step = common_multiple(one.step, other.step) if one.step and other.step else one.step or other.step
    not_steps = tuple(dict.fromkeys(one.not_steps + other.not_steps))
    if any((whole and 1 % barred == 0) or (step and step % barred == 0) for barred in not_steps):
        return None
    return Numbers(low, high, whole, step, not_steps)


def other_numbers(shape: Numbers) -> list[Numbers]:
    """The complement."""
    if shape.values is not None:
        cuts = [None, *(Bound(value, excluded=True) for value in sorted(shape.values)), None]
        return [Numbers(low, high) for low, high in pairwise(cuts)]
    outside = [Numbers(high=shape.low.opposite())] if shape.low else []
    if shape.high:
        outside.append(Numbers(low=shape.high.opposite()))
    in_range = Numbers(shape.low, shape.high)
    if shape.whole:
        outside.append(in_range._replace(not_steps=(1,)))
    if shape.step:
        outside.append(in_range._replace(not_steps=(shape.step,)))
    return outside + [in_range._replace(step=step) for step in shape.not_steps]
