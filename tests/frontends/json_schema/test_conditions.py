"""Key order and independent conditions, which the frame tracks, against a list of every valid text."""

import itertools
import json
import random

import jsonschema_rs
import pytest
from conditional import BIT, FLAGGED, MANY, flags, pairs, patterns
from reference import Listed, check_texts, compare, on_every_machine, slices_of, verdict, vocabulary_of

import oc_backend as oc
from oc_backend.frontends.json_schema.algebra import conditions

KEYS = "abcd"
TEXT = {"type": "string"}


def random_condition(rng):
    one, other, third = rng.sample(KEYS, 3)
    test = {"properties": {one: {"const": rng.randrange(2)}}, **rng.choice([{}, {"required": [one]}])}
    demands = [{"required": [other]}, {"properties": {other: {"const": 1}}}, {"not": {"required": [third]}}]
    return rng.choice(
        [
            {"dependentRequired": {one: [other]}},
            {"dependentSchemas": {one: rng.choice(demands)}},
            {"if": test, "then": rng.choice(demands)},
            {"if": test, "then": rng.choice(demands), "else": rng.choice(demands)},
            {"anyOf": [test, {"required": [other, third]}]},
            {"not": {"required": [one, other]}},
        ]
    )


@pytest.fixture
def eagerly(monkeypatch):
    """Conditions are kept aside even where their product would be small."""
    monkeypatch.setattr(conditions, "_FREE_SHAPES", -100)


def is_in_order(keys, required, order):
    if order == "flexible":
        return all(set(keys[:at]) >= {gate for gate in required if gate < key} for at, key in enumerate(keys))
    return order == "any" or list(keys) == sorted(keys)


@pytest.mark.parametrize("order", ["flexible", "declared", "any"])
def test_masks_are_exact(seeds, eagerly, order):
    objects = [
        dict(zip(keys, values, strict=True))
        for size in range(5)
        for keys in itertools.permutations(KEYS, size)
        for values in itertools.product([0, 1], repeat=size)
    ]
    texts = [json.dumps(each, separators=(",", ":")).encode() for each in objects]
    vocabulary = vocabulary_of(
        sorted({*slices_of(texts, random.Random(0), 100), *(bytes([b]) for b in b'{}",:01abcd')})
    )
    compiler = oc.Compiler(vocabulary, whitespace="compact", property_order=order)
    for seed in seeds(60):
        rng = random.Random(seed)
        required = rng.sample(KEYS, rng.choice([0, 0, 1, 2]))
        schema = {"type": "object", "properties": dict.fromkeys(KEYS, BIT), "required": required}
        schema |= {"additionalProperties": False, "minProperties": rng.choice([0, 0, 1])}
        if seed % 6:
            schema["allOf"] = [random_condition(rng) for _ in range(rng.randint(3, 4))]
        validator = jsonschema_rs.validator_for(schema)
        valid = [(text, each) for text, each in zip(texts, objects, strict=True) if validator.is_valid(each)]
        if not valid:
            with pytest.raises(oc.UnsatisfiableError):
                compiler.json_schema(schema)
            continue
        constraint = compiler.json_schema(schema)
        expected = [text for text, each in valid if is_in_order(list(each), required, order)]
        written = [text for text in texts if verdict(constraint, text.decode()) == "accepting"]
        if order == "flexible" and "allOf" in schema:  # A key that a branch requires may also hold later ones back.
            assert {text for text, each in valid if list(each) == sorted(each)} <= set(written) <= set(expected), seed
        else:
            assert written == expected, seed
        compare(on_every_machine(constraint), Listed(written), vocabulary, rng, steps=20)


def test_a_skipped_optional_key_is_not_lost(compiler):
    schema = {"properties": {"q": TEXT, "lang": TEXT, "why": TEXT, "limit": BIT}, "required": ["q", "why"]}
    late = '{"q":"","why":"","limit":1,"more":1,"lang":""}'
    check_texts(compiler.json_schema(schema), [late], dead=['{"l', '{"q":"","li', '{"q":"","m'])
    check_texts(compiler.json_schema(schema, property_order="declared"), reject=[late])


def test_a_wide_object_in_any_flexible_order(compiler, seeds):
    for seed in seeds(6):
        rng = random.Random(seed)
        keys = [f"{index:b}k" for index in rng.sample(range(300), 150)]
        required = set(rng.sample(keys, [0, 5, 60][seed % 3]))
        schema = {"properties": dict.fromkeys(keys, BIT), "required": sorted(required), "additionalProperties": False}
        guide, opening = compiler.json_schema(schema).guide(), b'{"'
        while keys:
            turn = keys[: next((at + 1 for at, key in enumerate(keys) if key in required), None)]
            chosen = rng.choice([turn[0], rng.choice(turn)])
            assert all(map(guide.advance, opening))
            for depth, letter in enumerate(chosen):
                assert guide.allowed_tokens().tolist() == sorted({ord(key[depth]) for key in turn}), seed
                assert guide.advance(ord(letter))
                turn = [key for key in turn if key[depth] == letter]
            keys.remove(chosen)
            opening = b'":0,"'


@pytest.mark.parametrize("kind", MANY)
def test_work_grows_with_the_count(kind):
    make, accept, reject = MANY[kind]
    for count in (20, 200):
        compiler = oc.Compiler(limits=oc.Limits(compile_work=400 * count))
        check_texts(compiler.json_schema(make(count)), accept, reject)


def test_a_key_that_matches_several_patterns(compiler):
    closed = patterns(8, "k{}") | {"additionalProperties": False}
    check_texts(compiler.json_schema(closed), ['{"k3":3}', '{"k3 k5 k7":0}'], ['{"k3 k5":3}', '{"k3":5}'], ['{"k":'])
    narrowed = compiler.json_schema(patterns(30, "k{}_"), narrow=True)
    check_texts(narrowed, ['{"k3_":3,"z":9}'], ['{"k3_":4}'], ['{"k3_k4_'])
    assert narrowed.notes == ("#: a key that matches several of its patterns can never be written",)


def test_closing_leaves_a_key_to_the_case_that_declares_it(compiler):
    constraint = compiler.json_schema(flags(20), additional_properties=False, narrow=True)
    check_texts(constraint, FLAGGED[0], ['{"d2":"x"}', '{"z":1}'], dead=['{"has2":false,"d2"'])


def test_open_branches_that_overlap(compiler):
    branches = [{"properties": {f"a{n}": BIT, f"b{n}": BIT}, "required": [f"a{n}", f"b{n}"]} for n in range(20)]
    constraint = compiler.json_schema({"type": "object", "oneOf": branches})
    check_texts(
        constraint, ['{"a1":1,"b1":1,"a2":1}', '{"a1":1,"b1":1,"a2":1,"b2":2}'], ['{"a1":1,"b1":1,"a2":1,"b2":1}']
    )


def test_conditions_in_markup(compiler):
    schema = pairs(20, "b{}") | {"additionalProperties": {"type": "string"}}
    tag = {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": schema, "style": "qwen_xml"}}
    a, b = (f"<parameter={key}>x</parameter>" for key in ("a3", "b3"))
    check_texts(compiler.structural_tag(tag), [a + b, b + a], [a])


def test_a_condition_that_cannot_be_negated_is_multiplied_out(compiler):
    demands = {f"a{n}": {"properties": {f"b{n}": {"uniqueItems": True}}} for n in range(6)}
    check_texts(compiler.json_schema({"dependentSchemas": demands}), ['{"b1":[1,1]}'], ['{"a1":1,"b1":[1,1]}'])
