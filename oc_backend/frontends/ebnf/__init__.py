"""Grammars written in GBNF or Lark. Both are read into one tree, which is folded and then drawn as rules."""

from __future__ import annotations

from oc_backend.frontends.ebnf import gbnf, lark
from oc_backend.frontends.ebnf.drawing import draw
from oc_backend.frontends.ebnf.folding import fold
from oc_backend.frontends.ebnf.lark import Schemas
from oc_backend.frontends.ebnf.tree import Rules
from oc_backend.frontends.json_starts import check_json_starts
from oc_backend.frontends.wiring import Wiring
from oc_backend.grammar.form import Grammar
from oc_backend.limits import Limits

__all__ = ["add", "lower"]


def lower(text: str, limits: Limits, schemas: Schemas) -> Grammar:
    """The grammar that the text describes. `schemas` lowers the JSON Schemas inside it."""
    wiring = Wiring(limits)
    wiring.grammar.root = add(wiring, text, schemas, followed=False)
    check_json_starts(wiring)
    return wiring.grammar


def add(wiring: Wiring, text: str, schemas: Schemas, followed: bool = True) -> int:
    """Add the text's rules to a grammar under construction, and return the one that it starts with.

    `followed` tells whether more output may come after that rule.
    """
    rules: Rules = {}
    text = text.removeprefix("\ufeff")
    root = gbnf.read(text, rules, wiring) if gbnf.is_gbnf(text) else lark.read(text, rules, wiring, schemas, followed)
    return draw(wiring, fold(rules, root, wiring), root)
