"""Every keyword that asserts something: what it limits, the drafts that have it, and what is refused."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from oc_backend.frontends.json_schema.read.references import LATEST

# The bits of `Keyword.groups`: the types that a keyword limits, or that it holds schemas for the value itself.
STRING, NUMBER, ARRAY, OBJECT, COMBINES = 1, 2, 4, 8, 16


class Keyword(NamedTuple):
    groups: int  # 0 for one that is read on its own, or with another keyword
    first_draft: int = 4
    refused: str = ""  # for the manual: when it cannot be enforced


_UNIQUE = "under `not` or in overlapping `oneOf` branches; beside `contains` and `prefixItems` with very few values"
_DYNAMIC = "when its target depends on the way to it"
ASSERTIONS = {
    "type": Keyword(0),
    "nullable": Keyword(0),
    "enum": Keyword(0),
    "const": Keyword(0, 6),
    "minLength": Keyword(STRING),
    "maxLength": Keyword(STRING),
    "pattern": Keyword(STRING, 4, "backreferences, and lookbehind of more than one character"),
    "format": Keyword(STRING | NUMBER),
    "minimum": Keyword(NUMBER),
    "maximum": Keyword(NUMBER),
    "exclusiveMinimum": Keyword(NUMBER),
    "exclusiveMaximum": Keyword(NUMBER),
    "multipleOf": Keyword(NUMBER, 4, "when no multiple in range can be written in 15 digits"),
    "items": Keyword(ARRAY),
    "prefixItems": Keyword(ARRAY, 2020),
    "additionalItems": Keyword(ARRAY),
    "minItems": Keyword(ARRAY),
    "maxItems": Keyword(ARRAY),
    "uniqueItems": Keyword(ARRAY, 4, _UNIQUE),
    "contains": Keyword(ARRAY, 6),
    "minContains": Keyword(ARRAY, 2019),
    "maxContains": Keyword(ARRAY, 2019),
    "unevaluatedItems": Keyword(0, 2019),
    "properties": Keyword(OBJECT),
    "required": Keyword(OBJECT),
    "additionalProperties": Keyword(OBJECT),
    "patternProperties": Keyword(OBJECT),
    "propertyNames": Keyword(OBJECT, 6),
    "minProperties": Keyword(OBJECT),
    "maxProperties": Keyword(OBJECT, 4, "beside two or more negated rules on undeclared keys"),
    "unevaluatedProperties": Keyword(0, 2019),
    "dependencies": Keyword(COMBINES),
    "dependentRequired": Keyword(COMBINES, 2019),
    "dependentSchemas": Keyword(COMBINES, 2019),
    "allOf": Keyword(COMBINES),
    "anyOf": Keyword(COMBINES),
    "oneOf": Keyword(COMBINES),
    "not": Keyword(COMBINES),
    "if": Keyword(COMBINES, 7),
    "then": Keyword(0, 7),
    "else": Keyword(0, 7),
    "$ref": Keyword(COMBINES, 4, "a target outside the document; a cycle that reads no value"),
    "$dynamicRef": Keyword(COMBINES, 2020, _DYNAMIC),
    "$recursiveRef": Keyword(COMBINES, 2019, _DYNAMIC),
}


@cache
def known_in(draft: int) -> dict[str, int]:
    """The groups of each keyword that the draft has."""
    return {name: keyword.groups for name, keyword in ASSERTIONS.items() if keyword.first_draft <= (draft or LATEST)}
