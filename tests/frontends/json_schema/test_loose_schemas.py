"""Schemas as people write them: lenient readings, their evident meaning, and the notes on both."""

import json
import math

import pytest
from reference import check_texts

import oc_backend as oc

DRAFT_7, LATEST = "http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"
NULL, TEXT = {"type": "null"}, {"type": "string"}


@pytest.mark.parametrize(
    ("schema", "accept", "reject", "place"),
    [
        ({"type": "string", "enum": None, "$ref": None}, ['"a"'], ["1"], "#/enum"),
        ({"type": "integer", "maximum": " 9", "exclusiveMaximum": "true"}, ["8"], ["9"], "#/maximum"),
        ({"maxLength": "1e0", "minimum": "-0.5"}, ['"a"', "-0.5"], ['"ab"', "-1"], "#/maxLength"),
        ({"minimum": -math.inf, "maximum": "Infinity", "maxItems": math.inf}, ["1e300"], [], "#/minimum"),
        ({"type": "STRING"}, ['"a"'], ["1"], "#/type"),
        ({"type": ["int", None]}, ["1", "null"], ["1.5"], "#/type"),
        ({"type": "Optional[List[str]]"}, ['["a"]', "null"], ["[1]"], "#/type"),
        ({"type": "float | bool[]"}, ["1.5", "[true]"], ["[1.5]"], "#/type"),
        ({"type": "dict[str, int]"}, ['{"a":1}'], ['{"a":"b"}'], "#/type"),
        ({"properties": [], "additionalProperties": "false"}, ["{}"], ['{"a":1}'], "#/properties"),
        ({"properties": {"a": "int", "b": [], "c": None}}, ['{"a":1,"b":1,"c":1}'], ['{"a":""}'], "#/properties/a"),
        ({"required": {"0": "a", "2": "c"}}, ['{"a":1,"c":1}'], ['{"a":1}'], "#/required"),
        ({"required": "a"}, ['{"a":1}'], ["{}"], "#/required"),
        ({"properties": {"a": {**NULL, "required": True}}}, ['{"a":null}'], ["{}"], "#/properties/a/required"),
        ({"dependencies": {"a": "b"}}, ['{"a":1,"b":1}'], ['{"a":1}'], "#/dependencies/a"),
        ({"allOf": NULL, "uniqueItems": "True"}, ["null"], ["1"], "#/allOf"),
        ({"$schema": LATEST, "items": [NULL], "additionalItems": False}, ["[null]"], ["[null,1]"], "#/items"),
        ({"$schema": LATEST, "minimum": 1, "exclusiveMinimum": True}, ["2"], ["1"], "#/exclusiveMinimum"),
        ({"items": {"$ref": "#/$defs/P", "$defs": {"P": NULL}}}, ["[null]"], ["[1]"], "#/items/$ref"),
        ({"$ref": "#/components/schemas/P/items", "definitions": {"P": {"items": NULL}}}, ["null"], ["1"], "#/$ref"),
        ({"$ref": "P", "$defs": {"P": NULL}}, ["null"], ["1"], "#/$ref"),
        ({"$schema": DRAFT_7, "prefixItems": [NULL]}, ["[1]"], [], "#/prefixItems"),
        ({"items": {"x-guidance": {"whitespace_flexible": False}}}, ["[[ 1]]"], [], "#/items/x-guidance"),
    ],
)
def test_lenient_readings(compiler, schema, accept, reject, place):
    constraint = compiler.json_schema(schema)
    check_texts(constraint, accept, reject)
    assert any(note.startswith(f"{place}: ") for note in constraint.report().notes), constraint.notes


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"minimum": math.inf}, "finite number"),
        ({"maximum": math.nan}, "finite number"),
        ({"maxLength": math.nan}, "whole number"),
        ({"enum": [[math.inf]]}, "finite"),
        ({"type": "datetime"}, "type at #/type"),
        ({"items": [NULL], "prefixItems": [NULL]}, "items at #/items"),
        ({"$ref": "#/$defs/P", "items": {"$defs": {"P": NULL}}, "not": {"$defs": {"P": TEXT}}}, "could mean"),
        ({"properties": {"a": {**TEXT, "x-oc": {"narrow": True}}}}, "x-oc at #/properties/a/x-oc"),
        ({"x-oc": {1: 2}}, "unknown field '1'"),
        ({"x-guidance": {"whitespace": "none"}}, "unknown field 'whitespace'"),
        ({"x-guidance": {"item_separator": ";"}}, "item_separator"),
        ({"pattern": "^[[:alpha:]]$"}, "pattern at #/pattern"),
        ('{"properties": {"title": {"type": "null"}, "title": {}}}', "#/properties: the key 'title' comes twice"),
        ('{"const": {"title": 1, "title": true}}', "comes twice"),
        ('{"const": 1e-999999}', "#/const: '1e-999999' is too small"),
    ],
)
def test_what_has_no_single_meaning_is_refused(compiler, schema, message):
    with pytest.raises(oc.ConstraintError, match=message):
        compiler.json_schema(schema)


def test_what_cannot_change_the_meaning_is_let_be(compiler):
    text = '{"type": "null", "title": "a", "title": "b", "type": "null", "default": [1e-999, NaN], "maximum": 0e-999}'
    check_texts(compiler.json_schema(text), ["null"], ["1"])


@pytest.mark.parametrize("draft", ["draft-04", "draft-06", "draft-07", "draft/2019-09", "draft/2020-12"])
def test_a_drafts_meta_schema(compiler, draft):
    uri = f"http{'s' * ('/' in draft)}://json-schema.org/{draft}/schema#"
    accept, reject = ['[{"items":{"type":"null"}}]'], ["[5]", '[{"items":{"type":"nil"}}]']
    check_texts(compiler.json_schema({"items": {"$ref": uri}}), accept, reject)


def test_an_id_in_an_unknown_keyword_yields_to_a_schemas(compiler):
    decoy, real = {"$id": "urn:a", "$anchor": "n", **TEXT}, {"$id": "urn:a", "$anchor": "n", **NULL}
    for reference in ("urn:a", "urn:a#n"):
        check_texts(compiler.json_schema({"x": [decoy], "$defs": {"a": real}, "$ref": reference}), ["null"], ['"a"'])


@pytest.mark.parametrize(
    ("guidance", "accept", "reject"),
    [
        ({"whitespace_flexible": False}, ['{"a":[1,2]}'], ['{"a": 1}']),
        ({"whitespace_flexible": True}, ['{"a":  \r\n\n1}'], []),
        ({"whitespace_pattern": " {2}"}, ['{"a":  1}', '{"a":1}'], ['{"a": 1}']),
        (
            {"whitespace_flexible": False, "item_separator": r",\s?", "key_separator": ": "},
            ['{"a": [1, 2]}'],
            ['{"a":1}'],
        ),
        ({"json_allowed_escapes": "n"}, [r'{"\n":"\n"}'], [r'"\t"', r'{"\"":1}', r'"\u0001"', r'"\u0041"']),
        ({"json_allow_general_unicode_escapes": False}, [r'"\u0001"'], [r'"\u0041"']),
    ],
)
def test_llguidances_options(compiler, guidance, accept, reject):
    check_texts(compiler.json_schema(json.dumps({"x-guidance": guidance})), accept, reject)


@pytest.mark.parametrize("option", ["coerce_one_of", "lenient"])
def test_one_of_as_any_of(compiler, option):
    schema = {"oneOf": [{"type": "integer"}, {"type": "number"}], "x-guidance": {option: True}}
    check_texts(compiler.json_schema(schema), ["3"], ["null"])


def contact(key, **more):
    return {"type": "object", "properties": {key: TEXT}, **more}


@pytest.mark.parametrize(
    ("schema", "accept", "junk"),
    [
        ({"properties": {"a": {"items": {"minimum": 1}}}}, ['{"a":[1]}'], ['"a"', '{"a":1}', '{"a":[null]}']),
        ({"anyOf": [{"required": ["a"]}, {"type": "string", "maxLength": 1}]}, ['{"a":1}', '"a"'], ['"ab"', "1"]),
        ({"type": ["string", "null"], "allOf": [{"minLength": 1}]}, ["null", '"a"'], []),
        ({"format": "date", "nullable": True}, ["null", '"2027-01-01"'], ["1"]),
        ({"format": "colour", "not": {"required": ["a"]}}, ["{}"], []),
        ({"enum": ["ab1", 1], "pattern": "[a-z]+"}, ['"ab1"', "1"], []),
        ({"pattern": "POS|NEG"}, ['"POS"'], ['"so POS"']),
        ({"pattern": r"[$^]\$+"}, ['"^$$"'], ['"a^$"']),
        ({"propertyNames": {"pattern": "[a-z]+"}}, ['{"ab":1}'], ['{"a b":1}']),
        ({"pattern": "^ab"}, ['"abc"'], []),
        ({"pattern": "[ab]|c"}, ['"xax"'], []),
        ({"pattern": "ab"}, ['"cabc"'], []),
        ({"pattern": "a{2,3}", "minLength": 4}, ['"baab"'], []),
        ({"type": "string", "if": {"pattern": "a+b"}, "then": {"maxLength": 3}}, ['"cab"'], []),
        (
            {"oneOf": [contact("a"), contact("b", required=["b"])]},
            ['{"a":""}'],
            ['{"a":"","b":911}', '{"b":"","a":911}'],
        ),
        (
            {"oneOf": [{"items": contact("a"), "minItems": 1}, {"items": contact("b", required=["b"])}]},
            ['[{"a":""}]'],
            ['[{"a":"","b":911}]'],
        ),
    ],
)
def test_the_evident_meaning(compiler, schema, accept, junk):
    check_texts(compiler.json_schema(schema), accept + junk)
    check_texts(compiler.json_schema(schema, narrow=True), accept, junk)


def test_narrowing_never_widens_a_negation(compiler):
    schema = {"type": "string", "oneOf": [{"pattern": "a+b"}, {"minLength": 3}]}
    check_texts(compiler.json_schema(schema, narrow=True), ['"ab"', '"ccc"'], ['"cab"'])


def test_branches_that_only_junk_tells_apart_are_refused(compiler):
    with pytest.raises(oc.UnsatisfiableError, match="Use anyOf"):
        compiler.json_schema({"oneOf": [contact("email"), contact("phone")]}, narrow=True)


def test_empty_properties_close_only_the_root(compiler):
    free = {"type": "object", "properties": {}}
    check_texts(compiler.json_schema(free, additional_properties=False), ["{}"], ['{"a":1}'])
    check_texts(compiler.json_schema({"items": free}, additional_properties=False), ['[{"a":1}]'])


@pytest.mark.parametrize("schema", [{}, {"type": "integer"}, {"minimum": 1}, {"type": "integer", "minimum": 0}])
def test_long_integers(compiler, schema):
    check_texts(compiler.json_schema(schema), [str(2**64), str(2**256 - 1)], ["9" * 79])
    unique = compiler.json_schema({"items": schema, "uniqueItems": True})
    check_texts(unique, [f"[{2**255},{2**255 + 1}]"], [f"[{2**255 + 1},{2**255 + 1}]"])


@pytest.mark.parametrize(
    ("schema", "notes"),
    [
        ({"properties": {"a": TEXT, "b": {"anyOf": [NULL, {"enum": [1]}]}}, "required": ["a"]}, []),
        (
            {"properties": {"tags": {"type": "array", "enum": ["a"]}}},
            ['#: the property "tags"', '#/properties/tags/enum: the value "a"'],
        ),
        ({"allOf": [contact("a", additionalProperties=False), contact("b")]}, ['#: the property "b"']),
        ({"type": "string", "enum": ["a", None]}, ["#/enum: the value null"]),
        (
            {"allOf": [{"enum": [1, 2.5, [1]]}, {"type": "integer"}]},
            ["#/allOf/0/enum: the value 2.5", "#/allOf/0/enum: the value [1]"],
        ),
        ({"type": "string", "anyOf": [NULL, {"minLength": 1}]}, ["#/anyOf/0: this branch"]),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, ["#/oneOf/0: this branch"]),
        ({"anyOf": [NULL, {"type": "string", "pattern": "^a$", "minLength": 2}]}, ["#/anyOf/1: this branch"]),
        ({"not": {"type": "string", "enum": ["a", 1]}}, []),
    ],
)
def test_what_can_never_be_written_is_noted(compiler, schema, notes):
    assert compiler.json_schema(schema).report().notes == [f"{note} can never be written" for note in notes]


def test_notes_on_an_embedded_schema_say_where_it_is(compiler):
    tag = {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": {"type": "int"}}}
    assert compiler.structural_tag(tag).notes == ('#/format/json_schema: #/type: "int" was read as "integer"',)


SLOTTED = {"type": "object", "properties": {"a": {}}, "required": ["a"]}
MEMBER = {"targetProperty": "a", "operator": "memberOf", "import": "x"}
RELATED = {"version": 1, "objects": [{"schemaPath": "$", "relations": [MEMBER]}]}


def test_an_import_is_copied(compiler):
    values = ["a"]
    constraint = compiler.json_schema(SLOTTED, RELATED, {"data": {"x": values}})
    values[0] = "b"
    check_texts(constraint._on("earley"), ['{"a":"a"}'], ['{"a":"b"}'])  # It loads the values again.


def test_an_import_that_is_not_json(compiler):
    cyclic = []
    cyclic.append(cyclic)
    for values in ([math.nan], cyclic, [{1}], [[math.inf]]):
        with pytest.raises(oc.MalformedError, match="imports#/data/x"):
            compiler.json_schema(SLOTTED, RELATED, {"data": {"x": values}})
