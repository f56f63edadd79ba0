"""How the numbers that a schema allows are spelled.

A text must be right twice: as the decimal that it is, and as the double that it parses to. Plain integers are compared
exactly, with both readings of a bound. For every other text, a bound moves inward to a double; rounding is monotonic,
so a decimal within the shortest spellings of two doubles parses to a double between them. Multiples have at most 15
digits, which a double keeps.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple, TypeVar

from oc_backend.errors import UnsupportedError
from oc_backend.frontends.json_schema.algebra.numbers import Bound, Number, Numbers, common_multiple, exact, magnitude
from oc_backend.frontends.json_schema.plan.digits import DIGIT, DIGITS, POINT, padded, unpadded
from oc_backend.grammar import expr
from oc_backend.grammar.expr import EMPTY, Expr, either, optional, repeat, sequence
from oc_backend.limits import Limits

_Size = TypeVar("_Size", int, float)

INTEGER_DIGITS = 78  # as many as 2^256 has; a bound with more stands for "no bound"
WHOLE_PART_DIGITS = 19  # before the point of a fraction, and in a multiple
SIGNIFICANT_DIGITS = 17  # enough to spell any double
EXACT_DIGITS = 15  # so many survive the way through a double
PLACES = 22  # JavaScript writes up to five zeros after the point, and then the significant digits.
_SPARE_ZEROS = 2  # that may follow the last digit of a multiple
_EXPONENTS_OF_MULTIPLES = range(-5, -31, -1)
_LARGEST = sys.float_info.max
_LARGEST_INTEGER = int(_LARGEST)
_SMALLEST = math.ulp(0.0)
_MINUS = expr.text("-")
_SIGN = expr.chars([(ord("+"), ord("+")), (ord("-"), ord("-"))])
_E = expr.chars([(ord("E"), ord("E")), (ord("e"), ord("e"))])


class _Run(NamedTuple):
    """The arguments of `expr.steps`, and the exponent that follows the digits, if any."""

    digits: int
    scale: int
    first: int
    last: int
    step: int
    moduli: tuple[int, ...]
    exponent: int

    def expression(self) -> Expr:
        digits = expr.steps(self.digits, self.scale, self.first, self.last, self.step, self.moduli)
        return sequence(digits, _exponents(self.exponent, self.exponent) if self.exponent else EMPTY)


class _Shortest(NamedTuple):
    """A double's shortest spelling, as a fraction and with the exponent of its first digit."""

    numerator: int
    denominator: int
    exponent: int


def spell(shape: Numbers, compared: bool, limits: Limits) -> Expr | None:
    """The texts of a shape that lists no values, or None if it holds no number.

    With `compared`, texts keep to the forms that side memory can tell apart.
    """
    return _spell(shape, compared, limits, _is_rounded(shape.low), _is_rounded(shape.high))


def spell_listed(value: Number, whole: bool) -> list[str]:
    """How a listed number may be written."""
    if isinstance(value, int) or whole:
        return [str(value)] if whole or magnitude(value) >= 2**53 else [str(value), f"{value}.0"]
    shortest = repr(float(value))
    if "e-" not in shortest:
        return [shortest]
    digits, exponent = shortest.split("e")
    plain = f"{'-' * (value < 0)}0.{'0' * (-int(exponent) - 1)}{digits.lstrip('-').replace('.', '')}"
    return [shortest, f"{digits}e{int(exponent)}", plain]


def _is_rounded(bound: Bound | None) -> bool:
    """Whether it was written like 1e23, which is one integer as a decimal and another as a double."""
    return bound is not None and not isinstance(bound.value, int) and bound.value.denominator == 1


@lru_cache(maxsize=512)
def _spell(shape: Numbers, compared: bool, limits: Limits, *_rounded: bool) -> Expr | None:
    """`_rounded` is for the cache, to which 1e23 and 10**23 are equal."""
    low, high, whole, step, not_steps, _ = shape
    if len(not_steps) ** 3 > limits.compile_work:
        raise limits.exceeded("compile_work", hint="Negate fewer multipleOf keywords", keyword="multipleOf")
    step = common_multiple(step or 1, 1) if whole else step
    if not _exists(low, high, step, not_steps):
        return None
    if low and low == high:
        choices = _range(low, high, whole, compared) or _long_constant(low.value, not_steps)
    elif not not_steps and (step is None or (whole and step == 1)):
        choices = _range(low, high, whole, compared)
    elif step is None and not compared and all(other.denominator == 1 for other in not_steps):
        choices = _signed(*_doubles(low, high), 0.0, _fractions) + _multiples(low, high, whole, 1, not_steps)
    else:
        choices = _multiples(low, high, whole, step, not_steps)
    if not choices:
        detail = "the numbers that fit are too large or too finely spaced to be written exactly"
        raise UnsupportedError(detail, hint="Widen the range, or use a coarser multipleOf")
    return either(*choices)


def sample(shape: Numbers, count: int) -> list[Number]:
    """`count` distinct values that `spell` writes where they are compared, or all of them if there are fewer."""
    low, high, whole, step, not_steps, _ = shape
    step = common_multiple(step or 1, 1) if whole else step
    if not _exists(low, high, step, not_steps):
        return []
    if low and low == high:
        return [low.value][:count]
    plain = not not_steps and (step is None or (whole and step == 1))
    values = _range_values(low, high, whole) if plain else _multiple_values(low, high, whole, step, not_steps)
    return list(islice(_distinct(values), count))


def highest(shape: Numbers) -> Number:
    """The greatest value that `spell` writes where it is compared. There must be one."""
    low, high, whole, step, not_steps, _ = shape
    step = common_multiple(step or 1, 1) if whole else step
    found: list[Number] = []
    if low and low == high:
        found.append(low.value)
    elif not not_steps and (step is None or (whole and step == 1)):
        (first, last), (bottom, top) = _integers(low, high, whole), _doubles(low, high)
        found += [last] if first <= last else []
        found += [exact(top)] if bottom <= top and not whole else []
    else:
        for sign, bounds in ((1, (low, high)), (-1, (_mirror(high), _mirror(low)))):
            for run in _runs(*bounds, whole, step, not_steps):
                units = range(run.first, run.last + 1, run.step)[::-sign]
                end = next(each for each in units if all(each % modulus for modulus in run.moduli))
                found += _distinct(iter([Fraction(sign * end, 10 ** (run.scale - run.exponent))]))
    return max(found)


def lowest(shape: Numbers) -> Number:
    """The least value that `spell` writes where it is compared."""
    return -highest(shape._replace(low=_mirror(shape.high), high=_mirror(shape.low)))


def _distinct(values: Iterator[Number]) -> Iterator[Number]:
    seen: set[Number] = set()
    for value in values:
        if value not in seen:
            seen.add(value)
            yield value.numerator if value.denominator == 1 else value


def _above(bound: Bound, step: Number) -> int:
    """The least count of steps that meets a lower bound."""
    return bound.value // step + 1 if bound.excluded else -(-bound.value // step)


def _mirror(bound: Bound | None) -> Bound | None:
    return bound and bound.mirrored()


def _exists(low: Bound | None, high: Bound | None, step: Number | None, not_steps: tuple[Number, ...]) -> bool:
    if step is None:
        if low is None or high is None or low.value < high.value:
            return True
        return low == high and not low.excluded and all(low.value % other for other in not_steps)
    moduli = [Fraction(other, step).numerator for other in not_steps]
    if low is None or high is None:
        return 1 not in moduli
    return _first_free(_above(low, step), -_above(high.mirrored(), step), moduli) is not None


def _first_free(first: int, last: int, moduli: list[int]) -> int | None:
    """The first integer in the range that no modulus divides. Gaps between such integers are short."""
    if 1 in moduli:
        return None
    return next((count for count in range(first, last + 1) if all(count % modulus for modulus in moduli)), None)


@lru_cache(maxsize=64)
def _decimal(double: float) -> _Shortest:
    shortest = Decimal(repr(double))
    return _Shortest(*shortest.as_integer_ratio(), shortest.adjusted())


def _floor(double: float, places: int) -> int:
    """The double's shortest spelling in units of that decimal place, rounded down."""
    top, bottom, _ = _decimal(double)
    units: int = top * 10**places // bottom if places >= 0 else top // (bottom * 10**-places)
    return units


def _ceiling(double: float, places: int) -> int:
    return -_floor(-double, places)


def _least_double(low: Bound | None) -> float:
    """The least double that meets a lower bound, both as it is and as its shortest spelling."""
    if low is None or low.value < -_LARGEST_INTEGER:
        return -_LARGEST
    value, excluded = low
    if value > _LARGEST_INTEGER:
        return math.inf
    double = float(value)
    top, bottom, _ = _decimal(double)
    margin = top * value.denominator - value.numerator * bottom
    inside = not excluded and (margin == 0 or (margin > 0 and double >= value))
    return double if inside else math.nextafter(double, math.inf)


def _doubles(low: Bound | None, high: Bound | None) -> tuple[float, float]:
    """The least and the greatest double within the bounds."""
    return _least_double(low), -_least_double(_mirror(high))


def _integers(low: Bound | None, high: Bound | None, whole: bool) -> tuple[int, int]:
    """The least and the greatest integer that may be written as plain digits."""

    def least(bound: Bound | None) -> int | None:
        if bound and _is_rounded(bound):
            bound = Bound(max(bound.value, int(float(bound.value))), bound.excluded)
        if bound and bound.excluded and not whole and 2**52 < magnitude(bound.value) < _LARGEST_INTEGER:
            return max(int(_least_double(bound)), _above(bound, 1))
        return _above(bound, 1) if bound else None

    def reach(near: int | None, far: int | None) -> int:
        """How far up the integers go, given the negated upper bound."""
        usual: int = max(10**INTEGER_DIGITS - 1, 10 * (near or 0))
        stated = usual if far is None or -far > usual else -far
        return min(stated, _LARGEST_INTEGER)

    first, negated_last = least(low), least(_mirror(high))
    return -reach(negated_last, first), reach(first, negated_last)


def _signed(low: _Size, high: _Size, least_negative: _Size, sizes: Callable[[_Size, _Size], list[Expr]]) -> list[Expr]:
    """The numbers from `low` to `high`, given how to spell a range of sizes. `least_negative` is 0 to allow `-0.0`."""
    if low > high:
        return []
    positive = sizes(max(low, type(low)()), high) if high >= 0 else []
    negative = sizes(max(-high, least_negative), -low) if -low >= least_negative else []
    return _with_signs(positive, negative)


def _with_signs(positive: list[Expr], negative: list[Expr]) -> list[Expr]:
    if not negative:
        return positive
    if positive == negative:
        return [sequence(optional(_MINUS), either(*positive))]
    return [*positive, sequence(_MINUS, either(*negative))]


def _range(low: Bound | None, high: Bound | None, whole: bool, compared: bool) -> list[Expr]:
    """All numbers within the bounds. Beyond the digits that a double keeps, integers are spelled on their own."""
    if not (whole or compared or low or high):
        return [_any_number()]
    first, last = _integers(low, high, whole)
    choices = [] if whole else _signed(*_doubles(low, high), 0.0, _compared_sizes if compared else _sizes)
    if whole or max(-first, last) > 10**EXACT_DIGITS:
        choices += _signed(first, last, 1, _integer_sizes)
    return choices


def _range_values(low: Bound | None, high: Bound | None, whole: bool) -> Iterator[Number]:
    first, last = _integers(low, high, whole)
    yield from range(max(first, 0), last + 1)
    yield from range(min(last, -1), first - 1, -1)
    double, top = _doubles(low, high)
    while not whole and double <= top:
        yield int(double) if double.is_integer() and first <= double <= last else Fraction(repr(double))
        double = math.nextafter(double, math.inf)


@cache
def _any_number() -> Expr:
    """With two digits of exponent nothing overflows, so only longer exponents need the normalised form."""
    exponent = sequence(_E, optional(_SIGN), repeat(DIGIT, 1, 2))
    usual = sequence(unpadded(0, 10 ** (WHOLE_PART_DIGITS + 2 + PLACES) - 1, PLACES), optional(exponent))
    return sequence(
        optional(_MINUS), either(usual, *_integer_sizes(0, 10**INTEGER_DIGITS - 1), *_scientific(_SMALLEST, _LARGEST))
    )


def _long_constant(value: Number, not_steps: tuple[Number, ...]) -> list[Expr]:
    """A fraction with more digits than a double holds, as it was given."""
    size = magnitude(value)
    places = next((places for places in range(1, 400) if 10**places % size.denominator == 0), 0)
    if not_steps or not places or size > _LARGEST_INTEGER:
        return []
    digits = str(int(size * 10**places)).zfill(places + 1)
    return [expr.text(f"{'-' * (value < 0)}{digits[:-places]}.{digits[-places:]}")]


@lru_cache(maxsize=128)
def _integer_sizes(low: int, high: int) -> list[Expr]:
    return [unpadded(low, high)]


@lru_cache(maxsize=128)
def _sizes(low: float, high: float) -> list[Expr]:
    """The unsigned texts from `low` to `high`, as plain decimals and in scientific form."""
    first, last = _ceiling(low, PLACES), min(_floor(high, PLACES), 10 ** (WHOLE_PART_DIGITS + PLACES) - 1)
    return ([unpadded(first, last, PLACES)] if first <= last else []) + _scientific(low, high)


@lru_cache(maxsize=32)
def _compared_sizes(low: float, high: float) -> list[Expr]:
    """As `_sizes`, with no more significant digits than tell two doubles apart."""
    choices = [padded(0, 0, 1, SIGNIFICANT_DIGITS)] if low == 0 else []
    for exponent in range(SIGNIFICANT_DIGITS - PLACES - 1, SIGNIFICANT_DIGITS - 1):
        places = SIGNIFICANT_DIGITS - 1 - exponent
        first, last = _decade(low, high, exponent)
        if first <= last:
            choices.append(padded(first, last, max(exponent + 1, 1), places))
    return choices + _scientific(low, high)


def _decade(low: float, high: float, exponent: int) -> tuple[int, int]:
    """The least and the greatest significant digits of the sizes that have this exponent."""
    places = SIGNIFICANT_DIGITS - 1 - exponent
    least, beyond = 10 ** (SIGNIFICANT_DIGITS - 1), 10**SIGNIFICANT_DIGITS
    return max(_ceiling(low, places), least), min(_floor(high, places), beyond - 1)


def _scientific(low: float, high: float) -> list[Expr]:
    low = max(low, _SMALLEST)
    if low > high:
        return []
    least, most = _decimal(low).exponent, _decimal(high).exponent
    choices = [_with_exponents(*_decade(low, high, end), end, end) for end in sorted({least, most})]
    if least + 1 < most:
        choices.append(_with_exponents(*_decade(low, high, least + 1), least + 1, most - 1))
    return choices


@lru_cache(maxsize=128)
def _with_exponents(first: int, last: int, least: int, most: int) -> Expr:
    return sequence(padded(first, last, 1, SIGNIFICANT_DIGITS - 1), _exponents(least, most))


@lru_cache(maxsize=128)
def _exponents(least: int, most: int) -> Expr:
    def sizes(low: int, high: int) -> Expr:
        return either(unpadded(low, high), *([padded(low, min(high, 9), 2)] if low < 10 else []))

    positive = [sequence(optional(expr.text("+")), sizes(max(least, 0), most))] if most >= 0 else []
    negative = [sequence(_MINUS, sizes(max(-most, 1), -least))] if least < 0 else []
    return sequence(_E, either(*positive, *negative))


@lru_cache(maxsize=16)
def _fractions(low: float, high: float) -> list[Expr]:
    """The sizes that are far enough from every integer not to be rounded to it."""
    choices = list(_sizes(max(low, _SMALLEST), min(high, 1 - 10**-EXACT_DIGITS)))
    unit = 10**PLACES
    for width in range(1, EXACT_DIGITS):
        places = EXACT_DIGITS - width
        margin = 10 ** (PLACES - places)
        first, last = max(_ceiling(low, PLACES), 10 ** (width - 1) * unit), min(_floor(high, PLACES), 10**width * unit)
        least, most = -((margin - first) // unit), (last + margin) // unit - 1  # Every fraction may follow these.
        if least <= most:
            choices.append(sequence(padded(least, most, width), _any_fraction(places)))
        for edge in {least - 1, most + 1}:
            bottom, top = max(first - edge * unit, margin), min(last - edge * unit, unit - margin)
            if bottom <= top:
                choices.append(sequence(expr.text(str(edge)), padded(bottom, top, 0, PLACES)))
    return choices


def _any_fraction(places: int) -> Expr:
    """The fractions that are at least one unit of that decimal place away from both 0 and 1."""
    zero, nine = expr.text("0"), expr.text("9")
    starts = DIGITS[1, 8]
    if places > 1:
        starts = either(
            starts,
            sequence(repeat(zero, 1, places - 1), DIGITS[1, 9]),
            sequence(repeat(nine, 1, places - 1), DIGITS[0, 8]),
        )
    return sequence(POINT, either(sequence(starts, repeat(DIGIT, 0, SIGNIFICANT_DIGITS)), repeat(nine, 1, places)))


def _runs(
    low: Bound | None, high: Bound | None, whole: bool, step: Number | None, not_steps: tuple[Number, ...]
) -> Iterator[_Run]:
    """The multiples from zero up, as one run for each count of digits before the point and each small exponent."""
    least_integer, greatest_integer = _integers(low, high, whole)
    least_double, greatest_double = _doubles(low, high)
    needed = EXACT_DIGITS if step is None else _places(step)
    shapes = [(width, 0) for width in range(1, min(len(str(max(greatest_integer, 0))), WHOLE_PART_DIGITS) + 1)]
    shapes += [(1, exponent) for exponent in _EXPONENTS_OF_MULTIPLES if -exponent <= needed]
    for width, exponent in shapes:
        scale = 0 if whole else max(min(needed + exponent + _SPARE_ZEROS, EXACT_DIGITS - width), 0)
        places = scale - exponent
        if places and least_double > greatest_double:
            continue
        first, last = least_integer, greatest_integer
        if places:
            first, last = _ceiling(least_double, places), _floor(greatest_double, places)
        first = max(first, 10 ** (width + scale - 1) if width > 1 or exponent else 0)
        last = min(last, 10 ** (width + scale) - 1)
        stride = _units(step, places) if step else 1
        moduli = sorted({_units(other, places) for other in not_steps})
        count = _first_free(-(-first // stride), last // stride, [m // math.gcd(m, stride) for m in moduli])
        if count is not None:
            first, last = count * stride, last // stride * stride
            moduli = [modulus for modulus in moduli if modulus <= last]
            yield _Run(width + scale, scale, first, last, stride if first < last else 1, tuple(moduli), exponent)


def _places(step: Number) -> int:
    """How many decimal places the step has, up to the most that any multiple is written with."""
    most = EXACT_DIGITS - _EXPONENTS_OF_MULTIPLES[-1]
    return next((places for places in range(most) if 10**places % step.denominator == 0), most)


def _units(step: Number, places: int) -> int:
    """The least count of units of that decimal place that is a multiple of the step."""
    top: int = step.numerator * 10**places
    return top // math.gcd(top, step.denominator)


def _multiples(
    low: Bound | None, high: Bound | None, whole: bool, step: Number | None, not_steps: tuple[Number, ...]
) -> list[Expr]:
    def sizes(low: Bound | None, high: Bound | None) -> list[Expr]:
        return [run.expression() for run in _runs(low, high, whole, step, not_steps)]

    least_negative = Bound(1) if whole and (high is None or high.value > -1) else _mirror(high)
    return _with_signs(sizes(low, high), sizes(least_negative, _mirror(low)))


def _multiple_values(
    low: Bound | None, high: Bound | None, whole: bool, step: Number | None, not_steps: tuple[Number, ...]
) -> Iterator[Number]:
    for sign, bounds in ((1, (low, high)), (-1, (_mirror(high), _mirror(low)))):
        for run in _runs(*bounds, whole, step, not_steps):
            unit = 10 ** (run.scale - run.exponent)
            for units in range(run.first, run.last + 1, run.step):
                if all(units % modulus for modulus in run.moduli):
                    yield sign * units if unit == 1 else Fraction(sign * units, unit)
