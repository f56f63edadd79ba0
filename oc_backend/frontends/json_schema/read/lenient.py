"""Reads what the standard calls malformed, where it has one possible meaning.

`USUAL` has the Python types that each keyword's value should have. A schema with any other goes through `repair`, which
tries the readings in `_READINGS` for that kind of value. What none of them takes is left as it is, to be refused.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from oc_backend.frontends.json_schema.algebra.shapes import TYPES
from oc_backend.frontends.json_schema.read.keywords import ASSERTIONS, Takes

_UNSET = object()  # a reading that drops the keyword
_NO_READING = object()

_TYPE_NAMES = {
    "string": "str text char varchar unicode",
    "integer": "int long short bigint int8 int16 int32 int64 uint uint8 uint16 uint32 uint64 i32 i64 u32 u64 usize",
    "number": "float double decimal real numeric num float32 float64 f32 f64",
    "boolean": "bool",
    "null": "none nonetype nil",
    "array": "list arr tuple set vec sequence arraylist",
    "object": "dict dictionary map hashmap mapping record struct",
}
_TYPE_OF = {alias: name for name, aliases in _TYPE_NAMES.items() for alias in (name, *aliases.split())}
_GENERIC = re.compile(r"(\w+)[\[<](.+)[\]>]|(.+)\[\]")
_LONGEST_NAME = 100
_NUMBER = re.compile(r"[+-]?(?:\d{1,400}\.?\d{0,400}|\.\d{1,400})(?:e[+-]?\d{1,2})?|[+-]?\.?inf(?:inity)?", re.ASCII)
_UPPER_BOUNDS = frozenset(name for name in ASSERTIONS if name.startswith("max")) | {"exclusiveMaximum"}
_LOWER_BOUNDS = frozenset({"minimum", "exclusiveMinimum"})


def typed(name: Any) -> dict[str, Any] | None:
    """The schema that a type's name stands for, as a programming language may spell it."""
    if name is None:
        return {"type": "null"}
    if not isinstance(name, str) or len(name) > _LONGEST_NAME:
        return None
    name = name.strip().lower()
    if name in _TYPE_OF or name == "any":
        return {"type": _TYPE_OF[name]} if name in _TYPE_OF else {}
    generic = _GENERIC.fullmatch(name)
    if generic and (generic[3] is None or "|" not in generic[3]):
        outer, inner = generic[1] or "list", str(generic[2] or generic[3])
        if outer == "optional":
            return _either([inner, None])
        if _TYPE_OF.get(outer) == "object":
            value = typed(inner.partition(",")[2])
            return None if value is None else {"type": "object", "additionalProperties": value}
        item = typed(inner) if _TYPE_OF.get(outer) == "array" and outer != "tuple" else None
        return None if item is None else {"type": "array", "items": item}
    return _either(name.split("|")) if "|" in name else None


def _either(names: list[Any]) -> dict[str, Any] | None:
    schemas = [schema for name in names if (schema := typed(name)) is not None]
    kinds = [schema["type"] for schema in schemas if "type" in schema]
    if len(schemas) < len(names):
        return None
    if len(kinds) < len(schemas):
        return {}
    if all(len(schema) == 1 and isinstance(schema["type"], str) for schema in schemas):
        return {"type": kinds}
    return {"anyOf": schemas}


def as_schema(value: Any) -> Any:
    """The schema that stands where one should be, or None."""
    if value is None or value == []:
        return {}
    flag = _flag("", value) if isinstance(value, str) else _NO_READING
    return typed(value) if flag is _NO_READING else flag


def _flag(_: str, value: Any) -> Any:
    return {"true": True, "false": False}.get(value.strip().lower(), _NO_READING) if type(value) is str else _NO_READING


def _zero_or_one(_: str, value: Any) -> Any:
    return bool(value) if type(value) is int and value in (0, 1) else _NO_READING


def _number(keyword: str, value: Any) -> Any:
    number = value
    if type(value) is str and _NUMBER.fullmatch(text := value.strip().lower()):
        number = int(text) if text.lstrip("+-").isdigit() else float(text.replace(".inf", "inf"))
    if (number == math.inf and keyword in _UPPER_BOUNDS) or (number == -math.inf and keyword in _LOWER_BOUNDS):
        return _UNSET
    return _NO_READING if number is value else number


def _empty_map(_: str, value: Any) -> Any:
    return {} if value == [] else _NO_READING


def _numbered(_: str, value: Any) -> Any:
    """PHP writes a list with gaps as a map from its indices."""
    return list(value.values()) if type(value) is dict and all(map(str.isdecimal, value)) else _NO_READING


def _only_schema(_: str, value: Any) -> Any:
    return [value] if type(value) is dict else _NO_READING


def _required_flag(_: str, value: Any) -> Any:
    """Draft 3 put it on the property. The object's own keywords pick it up from there."""
    return _UNSET if type(value) is bool or _flag("", value) is not _NO_READING else _NO_READING


def _only_name(_: str, value: Any) -> Any:
    return [value] if type(value) is str else _NO_READING


class _Kind(NamedTuple):
    usual: frozenset[type]
    readings: tuple[Callable[[str, Any], Any], ...] = ()


# A float may be infinite, and a list in `items` or a flag in `exclusiveMinimum` may be another draft's: not usual.
_READINGS = {
    Takes.ANYTHING: _Kind(frozenset({dict, list, str, int, float, bool, type(None)})),
    Takes.TYPES: _Kind(frozenset({str})),
    Takes.TEXT: _Kind(frozenset({str})),
    Takes.FLAG: _Kind(frozenset({bool}), (_flag, _zero_or_one)),
    Takes.NUMBER: _Kind(frozenset({int}), (_number,)),
    Takes.NUMBER_OR_FLAG: _Kind(frozenset({int}), (_number, _flag)),
    Takes.VALUES: _Kind(frozenset({list}), (_numbered,)),
    Takes.NAMES: _Kind(frozenset({list}), (_numbered, _required_flag, _only_name)),
    Takes.MAP: _Kind(frozenset({dict}), (_empty_map,)),
    Takes.SCHEMA: _Kind(frozenset({dict, bool})),  # `as_schema` reads the others when they are needed.
    Takes.SCHEMAS: _Kind(frozenset({list}), (_numbered, _only_schema)),
}
USUAL = {name: _READINGS[keyword.takes].usual for name, keyword in ASSERTIONS.items()}


def repair(given: dict[str, Any], draft: int, note: Callable[[str, str], None]) -> dict[str, Any]:
    """The keywords as they were meant. `note` is told each keyword that was read leniently, and how."""
    repaired = {}
    for keyword, value in given.items():
        meant = value
        if type(value) not in USUAL[keyword]:
            found = (reading(keyword, value) for reading in _READINGS[ASSERTIONS[keyword].takes].readings)
            meant = _UNSET if value is None else next((each for each in found if each is not _NO_READING), value)
        if keyword == "required" and meant is _UNSET and value is not None:
            note(keyword, f"{shown(value)} was read as in draft 3, as a flag on this property")
        elif meant is not value:
            note(keyword, f"{shown(value)} was read as {'no keyword' if meant is _UNSET else shown(meant)}")
        if meant is not _UNSET:
            repaired[keyword] = meant
    if draft == 2020 and type(repaired.get("items")) is list and "prefixItems" not in repaired:
        note("items", "a list was read as prefixItems")
    for keyword in ("exclusiveMinimum", "exclusiveMaximum"):
        if draft and keyword in repaired and (type(repaired[keyword]) is bool) != (draft == 4):
            note(keyword, "it was read as another draft has it")
    if "type" in repaired:
        _repair_type(repaired, note)
    return repaired


def are_type_names(value: Any) -> bool:
    return type(value) is list and all([type(name) is str and name in TYPES for name in value])


def _repair_type(given: dict[str, Any], note: Callable[[str, str], None]) -> None:
    value = given["type"]
    if are_type_names(value if type(value) is list else [value]):
        return
    schema = _either(value) if type(value) is list else typed(value)
    if schema is None or type(given.get("allOf", [])) is not list:
        return
    note("type", f"{shown(value)} was read as {shown(schema['type'] if schema.keys() == {'type'} else schema)}")
    if "type" in schema:
        given["type"] = schema["type"]
    else:
        del given["type"]
    if schema.keys() - {"type"}:
        given["allOf"] = [*given.get("allOf", ()), schema]


def is_true(text: str) -> bool:
    return _flag("", text) is True


def shown(value: Any) -> str:
    """A value as JSON, short enough for a message."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else text[:57] + "..."
