"""JSON Schema by example: drafts, spelling, closing, refusals, and schemas as tools emit them."""

import datetime
import decimal
import enum
import random
import uuid
from typing import Annotated, Literal

import pydantic
import pytest
from reference import check_texts

import oc_backend as oc

DRAFT_4, DRAFT_7 = "http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-07/schema#"
NULL = {"type": "null"}


@pytest.mark.parametrize(
    ("schema", "accept", "reject"),
    [
        ({"$schema": DRAFT_4, "minimum": 1, "exclusiveMinimum": True, "const": 7}, ["2"], ["1"]),
        ({"$schema": DRAFT_7, "$ref": "#/definitions/a", "maximum": 1, "definitions": {"a": {}}}, ["5"], []),
        ({"$ref": "#/$defs/a", "maximum": 1, "$defs": {"a": {"minimum": 1}}}, ["1"], ["0", "2"]),
        ({"items": [NULL], "additionalItems": False}, ["[null]"], ["[null,null]", "[1]"]),
        ({"dependencies": {"a\n": ["b"]}}, ['{"b":1}', '{"a\\n":1,"b":1}'], ['{"a\\n":1}']),
        ({"type": "string", "nullable": True}, ["null"], ["1"]),
        (
            {"$id": "urn:x:a", "$defs": {"b": {"$id": "urn:x:b", "$anchor": "n", **NULL}}, "$ref": "urn:x:b#n"},
            ["null"],
            ["1"],
        ),
        ({"$dynamicAnchor": "n", "type": "array", "items": {"$dynamicRef": "#n"}}, ["[[]]"], ["[1]"]),
        ({"$defs": {"a/b%": NULL, "unused": {"minLength": "3"}}, "$ref": "#/$defs/a~1b%25"}, ["null"], ["1"]),
        ({"type": "integer", "format": "int32"}, ["2147483647"], ["2147483648", "1.0", "01", "-0"]),
        ({"type": "integer", "maximum": 1e23}, [str(int(1e23))], [str(int(1e23) + 1), str(10**23)]),
        ({"type": "integer", "maximum": 10**23}, [str(10**23)], [str(10**23 + 1)]),
        ({"type": "integer", "not": {"maximum": 1e23}}, [str(10**23 + 1)], [str(10**23)]),
        ({"enum": [1e23, -1e23, 10**24]}, ["1e+23", "-1e+23", str(10**24)], [str(10**23)]),
        ({"type": "number"}, ["1e-05", "-0.5", "1E+2"], ["1e999", "1.", "9" * 79]),
        ({"multipleOf": 0.01, "minimum": 0, "maximum": 1}, ["0.07", "1.0"], ["0.075", "1.01"]),
        ({"maxLength": 1}, ['"\\ud83d\\ude00"', '"\\u00E9"', '"\\/"'], ['"\\ud83d"', '"\\ude00"', '"\t"', '"ab"']),
        ({"enum": ["\ud800", "\x01é"]}, ['"\\u0001é"'], ['"\\ud800"']),
        (True, ['{\n  "a": [ 1 ]\n}'], [" 1", "1 ", "[  1]", "[\n\n1]", "[\n" + " " * 65 + "]"]),
        (
            {"allOf": [{"properties": {"b": NULL}}], "properties": {"a": NULL}, "required": ["z"]},
            ['{"b":null,"a":null,"z":1,"y":1}'],
            ['{"z":1,"b":null,"z":1}', '{"y":1,"z":1}'],
        ),
        ({"minProperties": 2}, ['{"a":1,"b":1}'], ['{"a":1,"a":1}', '{"a":1}']),
        (
            {"uniqueItems": True},
            ["[9007199254740993,9007199254740992]", "[1,true]"],
            ["[1e2,100]", "[0.1,0.10000000000000001]"],
        ),
    ],
)
def test_examples(compiler, schema, accept, reject):
    check_texts(compiler.json_schema(schema), accept, reject)


def test_a_wide_object_offers_just_the_keys_in_turn(compiler, seeds):
    for seed in seeds(12):
        rng = random.Random(seed)
        keys = sorted(f"{index:b}k" for index in range(rng.choice([64, 300, 2100])))
        if seed % 2:
            rng.shuffle(keys)
        required = set(rng.sample(keys, [0, 5, len(keys) // 4][seed % 3]))
        schema = {"properties": dict.fromkeys(keys, NULL), "required": sorted(required), "additionalProperties": False}
        guide, opening = compiler.json_schema(schema, property_order="declared").guide(), b'{"'
        while keys:
            turn = keys[: next((at + 1 for at, key in enumerate(keys) if key in required), None)]
            chosen = rng.randrange(min(len(turn), 80))
            assert all(map(guide.advance, opening))
            for depth, letter in enumerate(keys[chosen]):
                assert guide.allowed_tokens().tolist() == sorted({ord(key[depth]) for key in turn}), seed
                assert guide.advance(ord(letter))
                turn = [key for key in turn if key[depth] == letter]
            keys, opening = keys[chosen + 1 :], b'":null,"'


def test_no_prefix_leads_into_an_impossible_branch(compiler):
    impossible = {
        "type": "object",
        "required": ["x"],
        "properties": {"x": {"type": "integer", "minimum": 0.2, "maximum": 0.8}},
    }
    schema = {
        "type": "object",
        "properties": {"bad": impossible, "list": {"items": impossible}},
        "additionalProperties": False,
    }
    check_texts(compiler.json_schema(schema), accept=['{"list":[]}'], dead=['{"b', '{"list":[{', '{"list":[],'])


@pytest.mark.parametrize(
    ("schema", "accept", "reject"),
    [
        ({"properties": {"a": NULL}, "required": ["b"]}, ['{"a":null,"b":1}'], ['{"b":1,"c":1}']),
        ({"allOf": [{"properties": {"a": NULL}}, {"properties": {"b": NULL}}]}, ['{"a":null,"b":null}'], ['{"c":1}']),
        ({"type": "object"}, ['{"c":1}'], []),
        ({"properties": {"a": NULL}, "additionalProperties": True}, ['{"c":1}'], []),
        ({"properties": {"a": NULL}, "minProperties": 2}, ['{"a":null,"c":1}'], []),
        ({"oneOf": [{"properties": {k: NULL}, "required": [k]} for k in "ab"]}, ['{"b":null}'], ['{"a":null,"b":1}']),
    ],
)
def test_closing(compiler, schema, accept, reject):
    check_texts(compiler.json_schema(schema, additional_properties=False), accept, reject)


def test_unique_items_are_counted_as_closed(compiler):
    item = {"type": "object", "properties": {"a": {"type": "boolean"}}, "required": ["a"]}
    schema = {"anyOf": [NULL, {"type": "array", "items": item, "uniqueItems": True, "minItems": 3}]}
    check_texts(compiler.json_schema(schema, additional_properties=False), ["null"], dead=["["])


@pytest.mark.parametrize(
    ("schema", "error", "message"),
    [
        ({"properties": {"a/b": {"minLength": "few"}}}, oc.MalformedError, "minLength at #/properties/a~1b/minLength"),
        ({"items": {"$ref": "#/nowhere"}}, oc.MalformedError, r"\$ref at #/items/\$ref"),
        ({"pattern": "("}, oc.MalformedError, "pattern at #/pattern"),
        ({"type": "word"}, oc.MalformedError, "type at #/type"),
        ({"required": 1}, oc.MalformedError, "required at #/required"),
        ({"allOf": [3]}, oc.MalformedError, "#/allOf/0"),
        ({"multipleOf": 0}, oc.MalformedError, "multipleOf at"),
        ('{"const": NaN}', oc.MalformedError, "finite"),
        ('{\n"a"}', oc.MalformedError, "line 2, column 4"),
        ({"const": {1, 2}}, oc.MalformedError, "not JSON"),
        ({"$ref": "file:///etc/passwd"}, oc.UnsupportedError, "nothing is fetched"),
        ({"type": "array", "not": {"uniqueItems": True}}, oc.UnsupportedError, "uniqueItems at #/not/uniqueItems"),
        (False, oc.UnsatisfiableError, "no value"),
        (
            {"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}},
            oc.UnsatisfiableError,
            "without end",
        ),
        (
            {"type": "array", "minItems": 1, "items": {"type": "string", "minLength": 3, "maxLength": 2}},
            oc.UnsatisfiableError,
            "minLength, maxLength at #/items",
        ),
        ({"properties": {"\x1b[2J": 3}}, oc.MalformedError, r"\\x1b"),
    ],
)
def test_refusals(compiler, schema, error, message):
    with pytest.raises(error, match=message):
        compiler.json_schema(schema)


class Colour(enum.Enum):
    RED = "red"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    lives: Annotated[int, pydantic.Field(ge=1, le=9)]


class Dog(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid")
    kind: Literal["dog"]
    tricks: set[Colour] = set()


class Owner(pydantic.BaseModel):
    name: Annotated[str, pydantic.StringConstraints(min_length=1, max_length=5, pattern="^[A-Z]")]
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]
    fee: Annotated[decimal.Decimal, pydantic.Field(max_digits=4, decimal_places=2)] | None = None
    born: datetime.date | None = None
    id: uuid.UUID | None = None
    point: tuple[int, float] = (0, 0)
    scores: dict[str, pydantic.PositiveInt] = {}
    friend: "Owner | None" = None


def test_a_pydantic_model(compiler):
    start = '{"name": "Al", "pet": {"kind": "cat", "lives": 9}'
    good = [', "fee": "12.50"', ', "fee": 3.5, "born": "2024-02-29"', ', "point": [1, 2.5]', f', "friend": {start}}}']
    bad = [', "fee": true', ', "born": "2023-02-29"', ', "id": "1"', ', "point": [1]', ', "scores": {"a": 0}']
    for text in good:
        Owner.model_validate_json(start + text + "}")
    dead = [
        '{"name": "a',
        '{"name": "A", "pet": {"kind": "dog", "l',
        '{"name": "A", "pet": {"kind": "dog", "tricks": ["red",',
    ]
    check_texts(
        compiler.json_schema(Owner), [start + text + "}" for text in good], [start + text + "}" for text in bad], dead
    )


def test_other_python_types(compiler):
    check_texts(compiler.json_schema(list[Cat]), accept=['[{"kind":"cat","lives":1}]'], reject=["[1]"])
    with pytest.raises(oc.MalformedError):
        compiler.json_schema(object())


def test_as_zod_writes_it(compiler):
    email = r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$"
    schema = {
        "$schema": DRAFT_7,
        "type": "object",
        "properties": {
            "mail": {"type": "string", "format": "email", "pattern": email},
            "age": {"type": "integer", "exclusiveMinimum": 0, "maximum": 9007199254740991},
            "note": {"anyOf": [{"anyOf": [{"not": {}}, {"type": "string"}]}, NULL]},
            "again": {"$ref": "#/properties/age"},
            "map": {
                "type": "object",
                "propertyNames": {"type": "string"},
                "additionalProperties": {"type": ["number", "null"]},
            },
        },
        "required": ["mail"],
        "additionalProperties": False,
    }
    good = '{"mail":"a.b@c.io","age":3,"note":null,"again":1,"map":{"k":null}}'
    check_texts(compiler.json_schema(schema), [good], [good.replace("a.b", "a..b"), good.replace(":1,", ":0,")])


def test_as_openais_strict_mode_writes_it(compiler):
    properties = {
        "unit": {"type": ["string", "null"], "enum": ["C", "F", None], "description": "unit"},
        "children": {"type": "array", "items": {"$ref": "#"}},
    }
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    check_texts(
        compiler.json_schema(schema), ['{"unit":null,"children":[{"unit":"C","children":[]}]}'], ['{"unit":"C"}']
    )
