"""What is supported, as tables drawn from the code that does it. The command and the docs both print these."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from oc_backend.frontends.json_schema.read.formats import FORMAT_NOTES, INTEGER_FORMATS
from oc_backend.frontends.json_schema.read.keywords import ASSERTIONS
from oc_backend.limits import Limits

_RULES = {
    "uniqueItems": ("the schema", "no two items of an array are equal"),
    "contains": ("the schema", "with `minContains` and `maxContains`, so many items match"),
    "no key twice": ("always", "an object's keys are distinct"),
    "memberOf": ("a field, or extensions", "the value is in an import"),
    "notMemberOf": ("a field, or extensions", "the value is not in an import"),
    "quoteOf": ("a field", "the value is a substring of one of an import's strings"),
    "equal": ("a field, or extensions", "the value equals an earlier property of the same object"),
    "notEqual": ("a field, or extensions", "the value differs from an earlier property of the same object"),
    "greaterThan": ("a field", "the number, date or time is above an earlier property of the same object"),
    "atLeast": ("a field", "it is not below that property"),
    "lessThan": ("a field", "it is below that property"),
    "atMost": ("a field", "it is not above that property"),
    "defines": ("a field", "the value joins the named set"),
    "refersTo": ("a field", "the value is one that has joined the named set"),
    "uniqueBy": ("a field", "no two items of the array are equal in the named property"),
}


def tables() -> dict[str, list[dict[str, Any]]]:
    formats = FORMAT_NOTES | dict.fromkeys(INTEGER_FORMATS, "bounds a value whose `type` is `integer`")
    return {
        "keywords": [
            {"keyword": name, "from draft": keyword.first_draft, "refused": keyword.refused}
            for name, keyword in ASSERTIONS.items()
        ],
        "formats": [{"format": name, "note": note} for name, note in formats.items()],
        "rules": [{"rule": name, "from": source, "meaning": meaning} for name, (source, meaning) in _RULES.items()],
        "limits": [
            {"limit": limit.name, "default": limit.default, "meaning": limit.metadata["meaning"]}
            for limit in fields(Limits)
        ],
    }
