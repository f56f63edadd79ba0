"""Which tools are enforced, and which are left free. The engines' own formats are in tests/servers."""

import json

import pytest

import oc_backend as oc
from oc_backend.hosts.tools import Level, Tool, as_json, judge, lift_settings

GOOD = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "string"}, "never": False}}
REFUSED = {"type": "object", "properties": {"a": {"type": "string", "pattern": r"(x)\1"}}}
EMPTY = {"type": "string", "minLength": 3, "maxLength": 2}
UNWRITABLE = {"type": "object", "properties": {"a": {"type": "integer"}, "b": EMPTY}}
FREE = {"type": "object"}


def listed(*schemas, strict=None):
    return [Tool(f"tool{index}", schema, strict) for index, schema in enumerate(schemas)]


@pytest.mark.parametrize(
    ("level", "expected"),
    [(Level.UNLESS_DECLINED, [True, True, False]), (Level.ON_REQUEST, [None, True, False])],
)
def test_a_tool_is_enforced_unless_it_or_the_operator_says_otherwise(compiler, level, expected):
    tools = [Tool("a", GOOD, strict) for strict in (None, True, False)]
    assert judge(compiler, tools, level).apply(tools) == [Tool("a", GOOD, strict) for strict in expected]


def test_only_the_tools_that_we_cannot_enforce_are_left_free(compiler):
    tools = listed(GOOD, REFUSED, GOOD, None, UNWRITABLE, {"type": "object", "required": 1}, GOOD)
    verdict = judge(compiler, tools)
    assert verdict.freed == {1: "unsupported", 4: "unwritable", 5: "malformed"} and verdict.lasting
    assert [tool.parameters for tool in verdict.apply(tools)] == [GOOD, FREE, GOOD, None, FREE, FREE, GOOD]


@pytest.mark.parametrize(
    "schema",
    [
        {**GOOD, "maxProperties": 1},
        {**GOOD, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        {"type": "object", "properties": {"next": {"$ref": "#"}, "a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {}}},
    ],
)
def test_parameters_that_cannot_all_come_at_once_are_enforced(compiler, schema):
    assert not judge(compiler, listed(schema)).freed


@pytest.mark.parametrize(("strict", "level"), [(True, Level.UNLESS_DECLINED), (None, Level.ALL)])
def test_a_strict_tools_refusal_names_it(compiler, strict, level):
    def constrain(tools):
        return as_json([tool._replace(strict=True) for tool in tools])

    refusal = judge(compiler, listed(*[GOOD] * 29, REFUSED, strict=strict), level, constrain).refusal
    assert isinstance(refusal, oc.UnsupportedError)
    assert str(refusal).startswith("pattern at #/properties/a/pattern of tool 'tool29': ")
    assert judge(compiler, listed(UNWRITABLE, strict=strict), level, constrain)[1:3] == ({}, None)


def test_a_tool_is_judged_in_the_models_format(compiler):
    def in_markup(tools):
        return "structural_tag", json.dumps(as_json(tools)[1]).replace(
            '"json_schema",', '"json_schema","style":"gemma",'
        )

    unique = {"type": "object", "properties": {"a": {"type": "array", "uniqueItems": True}}}
    assert judge(compiler, listed(GOOD, unique), constrain=in_markup).freed == {1: "unsupported"}
    refusal = judge(compiler, listed(GOOD, unique, strict=True), constrain=in_markup).refusal
    assert "tool 'tool1': the style gemma cannot" in str(refusal)


@pytest.mark.parametrize("raises", [True, False])
def test_a_tool_that_the_engine_cannot_enforce_is_left_free(compiler, raises):
    def constrain(tools):
        if tools[1].strict and raises:
            raise RuntimeError("not in this format")
        return None if tools[1].strict else as_json(tools)

    assert judge(compiler, listed(GOOD, GOOD), constrain=constrain).freed == {1: "format"}


def test_tools_that_are_too_much_together_are_left_free(compiler):
    def constrain(tools):
        return as_json(tools) if sum(tool.strict for tool in tools) < 2 else ("regex", "(")

    assert judge(compiler, listed(GOOD, GOOD), constrain=constrain).freed == {0: "malformed", 1: "malformed"}


def test_a_request_that_is_bad_whatever_its_tools_is_left_as_it_is(compiler):
    tools = listed(GOOD, UNWRITABLE)
    verdict = judge(compiler, tools, constrain=lambda _: ("regex", "("))
    assert verdict.apply(tools) == tools and not verdict.lasting


def list_of_calls(*settings):
    """An engine's one schema for calls to some tools. Tool i takes a member of the import that is named i."""
    calls = []
    for index, own in enumerate(settings):
        parameters = {"type": "string", "x-oc": {"memberOf": str(index), **own}}
        properties = {"name": {"const": index}, "parameters": parameters}
        calls.append({"type": "object", "properties": properties, "required": list(properties)})
    return {"type": "array", "items": {"anyOf": calls}}


def importing(**more):
    return {"imports": {"identity": "crm", "data": {name[1:]: values for name, values in more.items()}}}


def test_lifting_merges_imports_and_leaves_rules_with_their_tools():
    schema = list_of_calls(importing(_0=["a"], _x=[1]), {"whitespace": "compact", **importing(_1=["b"], _x=[1])})
    sent = [call["properties"]["parameters"]["x-oc"] for call in schema["items"]["anyOf"]]
    before = json.dumps(sent)
    lift_settings(schema)
    constraint = oc.Compiler().json_schema(schema)

    def accepts(name, value, separators=(",", ":")):
        text = json.dumps([{"name": name, "parameters": value}], separators=separators)
        return constraint.recognizer().advance(text.encode()) == "accepting"

    assert [accepts(name, value) for name in (0, 1) for value in "ab"] == [True, False, False, True]
    assert not accepts(0, "a", None) and json.dumps(sent) == before


@pytest.mark.parametrize(
    "second",
    [
        importing(_1=["b"], _x=[True]),
        {"whitespace": "flexible", **importing(_1=["b"])},
        {"imports": {"data": {"1": ["b"]}, "dta": {}}},
        {"imports": ["b"]},
    ],
)
def test_settings_that_cannot_be_shared_are_refused(second):
    schema = list_of_calls({"whitespace": "compact", **importing(_0=["a"], _x=[1])}, second)
    lift_settings(schema)
    assert "x-oc" not in schema
    with pytest.raises(oc.MalformedError):
        oc.Compiler().json_schema(schema)
