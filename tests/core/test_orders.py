"""Numbers, dates and times that must lie above or below earlier ones, over open domains."""

import json
import operator
import random
from datetime import datetime, time, timedelta
from decimal import Decimal

import jsonschema_rs
import pytest
from field_rules import ORDERS, record, under, wander
from reference import ByBytes, check_texts, compare, slices_of, verdict, vocabulary_of, words_over

import oc_backend as oc

NUMBER, INTEGER = {"type": "number"}, {"type": "integer"}
DATE, TIME, STAMP = ({"type": "string", "format": name} for name in ("date", "time", "date-time"))
# As Zod writes its `datetime({precision: 3})`.
UTC_STAMP = {**STAMP, "pattern": r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$"}
NUMBERS = [
    *(NUMBER, INTEGER),
    {**NUMBER, "minimum": -2.5, "exclusiveMaximum": 100},
    {**NUMBER, "multipleOf": 0.01, "minimum": 0, "maximum": 20},
    {**INTEGER, "multipleOf": 86400, "minimum": -(10**10), "maximum": 10**10},
    {**INTEGER, "format": "int64"},
    {"enum": [-1, 0, 0.1, 1e-7, 2, 1e23]},
]
TEXTS = [
    "0",
    "1",
    "-1",
    "2",
    "19.9",
    "0.1",
    "0.3",
    "0.30000000000000004",
    "1e-07",
    "5e-324",
    "1e+23",
    "-1.5e+300",
    "100",
]
TEXTS += ["9007199254740992", "9007199254740993", "99999999999999991611392", "100000000000000000000000", "-0.0", "2.0"]
TEXTS += ["1.7976931348623157e+308", "0.09999999999999999", "10.5", "-10.5", "1.0e+01", "0.05"]


def pair(source, target, rule):
    return record(a=source, b=under(target, **{rule: "a"}))


def in_order(rule, source, target):
    """As decimals, and as they are parsed."""
    return all(ORDERS[rule](read(target), read(source)) for read in (Decimal, json.loads))


@pytest.mark.parametrize("rule", ORDERS)
def test_numbers_compare_as_decimals_and_as_parsed(compiler, rule):
    constraint = compiler.json_schema(pair(NUMBER, NUMBER, rule))
    for source in TEXTS:
        for target in TEXTS:
            found = verdict(constraint, f'{{"a":{source},"b":{target}}}') == "accepting"
            assert found == in_order(rule, source, target), (source, target)


@pytest.mark.parametrize("rule", ORDERS)
def test_no_walk_over_numbers_is_trapped_or_out_of_order(seeds, compiler, byte_vocabulary, rule):
    for seed in seeds(25):
        rng = random.Random(seed)
        schema = pair(rng.choice(NUMBERS), rng.choice(NUMBERS), rule)
        constraint = compiler.json_schema(schema, whitespace="compact")
        for _ in range(12):
            text = wander(constraint.guide(), byte_vocabulary, rng, likes=rng.choice([b"9", b"0", b"9e", b"-9.", b""]))
            value = json.loads(text, parse_float=str, parse_int=str)
            assert in_order(rule, value["a"], value["b"]), (schema, text)


@pytest.mark.parametrize("rule", ORDERS)
@pytest.mark.parametrize("schema", [DATE, TIME, STAMP, UTC_STAMP, {**DATE, "pattern": "^202[5-7]-..-1.$"}], ids=str)
def test_no_walk_over_moments_is_trapped_or_out_of_order(seeds, compiler, byte_vocabulary, rule, schema):
    source = {key: schema[key] for key in ("type", "format")}
    constraint = compiler.json_schema(pair(source, schema, rule))
    for seed in seeds(20):
        rng = random.Random(seed)
        likes = [b"9", b"0"][seed % 2] * (seed < 12)
        value = json.loads(wander(constraint.guide(), byte_vocabulary, rng, likes, to_the_edge=bool(likes)))
        jsonschema_rs.validate(record(a=source, b=schema), value, validate_formats=True)
        (first, first_offset), (second, second_offset) = map(clock_and_offset, value.values())
        assert first_offset == second_offset and ORDERS[rule](second, first), value


def clock_and_offset(text):
    offset = "" if ":" not in text else "Z" if text.endswith("Z") else text[-6:]
    whole, _, fraction = text.removesuffix(offset).partition(".")
    return (whole, fraction.ljust(9, "0")), offset


@pytest.mark.parametrize("rule", ORDERS)
def test_moments_near_each_other(compiler, rule):
    first = datetime.combine(datetime(2027, 12, 31), time(23, 59, 59))
    stamps = [first + timedelta(microseconds=step) for step in (-(10**12), -1, 0, 1, 500_000, 10**6)]
    constraint = compiler.json_schema(pair(STAMP, STAMP, rule))
    for source in stamps:
        for target in stamps:
            text = json.dumps({"a": f"{source.isoformat()}+01:00", "b": f"{target.isoformat()}+01:00"})
            assert (verdict(constraint, text) == "accepting") == ORDERS[rule](target, source), text
    later, earlier = "2030-01-01T00:00:00", "2020-01-01T00:00:00"
    target = later if ORDERS[rule] in (operator.gt, operator.ge) else earlier
    check_texts(constraint, dead=[f'{{"a":"2025-01-01T00:00:00+01:00","b":"{target}{end}' for end in ("Z", "+02", "-")])


def test_a_source_leaves_its_target_a_value(compiler):
    check_texts(compiler.json_schema(pair(DATE, DATE, "greaterThan")), dead=['{"a":"9999-12-31'])
    check_texts(
        compiler.json_schema(pair(TIME, TIME, "lessThan")),
        ['{"a":"00:00:00.000000001Z","b":"00:00:00Z"}'],
        dead=['{"a":"00:00:00Z', '{"a":"00:00:00.000000000'],
    )
    check_texts(compiler.json_schema(pair(STAMP, UTC_STAMP, "atLeast")), dead=['{"a":"2027-01-02T00:00:00+'])


def test_between_two_earlier_values(compiler):
    constraint = compiler.json_schema(
        record(low=INTEGER, high=INTEGER, b=under(INTEGER, atLeast="low", lessThan="high"))
    )
    check_texts(
        constraint,
        ['{"low":5,"high":6,"b":5}', '{"low":-50,"high":600,"b":599}'],
        dead=['{"low":5,"high":5,', '{"low":5,"high":-', '{"low":50,"high":60,"b":6', '{"low":50,"high":60,"b":4'],
    )
    with pytest.raises(oc.UnsupportedError, match="b/x-oc/lessThan"):
        compiler.json_schema(record(low=INTEGER, high=INTEGER, b=under(INTEGER, greaterThan="low", lessThan="high")))


@pytest.mark.parametrize("rule", ["greaterThan", "atMost"])
@pytest.mark.parametrize("schema", [*NUMBERS[:4], DATE], ids=str)
def test_masks_with_tokens_of_several_digits(seeds, rule, schema):
    texts = [b'[{"a": 12.5, "b": -1.5e-3},{"a":"2027-01-02","b":"2028-02-29"}, {"a":7,"b":100}]']
    for seed in seeds(2):
        rng = random.Random(seed)
        vocabulary = vocabulary_of(sorted({*words_over(b"0123456789", 2), *slices_of(texts, rng, 200), b"199", b"+"}))
        items = {"type": "array", "items": pair(schema, schema, rule), "minItems": 1, "uniqueItems": seed % 2 == 1}
        constraint = oc.Compiler(vocabulary, whitespace=" ?").json_schema(items)
        compare([constraint], ByBytes(constraint), vocabulary, rng, steps=60)
