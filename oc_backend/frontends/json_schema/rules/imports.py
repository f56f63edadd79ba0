"""Binds one request's imported values to the slots of a compiled grammar."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from oc_backend.errors import MalformedError
from oc_backend.frontends.fields import Fields
from oc_backend.frontends.json_schema.algebra.constants import frozen
from oc_backend.frontends.json_schema.algebra.numbers import exact, has_number
from oc_backend.frontends.json_schema.algebra.shapes import LITERALS
from oc_backend.frontends.json_schema.algebra.strings import ALL_STRINGS, encodable, holds, writable_words
from oc_backend.frontends.json_schema.plan.numerals import spell_listed
from oc_backend.frontends.json_schema.plan.plans import NeedsImports, Slot
from oc_backend.frontends.json_schema.plan.rules import quotes
from oc_backend.frontends.json_schema.plan.rules.parts import unknown_import
from oc_backend.frontends.json_schema.read.references import escape
from oc_backend.grammar.terminals import Encoding, Quote
from oc_backend.limits import Limits
from oc_backend.support.work import Work

Imports = Mapping[str, Sequence[Any]]
Bound = Sequence[str] | bytes | Quote  # what fills a slot

_ONLY_STRINGS = frozenset({str})


def read(document: Any, needed: Mapping[str, str], limits: Limits, every: bool = False) -> Imports:
    """The lists of values by name: those `needed`, which has where a rule names each, or else `every` one."""
    data = {}
    if document is not None:
        data = Fields(document, "imports#", Work(limits, "")).exactly(["data"], ["identity", "version"]).values["data"]
    if not isinstance(data, dict):
        raise MalformedError("expected an object of lists", "imports#/data")
    for name, values in data.items():
        if not isinstance(values, list | tuple):
            hint = "Put the text in a list" if isinstance(values, str) else ""
            raise MalformedError("expected a list of values", f"imports#/data/{escape(str(name))}", hint)
    if sum(map(len, data.values())) > limits.import_values:
        raise limits.exceeded("import_values", "imports#/data")
    for name, where in needed.items():
        if name not in data:
            raise unknown_import(name, where)
    return {name: _copied(data[name], name) for name in (data if every else needed)}


def _copied(values: Sequence[Any], name: str) -> Sequence[Any]:
    """The values, checked, and in objects that the caller does not hold."""
    values = tuple(values)
    return values if _ONLY_STRINGS.issuperset(map(type, values)) else json.loads(as_json(values, name))


def as_json(values: Any, name: str) -> str:
    try:
        return json.dumps(values, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError) as error:
        raise MalformedError(f"not JSON values: {error}", f"imports#/data/{escape(name)}") from None


def bind(slots: Sequence[Slot], imports: Imports, limits: Limits) -> list[Bound]:
    """What the core needs for each slot. Raises `NeedsImports` if these values would change the grammar's shape."""
    bound: list[Bound] = []
    for slot in slots:
        if slot.kind == "forbidden":
            bound.append(as_json(imports[slot.not_member_of[0]], slot.not_member_of[0]).encode(errors="surrogatepass"))
        elif slot.kind == "strings":  # The slot for the other scalars comes next.
            bound += _members(slot, imports, limits)
        elif slot.kind == "quotes":
            bound.append(_quotes(slot, imports, limits))
    return bound


def _quotes(slot: Slot, imports: Imports, limits: Limits) -> Quote:
    assert slot.language is not None
    found = quotes.find(quotes.texts_of(imports[slot.quote_of[0]]), slot.language, limits)
    if found is None:
        raise NeedsImports
    distinct = set()
    for text in quotes.each_quote(found, Work(limits, "Ask for fewer distinct quotes")) if slot.spare else ():
        distinct.add(text)
        if len(distinct) > slot.spare:
            break
    if slot.spare and len(distinct) <= slot.spare:
        raise NeedsImports
    return quotes.lexeme(found, Encoding.JSON)


def _members(slot: Slot, imports: Imports, limits: Limits) -> tuple[Sequence[str], Sequence[str]]:
    """The values that fit the slot: its strings, and the spellings of its other scalars."""
    values = imports[slot.member_of[0]]
    for name in (*slot.member_of[1:], *slot.not_member_of):
        listed = set(map(frozen, imports[name]))
        values = [value for value in values if (frozen(value) in listed) == (name not in slot.not_member_of)]
    strings, others = values, []
    if not _ONLY_STRINGS.issuperset(map(type, values)):
        strings, others = [v for v in values if type(v) is str], [v for v in values if type(v) is not str]
    strings = encodable(strings)
    if ALL_STRINGS not in slot.scalars.strings:
        listed = {word for shape in slot.scalars.strings for word in writable_words(shape, limits)}
        shapes = [shape for shape in slot.scalars.strings if shape.words is None]
        strings = [text for text in strings if text in listed or any(holds(shape, text, limits) for shape in shapes)]
    for name in slot.quote_of:
        strings = quotes.quoted(strings, quotes.texts_of(imports[name]), Work(limits, "List fewer values to quote"))
    texts: dict[Any, list[str]] = {}
    for value in others:
        if isinstance(value, list | dict):
            if slot.composite:
                raise NeedsImports
        elif value is None or isinstance(value, bool):
            if any(slot.scalars.literals & bit and value is literal for bit, literal in LITERALS.items()):
                texts[frozen(value)] = [json.dumps(value)]
        elif fitting := [shape.whole for shape in slot.scalars.numbers if has_number(shape, exact(value))]:
            texts[frozen(value)] = spell_listed(exact(value), all(fitting))
    if len(texts) + len(set(strings) if slot.spare else strings) <= slot.spare:
        raise NeedsImports
    return strings, [text for spelled in texts.values() for text in spelled]
