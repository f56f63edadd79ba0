"""Number spellings, against exact fractions, doubles and jsonschema-rs."""

import json
import math
import random
import re
from fractions import Fraction

import jsonschema_rs
import pytest
from drawing import draw, mutated, tree

from oc_backend import Limits, UnsupportedError
from oc_backend.frontends.json_schema.algebra.numbers import Bound, Numbers
from oc_backend.frontends.json_schema.plan.digits import padded, unpadded
from oc_backend.frontends.json_schema.plan.numerals import sample, spell
from oc_backend.grammar.languages import examples, is_empty, matches

LIMITS = Limits()
JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
EDGES = [0, 1, 10, 0.1, 0.3, 1e-7, 2**31, 2**53, 2**53 + 1, 2**63 - 1, 2**64, 1e22, 1e23, 1e308, 5e-324, 99.99]
STEPS = [1, 2, 3, 5, 7, 100, 0.5, 0.25, 0.1, 0.01, 1.5, 0.003, 1e-8, 86400]


def exact(number):
    return number if isinstance(number, int) else Fraction(repr(number))


def random_number(rng):
    size = rng.choice(
        [
            rng.choice(EDGES),
            rng.randint(0, 30),
            rng.randint(0, 10**6),
            round(rng.uniform(0, 200), rng.randint(1, 4)),
            rng.random() * 10.0 ** rng.randint(-30, 30),
        ]
    )
    return rng.choice([size, size, -size])


class Case:
    """Random numeric keywords, as a schema and as a shape."""

    def __init__(self, rng):
        ends = sorted([random_number(rng), random_number(rng)])
        if rng.random() < 0.2:
            ends[1] = ends[0] + rng.choice([0, 1, 0.5, 20])
        self.whole = rng.random() < 0.4
        self.schema = {"type": "integer" if self.whole else "number"}
        bounds = []
        for end, names in zip(ends, [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")], strict=True):
            excluded = rng.random() < 0.4
            bounds.append(Bound(exact(end), excluded) if rng.random() < 0.75 else None)
            if bounds[-1]:
                self.schema[names[excluded]] = end
        self.low, self.high = bounds
        self.step, self.not_steps = None, ()
        if rng.random() < 0.35:
            self.schema["multipleOf"] = rng.choice(STEPS)
            self.step = exact(self.schema["multipleOf"])
        if rng.random() < 0.3:
            others = rng.choice([[1], rng.sample(STEPS, 1), rng.sample(STEPS, 2)])
            self.schema["allOf"] = [{"not": {"multipleOf": other}} for other in others]
            self.not_steps = tuple(map(exact, others))
        self.shape = Numbers(self.low, self.high, self.whole, self.step, self.not_steps)

    def holds(self, value):
        return (
            (not self.low or value > self.low[0] or (value == self.low[0] and not self.low[1]))
            and (not self.high or value < self.high[0] or (value == self.high[0] and not self.high[1]))
            and (not self.whole or value % 1 == 0)
            and (not self.step or value % self.step == 0)
            and all(value % other for other in self.not_steps)
        )

    def nearby(self, rng):
        """Everyday values, and values at the bounds and on the steps."""
        for centre in [0, exact(random_number(rng)), *(bound[0] for bound in (self.low, self.high) if bound)]:
            for step in (self.step or 1, 1, Fraction(1, 8), Fraction(1, 1000)):
                for offset in range(-2, 3):
                    yield (centre // step + offset) * step


def cases(seed, count=150):
    rng = random.Random(seed)
    for _ in range(count):
        case, compared = Case(rng), rng.random() < 0.3
        try:
            yield rng, case, compared, spell(case.shape, compared, LIMITS)
        except UnsupportedError:
            assert all(abs(value) > 1e11 or value * 10**6 % 1 for value in case.nearby(rng) if case.holds(value))


@pytest.mark.parametrize("seed", range(4))
def test_every_spelling_is_valid_as_a_decimal_and_as_a_double(seed):
    count = 0
    for rng, case, _, expression in cases(seed):
        if expression is None:
            continue
        assert not is_empty(expression, LIMITS), case.schema
        validator, root = jsonschema_rs.validator_for(case.schema), tree(expression)
        drawn = [draw(root, rng) for _ in range(25)]
        for text in drawn + [mutated(text, "0123456789.-e", rng) for text in drawn]:
            if matches(expression, text, LIMITS):
                assert JSON_NUMBER.fullmatch(text) and len(text) < 400, (case.schema, text)
                value = json.loads(text)
                assert math.isfinite(value) and validator.is_valid(value), (case.schema, text)
                assert case.holds(Fraction(text)) and case.holds(exact(value)), (case.schema, text)
                assert not case.whole or type(value) is int
                count += 1
    assert count > 1000


@pytest.mark.parametrize("seed", range(4))
def test_valid_values_get_through_as_python_writes_them(seed):
    count = 0
    for rng, case, _, expression in cases(seed):
        for value in filter(case.holds, case.nearby(rng)):
            assert expression is not None, (case.schema, value)
            if abs(value) < 1e9 and value * 10**6 % 1 == 0:
                texts = [str(value)] * (value % 1 == 0) + [repr(float(value))] * (not case.whole)
                assert all(matches(expression, text, LIMITS) for text in texts), (case.schema, texts)
                count += 1
    assert count > 1000


@pytest.mark.parametrize("compared", [False, True])
def test_every_double_in_a_range_gets_through(compared):
    rng = random.Random(0)
    for _ in range(300):
        low, inner, high = sorted(float(random_number(rng)) for _ in range(3))
        bounds = [rng.choice([None, Bound(exact(end))]) for end in (low, high)]
        expression = spell(Numbers(*bounds), compared, LIMITS)
        for value in (low, inner, high):
            assert matches(expression, json.dumps(value + 0.0), LIMITS), (bounds, value)


def test_samples_are_distinct_and_can_be_written():
    for _, case, _, _ in cases(0, 100):
        values = sample(case.shape, 12)
        assert len(set(values)) == len(values) and all(map(case.holds, values)), case.schema
        for value in values:
            expression = spell(case.shape, True, LIMITS)
            texts = [str(value), repr(float(value))]
            assert any(matches(expression, text, LIMITS) for text in texts), (case.schema, value)
    assert sorted(sample(Numbers(Bound(-2, True), Bound(9), True, 3, (2,)), 12)) == [3, 9]


def test_ranges_of_digits_are_exact():
    rng = random.Random(0)
    for _ in range(200):
        first, last = sorted(rng.choice([rng.randrange(1000), rng.choice([0, 99, 100, 500, 999])]) for _ in "ab")
        places = rng.randrange(3)
        for expression, width in ((padded(first, last, 3 - places, places), 3), (unpadded(first, last, places), 0)):
            expected = set()
            for units in range(first, last + 1):
                digits = str(units).zfill(width or places + 1)
                whole, fraction = digits[: len(digits) - places], digits[len(digits) - places :]
                for kept in range(len(fraction.rstrip("0")), places + 1):
                    expected.add(f"{whole}.{fraction[:kept]}".rstrip("."))
            assert set(examples(expression, 5000, LIMITS)) == expected, (first, last, places)


@pytest.mark.parametrize("text", ["1" * 79, "0." + "1" * 40, "1e309", "1.8e308", "1e0001", "01", "1.", "+1", "NaN"])
def test_free_numbers_are_bounded_and_finite(text):
    assert not matches(spell(Numbers(), False, LIMITS), text, LIMITS)


def test_fractions_keep_every_digit_of_a_double():
    expression = spell(Numbers(not_steps=(1,)), False, LIMITS)
    for text in ("3.141592653589793", "-0.1", "1e-05", "123456.78901234567", "9.99", "1.000001"):
        assert matches(expression, text, LIMITS), text
    for text in ("3", "3.0", "0.99999999999999999", "1.00000000000000001", "1e2"):
        assert not matches(expression, text, LIMITS), text
    assert len(expression) < 50_000


def test_extreme_steps():
    tiny = spell(Numbers(step=exact(1e-300)), False, LIMITS)
    assert matches(tiny, "0.125", LIMITS)
    primes = 1_000_003 * 999_983 * 100_003
    product = spell(Numbers(whole=True, step=primes), False, LIMITS)
    assert matches(product, str(-7 * primes), LIMITS) and not matches(product, str(primes + 1), LIMITS)
    with pytest.raises(UnsupportedError, match="coarser multipleOf"):
        spell(Numbers(Bound(1, True), whole=True, step=10**30 + 1), False, LIMITS)
