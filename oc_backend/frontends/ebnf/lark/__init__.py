"""Lark as llguidance reads it: one grammar, or the JSON list of grammars that its API takes."""

from __future__ import annotations

from typing import Any

from oc_backend.errors import ConstraintError, MalformedError, UnsupportedError
from oc_backend.frontends.ebnf.dialect import Source
from oc_backend.frontends.ebnf.lark import lazy
from oc_backend.frontends.ebnf.lark.reading import Lark, Schemas, Shared, cuts_matter
from oc_backend.frontends.ebnf.tree import Call, Embedded, Node, Rule, Rules
from oc_backend.frontends.wiring import Wiring, brief

__all__ = ["Schemas", "read"]

_KINDS = ("lark_grammar", "json_schema")


def read(text: str, rules: Rules, wiring: Wiring, schemas: Schemas, followed: bool) -> str:
    """Add the text's rules, and return the name of the root. `followed` tells whether more output may come after it."""
    source = Source(text, rules, wiring)
    shared = Shared(schemas, cuts_matter(text))
    if text.lstrip().startswith("{"):
        root = _read_list(source, shared, followed)
    else:
        root = source.read(Lark(source, shared, followed=followed))
    return lazy.settle(rules, root, wiring) if shared.has_lazy else root


def _entries(source: Source) -> list[dict[str, Any]]:
    document = source.strict_json()
    if source.text[source.at :].strip():
        raise source.expected("the end")
    entries = _given(document, "#", ("grammars",)).get("grammars")
    if not isinstance(entries, list) or not entries:
        raise MalformedError("expected a list of grammars", "#/grammars", "Pass a JSON Schema as a schema, or in %json")
    return [_given(entry, f"#/grammars/{index}", ("name", *_KINDS)) for index, entry in enumerate(entries)]


def _given(fields: Any, where: str, known: tuple[str, ...]) -> dict[str, Any]:
    """The object's fields that are not null."""
    if not isinstance(fields, dict):
        raise MalformedError("expected an object", where)
    given = {name: value for name, value in fields.items() if value is not None}
    for name in given:
        if name not in known:
            raise UnsupportedError(f"the field {brief(name)} is not supported", where, f"Use {', '.join(known)}")
    return given


def _read_list(source: Source, shared: Shared, followed: bool) -> str:
    """The first grammar is the root, and any may call another as `@name`."""
    entries = _entries(source)
    shared.marks_terminals = any(cuts_matter(str(entry.get("lark_grammar"))) for entry in entries)
    for index, entry in enumerate(entries):
        if "name" in entry:
            if not isinstance(entry["name"], str) or entry["name"] in shared.named:
                raise MalformedError("expected a string that names no other grammar", f"#/grammars/{index}/name")
            shared.named[entry["name"]] = f"grammar {index}"
    # The root is read last, when it is known whether another grammar calls it.
    for index, entry in reversed(list(enumerate(entries))):
        name, where = f"grammar {index}", f"#/grammars/{index}"
        kinds = [kind for kind in _KINDS if kind in entry]
        if len(kinds) != 1 or not isinstance(entry.get("lark_grammar", ""), str):
            raise MalformedError("expected either a string in lark_grammar, or a json_schema", where)
        body: Node
        try:
            if "json_schema" in entry:
                body = Embedded(shared.schemas(entry["json_schema"]), where)
            else:
                inner = Source(entry["lark_grammar"].removeprefix("\ufeff"), source.rules, source.wiring)
                is_followed = followed or index > 0 or name in shared.called or f"@{entry.get('name')}" in inner.text
                body = Call(inner.read(Lark(inner, shared, f"{name} ", is_followed)))
        except ConstraintError as error:
            raise error.at(f"{where}/{kinds[0]}") from None
        source.wiring.spend(8)
        source.rules[name] = Rule(body, where)
    return "grammar 0"
