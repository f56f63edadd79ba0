"""Grammars written in GBNF or Lark. Both are read into one tree, which is folded and then drawn as rules."""

from __future__ import annotations

from oc_backend.frontends.ebnf import gbnf
from oc_backend.frontends.ebnf.dialect import Source
from oc_backend.frontends.ebnf.drawing import draw
from oc_backend.frontends.ebnf.lark import Lark, Schemas
from oc_backend.frontends.ebnf.tree import fold
from oc_backend.frontends.json_starts import check_json_starts
from oc_backend.frontends.wiring import Wiring
from oc_backend.grammar.form import Grammar
from oc_backend.limits import Limits

__all__ = ["add", "lower"]


def lower(text: str, limits: Limits, schemas: Schemas | None = None) -> Grammar:
    """The grammar that the text describes. `schemas` lowers the JSON Schemas of Lark's `%json`."""
    wiring = Wiring(limits)
    wiring.grammar.root = add(wiring, text, schemas)
    check_json_starts(wiring)
    return wiring.grammar


def add(wiring: Wiring, text: str, schemas: Schemas | None) -> int:
    """Add the text's rules to a grammar under construction, and return the one that it starts with."""
    source = Source(text, wiring)
    dialect = gbnf.Gbnf(source) if gbnf.is_gbnf(source.text) else Lark(source, schemas)
    root = source.read(dialect)
    return draw(wiring, fold(source.rules, root, wiring), root)
