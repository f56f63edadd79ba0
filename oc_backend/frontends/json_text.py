"""Parses the JSON text of a constraint, and refuses what parsing would change in silence.

A repeated key would lose its first value, and a number such as `1e-999` would become zero. Neither matters inside an
annotation. `Infinity` and `NaN` are parsed, and left to whatever reads them.
"""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from oc_backend.errors import MalformedError
from oc_backend.frontends import json_members
from oc_backend.frontends.wiring import brief
from oc_backend.limits import Limits

_BLANKS = " \t\n\r"
_ANNOTATIONS = frozenset(
    {"title", "description", "$comment", "default", "example", "examples", "deprecated", "readOnly", "writeOnly"}
)
_MAPS_OF_NAMES = frozenset({"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"})
_DATA = frozenset({"const", "enum", "data", "x-oc", "dependencies", "dependentRequired"})


class _Pairs(NamedTuple):
    """An object with all of its members."""

    pairs: list[tuple[str, Any]]


class _Underflow(dict[str, str]):
    """Stands for a number that would become zero. Its one member upsets the count, which calls for a closer look."""


def _float(text: str) -> float | _Underflow:
    number = float(text)
    underflows = not number and text.lower().partition("e")[0].strip("-0.")
    return _Underflow(text=text) if underflows else number


_DECODER = json.JSONDecoder(parse_float=_float)
_LOSSLESS = json.JSONDecoder(object_pairs_hook=_Pairs, parse_float=_float)


def parse(text: str, limits: Limits) -> Any:
    text = text.removeprefix("\ufeff")
    try:
        value, end = _DECODER.raw_decode(text, len(text) - len(text.lstrip(_BLANKS)))
        if end == len(text.rstrip(_BLANKS)) and json_members.in_value(value) == json_members.in_text(text):
            return value
        _check(_LOSSLESS.decode(text), "#", has_keywords=True, is_data=False)
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise MalformedError(f"invalid JSON: {error.msg}", f"line {error.lineno}, column {error.colno}") from None
    except MalformedError:
        raise
    except ValueError as error:
        raise MalformedError(f"invalid JSON: {error}") from None
    except RecursionError:
        raise limits.exceeded("nesting") from None


def _check(value: Any, where: str, has_keywords: bool, is_data: bool) -> None:
    """`has_keywords` says that an object's keys here are keywords, and `is_data` that none below are."""
    if isinstance(value, _Underflow):
        raise MalformedError(f"{brief(value['text'])} is too small for a double, and would be read as 0", where[:200])
    if isinstance(value, list):
        for index, item in enumerate(value):
            _check(item, f"{where}/{index}", not is_data, is_data)
    elif isinstance(value, _Pairs):
        seen: dict[str, Any] = {}
        for key, inner in value.pairs:
            is_extension = key.startswith("x-") and key not in ("x-oc", "x-guidance")
            if has_keywords and (key in _ANNOTATIONS or is_extension):
                continue
            if key in seen and repr(seen[key]) != repr(inner):  # To `==`, 1 is True.
                raise MalformedError(
                    f"the key {brief(key)} comes twice, with different values", where[:200], "Keep one"
                )
            seen[key] = inner
            holds_data = is_data or (has_keywords and key in _DATA)
            holds_names = has_keywords and key in _MAPS_OF_NAMES
            step = key.replace("~", "~0").replace("/", "~1")
            _check(inner, f"{where}/{step}", not holds_data and not holds_names, holds_data)
