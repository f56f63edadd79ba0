"""On small finite schemas, every mask equals the one worked out from a list of all valid texts."""

import random
from itertools import permutations

import finite
import pytest
from reference import Listed, check_texts, compare, on_every_machine, slices_of, vocabulary_of

import oc_backend as oc


def arrays(rng):
    schema, candidates = finite.array(rng, 2)
    return schema, candidates, {}


def keys(rng):
    schema, candidates = finite.record(rng, 1, ["a", "x"][: rng.randint(0, 1)], extras=True)
    return schema, candidates, {}


def any_order(rng):
    schema, candidates = finite.record(rng, 1, ["a", "b"], extras=rng.random() < 0.3)
    shuffled = [dict(order) for each in candidates for order in permutations(each.items())]
    if rng.random() < 0.5 and len(shuffled) < 40:
        schema = {"type": "array", "items": schema, "uniqueItems": True, "maxItems": 2}
        shuffled = [[], *([one] for one in shuffled), *([one, other] for one in shuffled for other in shuffled)]
    return schema, shuffled, {"property_order": "any"}


def unions(rng):
    make = rng.choice([lambda: finite.array(rng, 1), lambda: finite.record(rng, 2, ["a", "b"], rng.random() < 0.3)])
    (one, ours), (other, theirs) = make(), make()
    schema = rng.choice(
        [{"anyOf": [one, other]}, {"oneOf": [one, other]}, {"allOf": [one, other]}, {**one, "not": other}]
    )
    return schema, ours + theirs, {}


def relations(rng):
    schema, candidates = finite.record(rng, rng.choice([1, 1, 2]), ["a", "b", "c"])
    if rng.random() < 0.5:
        schema["properties"]["c"] = schema["properties"]["b"] = schema["properties"]["a"]
        pool = list({finite.dump(each["a"]): [each["a"]] for each in candidates if "a" in each}.values())
        rows = finite.limited((a, b, c) for a in [[], *pool] for b in [[], *pool] for c in [[], *pool])
        candidates = [{key: cell[0] for key, cell in zip("abc", row, strict=True) if cell} for row in rows]
    rules, imports = finite.relations(rng, candidates)
    candidates = [each for each in finite.valid(schema, candidates) if finite.related(each, rules, imports)]
    path = "$"
    if len(candidates) < 12 and rng.random() < 0.5:
        schema = {"type": "array", "items": schema, "uniqueItems": True, "minItems": rng.randint(0, 3), "maxItems": 3}
        path, candidates = "$[*]", [list(items) for count in range(4) for items in permutations(candidates, count)]
    return (
        schema,
        candidates,
        {"extensions": {"version": 1, "objects": [{"schemaPath": path, **rules}]}, "imports": imports},
    )


@pytest.mark.parametrize("make", [arrays, keys, any_order, unions, relations])
def test_masks_match_brute_force(seeds, make):
    compared = 0
    for seed in seeds(120):
        rng = random.Random(seed)
        try:
            schema, candidates, arguments = make(rng)
        except finite.TooLarge:
            continue
        texts = [finite.dump(each) for each in finite.valid(schema, candidates)]
        vocabulary = vocabulary_of(slices_of([b"[]{}", *map(finite.dump, candidates)], rng, 150))
        compiler = oc.Compiler(vocabulary, whitespace="compact", property_order="declared")
        try:
            constraint = compiler.json_schema(schema, **arguments)
            compare(on_every_machine(constraint), Listed(texts), vocabulary, rng)
            compared += 1
        except oc.UnsatisfiableError:
            assert not texts, (seed, schema, arguments)
        except oc.UnsupportedError as error:
            assert error.keyword == "uniqueItems" or "undeclared key" in error.detail
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {schema} {arguments}\n{error}") from None
    assert compared > len(seeds(120)) // 3


@pytest.mark.parametrize(
    ("seen", "prefix"),
    [
        ("1", "0.99999999999999999"),
        ("1", "1.0000000000000000"),
        ("0.29999999999999999", "0.30000000000000000"),
        ("5e-324", "7.0e-324"),
    ],
)
def test_the_last_digit_of_a_number_that_could_only_repeat(compiler, seen, prefix):
    constraint = compiler.json_schema({"items": {"type": "number"}, "uniqueItems": True})
    assert float(seen) == float(prefix)
    check_texts(constraint, accept=[f"[2,{prefix}]"], dead=[f"[{seen},{prefix}" + "," * prefix.startswith("1")])


def test_unique_items_that_must_hold_more_of_their_kind(compiler):
    kids = {"type": "array", "items": {"$ref": "#"}, "minItems": 3, "uniqueItems": True}
    schema = {"type": "object", "properties": {"a": kids, "b": {"enum": [1, 2]}}, "additionalProperties": False}
    guide = compiler.json_schema(schema, whitespace="compact").guide()
    assert all(map(guide.advance, b'{"a":[{"a":[{},{"b":1},{"b":2}]},{},{"b":1},{"b":2},{"a":[{},{"b":1},{"b":2},'))
    assert bytes(guide.allowed_tokens().tolist()) == b"{" and guide.error is None


def test_values_are_counted_through_members_that_are_planned_later(compiler):
    pair = {"type": "array", "prefixItems": [{"const": 1}], "items": {"$ref": "#"}, "maxItems": 2}
    schema = {"type": "object", "properties": {"a": {"const": []}, "b": {**pair, "x-oc": {"notEqual": "a"}}}}
    constraint = compiler.json_schema(schema, additional_properties=False)
    check_texts(constraint, ['{"a":[],"b":[1,{"a":[]}]}'], dead=['{"a":[],"b":[]'])


def test_empty_values_of_different_types_differ(compiler):
    check_texts(compiler.json_schema({"uniqueItems": True}), accept=['[[], 0, {}, "", null, false, [[]], [0], 1]'])
