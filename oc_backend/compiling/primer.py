"""Builds the tables that most schemas need when a compiler is made, so that its first requests need not.

It writes a sample of each common kind of value, a character at a time, and asks for the mask before each.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from oc_backend.core.api import guide
from oc_backend.core.lexer.tables import Tables
from oc_backend.core.masking.program import Program
from oc_backend.errors import LimitError
from oc_backend.frontends import json_schema
from oc_backend.frontends.json_schema.options import Options
from oc_backend.limits import Limits
from oc_backend.vocabulary import Vocabulary

_LEAST_VOCABULARY = 10_000  # With fewer tokens, a table is cheap enough to build on first use.
_LONG = 140  # Few vocabularies have a longer token, so a bound past this makes no new tables.
_ANY = {"a": [12, -1.25e-07, 0.5, True, None, "", 'é\n"\x01'], "b": {"c": {}, "d": [[], [{}]]}}
_SCALARS: list[tuple[dict[str, Any], list[Any]]] = [
    ({"type": "integer"}, [0, -1234567890123]),
    ({"type": "integer", "minimum": 0}, [0, 1234567890123]),
    ({"type": "integer", "minimum": 1}, [1234567890123]),
    ({"type": "number"}, [0, 1234567890123, -0.1234567, 1234.56789, 1.5e-07]),
    ({"type": "number", "minimum": 0}, [0, 0.1234, 1234567.891]),
    ({"type": "string", "maxLength": _LONG}, ["a" * _LONG]),
    *(({"type": "string", "minLength": 16, "maxLength": most}, ["a" * 17]) for most in (31, 64, 255)),
    ({"type": "string", "minLength": 16}, ["a" * 17]),
]
_FORMATS = {
    "date-time": ["2027-01-15T09:30:00Z", "2024-12-31T23:59:59.123456+02:00", "1999-02-20T14:00:00-05:00"],
    "date": ["2027-01-15", "2024-12-31", "1999-02-20"],
    "time": ["09:30:00Z", "23:59:59+02:00"],
    "email": ["firstname.lastname@mail.example.com", "username@example.org"],
    "uri": ["https://www.example.com:8080/some/path.html?key=value#part", "http://example.org/a%20b"],
    "uuid": ["123e4567-e89b-12d3-a456-426614174000"],
    "ipv4": ["192.168.10.1"],
}


def _samples(vocabulary: Vocabulary) -> Iterator[tuple[Any, str]]:
    yield {"properties": {"a": {"type": "integer"}}}, '{"a": 12, "b": ["c", 1.5], "d": {}}'
    if vocabulary.size < _LEAST_VOCABULARY:
        return
    for indent in (None, 2, 4):
        yield {"type": "object"}, json.dumps(_ANY, indent=indent, ensure_ascii=False)
    formats = [({"type": "string", "format": name}, values) for name, values in _FORMATS.items()]
    for schema, values in (*_SCALARS, *formats):
        yield {"type": "array", "items": schema}, json.dumps(values)


def prime(tables: Tables, limits: Limits, options: Options) -> None:
    if tables.tokens is None:
        return
    vocabulary = tables.tokens.vocabulary
    words = (vocabulary.size + 31) // 32
    row = memoryview(bytearray(4 * words)).cast("i", (1, words))
    ids = {token[0]: number for number, token in enumerate(vocabulary.tokens) if len(token) == 1}
    for schema, text in _samples(vocabulary):
        if tables.nbytes > limits.table_bytes // 4:
            break
        with suppress(LimitError, KeyError):  # A vocabulary that lacks a byte gets fewer.
            primer = guide.start(partial(Program, json_schema.lower(schema, limits, options), (), tables), None)
            for byte in text.encode():
                primer.fill_bitmask(row, 0)
                if not primer.advance(ids[byte]) and byte not in b" \n":  # The options may allow no such space.
                    break
