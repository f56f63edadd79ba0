"""Random schemas from every keyword agree with jsonschema-rs both ways, and their masks with the byte reader."""

import json
import random

import jsonschema_rs
import pytest
from reference import EOS, ByBytes, Listed, compare, on_every_machine, slices_of, verdict, vocabulary_of, words_over

import oc_backend as oc

KEYS = ["a", "b", "ab", "c"]
STRINGS = ["", "a", "b", "ab", "abc", "bbbb", "é", "2024-02-29", "1.2.3.4", "a\n"]
NUMBERS = [0, 1, -1, 2, 3, 6, 10, 0.5, 1.5, -2.25]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def random_value(rng, depth=2):
    roll = rng.random()
    if depth and roll < 0.25:
        return [random_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    if depth and roll < 0.55:
        return {key: random_value(rng, depth - 1) for key in rng.sample([*KEYS, "z"], rng.randint(0, 3))}
    return rng.choice([*STRINGS, *NUMBERS, True, False, None])


def random_schema(rng, depth, nested=False):
    if rng.random() < 0.08:
        return rng.choice([True, False, {"$ref": "#"} if nested else {}])

    def member():
        return random_schema(rng, depth - 1, True)

    def same():
        return random_schema(rng, depth - 1, nested)

    def patterns():
        return rng.choice(["^a", "b", "^[ab]+$", "^.{2}$", "^(?!a)", "c$"])

    makers = {
        "type": lambda: rng.choice([rng.choice(TYPES), rng.sample(TYPES, 2)]),
        "enum": lambda: [random_value(rng, 1) for _ in range(3)],
        "const": lambda: random_value(rng, 1),
        "pattern": patterns,
        "format": lambda: rng.choice(["date", "ipv4"]),
        "multipleOf": lambda: rng.choice([2, 3, 0.5, 0.25]),
        "required": lambda: rng.sample(KEYS, rng.randint(1, 2)),
        "uniqueItems": lambda: True,
        "dependentRequired": lambda: {rng.choice(KEYS): [rng.choice(KEYS)]},
        **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], lambda: rng.choice(NUMBERS)),
    }
    for stem in ("Length", "Items", "Properties", "Contains"):
        makers |= dict.fromkeys([f"min{stem}", f"max{stem}"], lambda: rng.randint(0, 3))
    inner = {
        "properties": lambda: {key: member() for key in rng.sample(KEYS, rng.randint(1, 2))},
        "patternProperties": lambda: {patterns(): member()},
        "propertyNames": lambda: rng.choice([{"pattern": patterns()}, {"maxLength": 1}, {"enum": KEYS[:3]}]),
        "prefixItems": lambda: [member() for _ in range(rng.randint(1, 2))],
        "dependentSchemas": lambda: {rng.choice(KEYS): same()},
        **dict.fromkeys(
            ["items", "contains", "additionalProperties", "unevaluatedProperties", "unevaluatedItems"], member
        ),
        **dict.fromkeys(["allOf", "anyOf", "oneOf"], lambda: [same(), same()]),
        **dict.fromkeys(["not", "if", "then", "else"], same),
    }
    names = rng.sample(list(makers), rng.randint(0, 2)) + rng.sample(list(inner), rng.randint(1, 3) if depth else 0)
    schema = {name: (makers | inner)[name]() for name in names}
    if "if" in schema:
        schema["then"] = same()
    return schema


def dump(value):
    return json.dumps(value, ensure_ascii=False)


def without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs), pairs
    return dict(pairs)


def sample(constraint, vocabulary, rng):
    guide, text = constraint.guide(), b""
    for step in range(200):
        allowed = guide.allowed_tokens().tolist()
        assert guide.error is None, text
        if allowed[0] == EOS and (len(allowed) == 1 or rng.random() < 0.5):
            return text
        closers = [token for token in allowed if vocabulary.tokens[token] in (b'"', b"]", b"}")]
        token = rng.choice(closers if closers and rng.random() < 0.2 + step / 20 else [t for t in allowed if t != EOS])
        assert guide.advance(token)
        text += vocabulary.tokens[token]
    return None


@pytest.fixture(scope="module")
def vocabulary():
    rng = random.Random(0)
    texts = [dump(random_value(rng)).encode() for _ in range(300)]
    return vocabulary_of(sorted({*slices_of(texts, rng, 250), *(bytes([byte]) for byte in range(256))}))


def test_random_schemas(seeds, vocabulary):
    compiler = oc.Compiler(vocabulary, property_order="any")
    refused = 0
    for seed in seeds(300):
        rng = random.Random(seed)
        schema = random_schema(rng, 2)
        validator = jsonschema_rs.validator_for(schema, validate_formats=True)
        values = [random_value(rng) for _ in range(60)]
        try:
            constraint = compiler.json_schema(schema)
            for value in values:
                assert (verdict(constraint, dump(value)) == "accepting") == validator.is_valid(value), value
            for text in filter(None, [sample(constraint, vocabulary, rng) for _ in range(4)]):
                assert validator.is_valid(json.loads(text, object_pairs_hook=without_repeats)), text
            if seed % 4 == 0:
                compare(on_every_machine(constraint), ByBytes(constraint), vocabulary, rng, steps=8)
        except oc.UnsatisfiableError:
            assert not any(map(validator.is_valid, values)), schema
        except (oc.UnsupportedError, oc.LimitError):
            refused += 1
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {json.dumps(schema)}\n{error}") from None
    assert refused < len(seeds(300)) // 10


@pytest.mark.parametrize("pattern", ["^(ab)+$", "^a*$", "^a{3,20}b?$", "^(aaa|bbbbb)*$", "^a{14}b*$", "^é*a*$"])
def test_a_pattern_under_length_bounds(pattern):
    rng = random.Random(pattern)
    words = {
        unit * count + tail * more
        for unit in ("a", "ab", "é")
        for tail in "ab"
        for count in range(41)
        for more in range(41)
    }
    if "|" in pattern:
        words = {""}
        for _ in range(13):
            words |= {word + piece for word in words for piece in ("aaa", "bbbbb") if len(word + piece) <= 40}
    words = [word for word in words if len(word) <= 40 and jsonschema_rs.is_valid({"pattern": pattern}, word)]
    tokens = [*words_over(b'ab"', 2), *slices_of([dump(word).encode() for word in words], rng, 200, 22)]
    vocabulary = vocabulary_of(tokens)
    compiler = oc.Compiler(vocabulary)
    for _ in range(25):
        least, most = sorted(rng.choices([0, 0, 1, 3, 4, 7, 13, 15, 18, 24, 30, 40], k=2))
        schema = {"type": "string", "pattern": pattern, "minLength": least, "maxLength": most}
        texts = [dump(word).encode() for word in words if least <= len(word) <= most]
        if texts:
            compare([compiler.json_schema(schema)], Listed(texts), vocabulary, rng, steps=15)
        else:
            with pytest.raises(oc.UnsatisfiableError):
                compiler.json_schema(schema)


WIDE = [
    {"type": "array", "uniqueItems": True},
    {"type": "array", "items": {"type": "string", "maxLength": 9}, "uniqueItems": True, "minItems": 3},
    {"type": "array", "items": {"type": "number"}, "uniqueItems": True},
    {"type": "array", "items": {"type": "object", "properties": {"a": {"type": "string"}}}, "uniqueItems": True},
    {"type": "object", "properties": {"a": {"type": "null"}, "ab": False}, "additionalProperties": {"type": "boolean"}},
    {"type": "object", "propertyNames": {"maxLength": 8}, "additionalProperties": {"type": "string"}},
    {"type": "string", "minLength": 14, "maxLength": 30},
]


@pytest.mark.parametrize("schema", WIDE)
def test_masks_over_open_domains(seeds, schema):
    texts = [
        '["a","ab","a","",""," "]', "[1,1.0,10,1e1,0,-0.0,1]", '[{"a":"a"},{"a":"a","b":1},{"a":"a"}]', "[[],[],{},{}]",
        '{"a":null,"b":true,"ab":false,"b":true,"":true,"":true}', '{"a":"b","b":"","a":"é\\n\\u00e9\\ud83d\\ude00"}',
    ]  # fmt: skip
    for seed in seeds(6):
        rng = random.Random(seed)
        vocabulary = vocabulary_of(slices_of([text.encode() for text in texts], rng, 400, 16))
        constraint = oc.Compiler(vocabulary).json_schema(schema)
        compare([constraint], ByBytes(constraint), vocabulary, rng, steps=40)
