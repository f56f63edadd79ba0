"""Many listed arrays and objects share one automaton, and keep the language that they have one by one."""

import json
import random

import pytest
from reference import ByBytes, check_texts, compare, on_every_machine, slices_of, vocabulary_of

import oc_backend as oc
from oc_backend.frontends.json_schema.emit import listed

SCALARS = [0, 1, 10, -1, 1.5, 1e-7, 2**60, True, None, "", "a", "ab", 'é"\n', "1"]
KEYS = ["a", "ab", "b", "", "é"]
AROUND = [
    {},
    {"required": ["b", "a"]},
    {"required": ["b"]},
    {"properties": {"b": {"type": "integer"}}},
    {"properties": {"b": {}, "a": {}}},
    {"uniqueItems": True, "maxProperties": 2},
]


def composite(rng, depth=1):
    def inner():
        return composite(rng, depth - 1) if depth and rng.random() < 0.2 else rng.choice(SCALARS)

    if rng.random() < 0.3:
        return [inner() for _ in range(rng.randint(0, 3))]
    return {key: inner() for key in rng.sample(KEYS, rng.randint(0, 3))}


@pytest.mark.parametrize("order", ["flexible", "declared", "any"])
def test_the_language_is_that_of_the_frames(order, seeds, monkeypatch):
    for seed in seeds(12):
        rng = random.Random(f"{order}{seed}")
        values = [composite(rng) for _ in range(20)] + [[], {}, {"a": 1, "b": 1}, {"b": 1, "a": 10}]
        schema = {"enum": values, **AROUND[seed % len(AROUND)]}
        if seed % 4 == 1:
            schema = {"anyOf": [schema, {"type": "object", "properties": {"a": {"maximum": 5}}}]}
        if seed % 4 == 2:
            schema = {"type": "array", "items": schema, "maxItems": 3}
        texts = [json.dumps(value, ensure_ascii=False).encode() for value in values]
        vocabulary = vocabulary_of(slices_of([*texts, b"0.0e-7"], rng, 40))

        def compiled(few, schema=schema, vocabulary=vocabulary):
            monkeypatch.setattr(listed, "FEW", few)
            return oc.Compiler(vocabulary, property_order=order).json_schema(schema)

        framed, merged = compiled(1000), compiled(1)
        assert len(merged._lowered.grammar.objects) < len(framed._lowered.grammar.objects)
        assert merged.notes == framed.notes
        for _ in range(4):
            compare(on_every_machine(merged), ByBytes(framed), vocabulary, rng)


def test_many_objects_need_no_frames():
    values = [{"id": number, "user": {"name": f"n{number}"}} for number in range(300)]
    constraint = oc.Compiler().json_schema({"enum": values})
    assert not constraint._lowered.grammar.objects
    accept = ['{"id": 1, "user": {"name": "n1"}}', '{"user":{"name":"n10"},"id":10.0}']
    check_texts(constraint, accept, ['{"id": 1, "user": {"name": "n10"}}', '{"id": 1}', '{"id": 1, "id": 1}'])


def test_unique_items_are_still_told_apart():
    values = [{"a": number, "b": 0} for number in range(300)]
    constraint = oc.Compiler().json_schema({"items": {"enum": values}, "uniqueItems": True})
    check_texts(constraint, ['[{"a":1,"b":0},{"a":2,"b":0}]'], ['[{"a":1,"b":0},{"a":1.0,"b":0}]'])
