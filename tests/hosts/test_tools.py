"""Which tools are enforced, and which are left free. The engines' own formats are in tests/servers."""

import json

import pytest

import oc_backend as oc
from oc_backend.hosts.tools import Level, Tool, as_json, judge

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
