"""Captures and imports over open domains, their binding, and their documents' errors."""

import json
import random

import pytest
from reference import ByBytes, check_texts, compare, slices_of, vocabulary_of

import oc_backend as oc

PAIR = {"type": "object", "properties": {"a": {}, "b": {}}, "required": ["a", "b"]}
CAPTURES = [{"name": "first", "sourceProperty": "a"}]


def rules(operator, path="$", **more):
    relation = {
        "targetProperty": "b",
        "operator": operator,
        **({"import": "list"} if "ember" in operator else {"capture": "first"}),
    }
    return {"version": 1, "objects": [{"schemaPath": path, "captures": CAPTURES, "relations": [relation], **more}]}


def given(values):
    return {"identity": "crm", "version": "1", "data": {"list": values}}


def pairs(*texts):
    return [f'{{"a":{one},"b":{other}}}' for one, other in texts]


def test_equal_by_value(compiler):
    same = pairs(("1", "1.0"), ("1e2", "100"), ('{"x":[1]}', '{"x":[1]}'), ('"é"', '"é"'))
    check_texts(compiler.json_schema(PAIR, rules("equal")), same, pairs(("1", "true"), ("[1]", "[1,1]")))
    differing = compiler.json_schema(PAIR, rules("notEqual"))
    check_texts(differing, pairs(("1", "true"), ("1", "10")), same + pairs(('{"x":1,"y":2}', '{"y":2, "x":1}')))


@pytest.mark.parametrize("values", [["x", 2, None], ["x", 2.0, None, {"k": [1]}]])
def test_members_of_any_type(compiler, values):
    inside, outside = (
        pairs(*(("0", json.dumps(value)) for value in [*values, 2])),
        pairs(("0", '"xy"'), ("0", "21"), ("0", "{}")),
    )
    check_texts(compiler.json_schema(PAIR, rules("memberOf"), given(values)), inside, outside)
    check_texts(compiler.json_schema(PAIR, rules("notMemberOf"), given(values)), outside, inside)


@pytest.mark.parametrize("operator", ["memberOf", "notMemberOf"])
def test_a_new_list_compiles_nothing_and_is_not_shared(compiler, operator):
    one, other = (compiler.json_schema(PAIR, rules(operator), given([name])) for name in "xy")
    assert compiler.stats()["misses"] == 1
    texts = pairs(("0", '"x"'), ("0", '"y"'))[:: 1 if operator == "memberOf" else -1]
    check_texts(one, texts[:1], texts[1:])
    check_texts(other, texts[1:], texts[:1])


def test_an_empty_import(compiler):
    check_texts(
        compiler.json_schema({**PAIR, "required": [], "additionalProperties": False}, rules("memberOf"), given([])),
        ["{}"],
        dead=['{"b'],
    )
    with pytest.raises(oc.UnsatisfiableError):
        compiler.json_schema(PAIR, rules("memberOf"), given([]))


@pytest.mark.parametrize("operator", ["equal", "notEqual", "memberOf", "notMemberOf"])
def test_masks_with_tokens_that_span_values(seeds, operator):
    values = ["ab", "", 1, 10, [1, "a"]]
    texts = [
        text.encode() for text in pairs(*((json.dumps(one), json.dumps(other)) for one in values for other in values))
    ]
    for seed in seeds(8):
        rng = random.Random(seed)
        vocabulary = vocabulary_of(slices_of(texts, rng, 400, 18))
        constraint = oc.Compiler(vocabulary).json_schema(PAIR, rules(operator), given(values))
        compare([constraint], ByBytes(constraint), vocabulary, rng, steps=20)


def test_paths_go_through_references_and_orders_are_kept(compiler):
    schema = {
        "$defs": {"p": PAIR},
        "properties": {"rows": {"items": {"$ref": "#/$defs/p"}}, "free": {"$ref": "#/$defs/p"}},
    }
    document = {**schema, "x-oc": {"extensions": rules("equal", "$.rows[*]"), "property_order": "any"}}
    check_texts(
        compiler.json_schema(document),
        ['{"free":{"b":1,"a":2},"rows":[{"a":1,"b":1}]}'],
        dead=['{"rows":[{"a":1,"b":2'],
    )
    backwards = {**PAIR, "properties": {"b": {}, "a": {}}}
    check_texts(compiler.json_schema(backwards, rules("equal", propertyOrder=["a", "b"])), pairs(("1", "1")))


@pytest.mark.parametrize(
    ("extensions", "imports", "message"),
    [
        ({**rules("equal"), "version": 2}, None, "#/version"),
        (rules("equal", extra=1), None, "objects/0: unknown field 'extra'"),
        (rules("equal", "$.c"), None, "schemaPath: the schema has no property 'c'"),
        (rules("equal", "a"), None, "schemaPath: expected"),
        (rules("equal", captures=[]), None, "relations/0/capture: unknown capture"),
        (rules("equal", propertyOrder=["b", "a"]), None, "does not come before"),
        (rules("equal", propertyOrder=["a"]), None, "each declared property once"),
        (rules("similar"), None, "unknown operator"),
        (rules("memberOf"), None, "relations/0/import: unknown import"),
        (rules("memberOf"), given("x"), "data/list: expected a list"),
        (rules("memberOf"), given([float("nan")]), "data/list: not JSON"),
        (rules("memberOf"), {**given([]), "extra": 1}, "unknown field"),
    ],
)
def test_bad_documents(compiler, extensions, imports, message):
    with pytest.raises(oc.MalformedError, match=message):
        compiler.json_schema(PAIR, extensions, imports)


def test_too_many_imported_values():
    with pytest.raises(oc.LimitError, match="import_values"):
        oc.Compiler(limits=oc.Limits(import_values=1)).json_schema(PAIR, rules("memberOf"), given([1, 2]))
