"""Every keyword that asserts something: what it limits, the drafts that have it, and what is refused."""

from __future__ import annotations

from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from oc_backend.frontends.json_schema.read.references import LATEST

# The bits of `Keyword.groups`: the types that a keyword limits, or that it holds schemas for the value itself.
STRING, NUMBER, ARRAY, OBJECT, COMBINES = 1, 2, 4, 8, 16


class Takes(Enum):
    """The kind of a keyword's value."""

    ANYTHING = auto()
    TYPES = auto()
    TEXT = auto()
    FLAG = auto()
    NUMBER = auto()
    NUMBER_OR_FLAG = auto()
    VALUES = auto()
    NAMES = auto()
    MAP = auto()
    SCHEMA = auto()
    SCHEMAS = auto()


class Keyword(NamedTuple):
    takes: Takes
    groups: int  # 0 for one that is read on its own, or with another keyword
    first_draft: int = 4
    refused: str = ""  # for the manual: when it cannot be enforced


_UNIQUE = "under `not` or in overlapping `oneOf` branches; beside `contains` and `prefixItems` with very few values"
_DYNAMIC = "when its target depends on the way to it"
ASSERTIONS = {
    "type": Keyword(Takes.TYPES, 0),
    "nullable": Keyword(Takes.FLAG, 0),
    "enum": Keyword(Takes.VALUES, 0),
    "const": Keyword(Takes.ANYTHING, 0, 6),
    "minLength": Keyword(Takes.NUMBER, STRING),
    "maxLength": Keyword(Takes.NUMBER, STRING),
    "pattern": Keyword(Takes.TEXT, STRING, 4, "backreferences, and a long lookbehind that sees past its group"),
    "format": Keyword(Takes.TEXT, STRING | NUMBER),
    "minimum": Keyword(Takes.NUMBER, NUMBER),
    "maximum": Keyword(Takes.NUMBER, NUMBER),
    "exclusiveMinimum": Keyword(Takes.NUMBER_OR_FLAG, NUMBER),
    "exclusiveMaximum": Keyword(Takes.NUMBER_OR_FLAG, NUMBER),
    "multipleOf": Keyword(Takes.NUMBER, NUMBER, 4, "when no multiple in range can be written in 15 digits"),
    "items": Keyword(Takes.SCHEMA, ARRAY),
    "prefixItems": Keyword(Takes.SCHEMAS, ARRAY, 2020),
    "additionalItems": Keyword(Takes.SCHEMA, ARRAY),
    "minItems": Keyword(Takes.NUMBER, ARRAY),
    "maxItems": Keyword(Takes.NUMBER, ARRAY),
    "uniqueItems": Keyword(Takes.FLAG, ARRAY, 4, _UNIQUE),
    "contains": Keyword(Takes.SCHEMA, ARRAY, 6),
    "minContains": Keyword(Takes.NUMBER, ARRAY, 2019),
    "maxContains": Keyword(Takes.NUMBER, ARRAY, 2019),
    "unevaluatedItems": Keyword(Takes.SCHEMA, 0, 2019),
    "properties": Keyword(Takes.MAP, OBJECT),
    "required": Keyword(Takes.NAMES, OBJECT),
    "additionalProperties": Keyword(Takes.SCHEMA, OBJECT),
    "patternProperties": Keyword(Takes.MAP, OBJECT),
    "propertyNames": Keyword(Takes.SCHEMA, OBJECT, 6),
    "minProperties": Keyword(Takes.NUMBER, OBJECT),
    "maxProperties": Keyword(Takes.NUMBER, OBJECT, 4, "beside two or more negated rules on undeclared keys"),
    "unevaluatedProperties": Keyword(Takes.SCHEMA, 0, 2019),
    "dependencies": Keyword(Takes.MAP, COMBINES),
    "dependentRequired": Keyword(Takes.MAP, COMBINES, 2019),
    "dependentSchemas": Keyword(Takes.MAP, COMBINES, 2019),
    "allOf": Keyword(Takes.SCHEMAS, COMBINES),
    "anyOf": Keyword(Takes.SCHEMAS, COMBINES),
    "oneOf": Keyword(Takes.SCHEMAS, COMBINES),
    "not": Keyword(Takes.SCHEMA, COMBINES),
    "if": Keyword(Takes.SCHEMA, COMBINES, 7),
    "then": Keyword(Takes.SCHEMA, 0, 7),
    "else": Keyword(Takes.SCHEMA, 0, 7),
    "$ref": Keyword(
        Takes.TEXT,
        COMBINES,
        4,
        "a target outside the document and the drafts' meta-schemas; a cycle that reads no value",
    ),
    "$dynamicRef": Keyword(Takes.TEXT, COMBINES, 2020, _DYNAMIC),
    "$recursiveRef": Keyword(Takes.TEXT, COMBINES, 2019, _DYNAMIC),
}


@cache
def known_in(draft: int) -> dict[str, int]:
    """The groups of each keyword that the draft has."""
    return {name: keyword.groups for name, keyword in ASSERTIONS.items() if keyword.first_draft <= (draft or LATEST)}
