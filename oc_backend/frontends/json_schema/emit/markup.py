"""Draws a tool's arguments in the markup of a model family, with the plans and frames that JSON uses.

Strings are raw text up to a marker that they cannot hold. In the flat styles, any other value is JSON, with side
memory. That cannot follow markup itself, so a rule there is refused, and an undeclared key may repeat: parsers keep one
of its values, each of which is valid.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from oc_backend.errors import UnsupportedError
from oc_backend.frontends.json_schema.algebra.numbers import INTEGERS
from oc_backend.frontends.json_schema.algebra.rules import ON_IMPORTS
from oc_backend.frontends.json_schema.algebra.shapes import ANY, Node
from oc_backend.frontends.json_schema.algebra.strings import Language
from oc_backend.frontends.json_schema.emit.lowering import Lowering
from oc_backend.frontends.json_schema.emit.ruled import open_pools
from oc_backend.frontends.json_schema.plan import objects
from oc_backend.frontends.json_schema.plan.plans import NeedsImports, ObjectPlan, Others, Plan, Quotes
from oc_backend.frontends.json_schema.plan.rules import quotes
from oc_backend.frontends.json_schema.plan.solver import Solver
from oc_backend.grammar import expr
from oc_backend.grammar.expr import ANYTHING
from oc_backend.grammar.form import SKIP, Grammar
from oc_backend.grammar.objects import Check
from oc_backend.grammar.terminals import Encoding, Pattern, Role, Terminal, Words

_GAP = "\0"  # in a layout, a place for whitespace
_SPACES = expr.repeat(expr.chars([(9, 10), (13, 13), (32, 32)]), 0, 16)
_LETTERS = [(65, 90), (95, 95), (97, 122)]
_NAME = expr.sequence(expr.chars(_LETTERS), expr.repeat(expr.chars([*_LETTERS, (45, 46), (48, 57)])))
_NEWLINE = expr.text("\n")
_EDGED = expr.either(expr.sequence(_NEWLINE, ANYTHING), expr.sequence(ANYTHING, _NEWLINE))
_KINDS = ("string", "number", "boolean", "null", "array", "object")


class Style(NamedTuple):
    """A member is `opens`, its key, `ends_key`, the label of its kind, its value, and `closes`."""

    opens: str
    ends_key: str
    labels: Mapping[str, str]
    closes: str
    ends_text: str
    item: tuple[str, str] | None = None  # what opens and closes an item, where arrays and objects are markup too
    newlines: bool = False  # the parser drops one line break on each side of a string


def _labels(string: str, others: str) -> dict[str, str]:
    return {kind: (string if kind == "string" else others + _GAP).replace("KIND", kind) for kind in _KINDS}


def _flat(opens: str, ends_key: str, labels: Mapping[str, str], closes: str, newlines: bool = False) -> Style:
    return Style(opens, ends_key, labels, closes, closes, None, newlines)


_DSML = _labels(' string="true">', ' string="false">')
_COHERE = _labels(' type="raw">', ' type="json">') | {"array": ' type="list">', "object": ' type="dict">'}
_M3, _QUOTE = "]<]minimax[>[", '<|"|>'
STYLES = {
    "qwen_xml": _flat("<parameter=", ">", _labels("", ""), "</parameter>", newlines=True),
    "minimax_xml": _flat('<parameter name="', '">', _labels("", ""), "</parameter>"),
    "deepseek_xml": _flat('<｜DSML｜parameter name="', '"', _DSML, "</｜DSML｜parameter>"),
    "deepseek_v4_1_xml": _flat('<｜DSML｜ parameter name="', '"', _DSML, "</｜DSML｜ parameter>"),
    "glm_xml": _flat("<arg_key>", "</arg_key>", _labels(_GAP + "<arg_value>", _GAP + "<arg_value>"), "</arg_value>"),
    "kimi_k3_xml": _flat(
        '<|open|>argument key="', '"', _labels(*[' type="KIND"<|sep|>'] * 2), "<|close|>argument<|sep|>"
    ),
    "cohere_xml": Style(
        '<cofl:value name="', '"', _COHERE, "</cofl:value>", "</cofl:value>", ("<cofl:value", "</cofl:value>")
    ),
    # Its closing tag repeats the key, so the member draws all of that tag but the bracket.
    "minimax_m3_xml": Style(
        _M3 + "<", ">", dict.fromkeys(_KINDS, ""), ">", _M3, (_GAP + _M3 + "<item>", _M3 + "</item>")
    ),
    "gemma": Style("", ":", dict.fromkeys(_KINDS, "") | {"string": _QUOTE}, "", _QUOTE, ("", "")),
}


@cache
def _lexeme(layout: str) -> Pattern:
    parts = [part for text in layout.split(_GAP) for part in (_SPACES, expr.text(text))]
    return Pattern(expr.sequence(*parts[1:]))


class Markup(Lowering):
    def __init__(self, solver: Solver, grammar: Grammar) -> None:
        super().__init__(solver, grammar)
        self.roles = Role.PROSE | Role.SPELLS_TOKENS
        self.name = solver.options.style
        self.style = style = STYLES[self.name]
        self.json = Lowering(solver, grammar)
        self._values: dict[Node, list[int]] = {}
        if self.name != "gemma":  # It has JSON's brackets and commas.
            layouts = {":": "", "{}": _GAP, "{": _GAP + style.opens, "}": style.closes + _GAP}
            layouts[","] = style.closes + _GAP + style.opens
            opens, closes = style.item or ("", "")
            layouts |= {"[]": "", "[": opens, "[,": closes + opens, "]": closes}
            self.lexemes = {name: _lexeme(layout) for name, layout in layouts.items()}
        else:
            self.lexemes = self.lexemes | {":": _lexeme(_GAP)}
        grammar.names += [style.opens, style.ends_key, style.closes, style.ends_text, *style.labels.values()]

    def refuse(self, what: str, where: str = "") -> UnsupportedError:
        return UnsupportedError(f"the style {self.name} cannot enforce {what}", where, "Use the style json")

    def run(self, root: Node) -> Grammar:
        plan = self.solver.plans[root]
        assert plan is not None
        if rules := self.composites(root, replace(plan, arrays=[]), False):
            self.grammar.root = rules[0]
        else:  # One argument's value, whose key and closing marker the tag around it writes.
            self.style = self.style._replace(newlines=False)
            self.grammar.root = self.grammar.rule("#")
            for symbols in self.kinds(root, plan).values():
                self.draw(symbols, *self.grammar.ends(self.grammar.root))
        self.finish()
        self.json.finish()
        if self.solver.pools:
            open_pools(self.json, [self.grammar.root])
        return self.grammar

    def check(self, check: Check) -> int:
        raise self.refuse(check.rule, check.where)

    def text(self, layout: str) -> int:
        return self.grammar.shared_terminal(_lexeme(layout), self.roles) if layout else SKIP

    def symbols(self, node: Node, compared: bool) -> list[int]:
        """One rule, which reads the label of a kind and then a value of that kind."""
        if node not in self._values:
            grammar, plan = self.grammar, self.solver.plans[node]
            assert plan is not None
            rule = grammar.rule(node.where or "any value")
            self._values[node] = [rule]
            for kind, symbols in self.kinds(node, plan).items():
                label = self.style.labels[kind]
                tail = label if label == _QUOTE else _GAP if kind != "string" and label.endswith(_GAP) else ""
                for symbol in symbols:
                    grammar.alternative(rule, [self.text(label), symbol, self.text(tail)])
            if node is ANY and self.name == "kimi_k3_xml":  # With no schema to go by, a model may use this label too.
                (integer,) = self.json.scalars(Plan(numbers=[INTEGERS]), False)
                label = self.style.labels["number"].replace("number", "integer")
                grammar.alternative(rule, [self.text(label), integer, self.text(_GAP)])
        return self._values[node]

    def kinds(self, node: Node, plan: Plan) -> dict[str, list[int]]:
        """The symbols for each kind of value. Of the rules on it, only those on imports need no side memory."""
        found = self.plain_kinds(node, plan)
        for part in plan.ruled:
            for rule in part.named("refersTo", "uniqueBy", *["defines"] * bool(part.joins)):
                raise self.refuse(rule.name, rule.where)
            if self.solver.imports is None and part.named(*ON_IMPORTS):
                raise NeedsImports
            inner = self.solver.plans[part.node]
            if inner is not None and part.node in self.solver.live:
                for kind, symbols in self.plain_kinds(part.node, inner, part.quotes).items():
                    found[kind] += symbols
        return found

    def plain_kinds(self, node: Node, plan: Plan, quoted: Sequence[Quotes] = ()) -> dict[str, list[int]]:
        nested = self if self.style.item else self.json
        booleans = [text for text in plan.texts if text in ("true", "false")]
        numbers = [text for text in plan.texts if text not in ("true", "false", "null")]
        return {
            "string": self.strings(plan, quoted[0].texts if quoted else None),
            "number": self.json.scalars(Plan(texts=numbers, numbers=plan.numbers), False),
            "boolean": self.json.scalars(Plan(texts=booleans), False),
            "null": self.json.scalars(Plan(texts=["null"] * ("null" in plan.texts)), False),
            "array": nested.composites(node, Plan(arrays=plan.arrays), False),
            "object": nested.composites(node, Plan(objects=plan.objects), False),
        }

    def strings(self, plan: Plan, texts: tuple[str, ...] | None) -> list[int]:
        """With `texts`, those that are not listed must be quotes of them."""
        grammar, newlines = self.grammar, self.style.newlines
        words = list(plan.words)
        if newlines:
            words = [f"\n{word}\n" for word in words] + [word for word in words if word == word.strip("\n")]
        found = [grammar.words(words, Role.PROSE)] if words else []

        def within(language: Language) -> list[int]:
            if texts is None:
                return [grammar.pattern(*language, Role.PROSE)]
            some = quotes.find(texts, language, self.limits)
            return [grammar.add(Terminal(quotes.lexeme(some, Encoding.UTF8), Role.PROSE))] if some else []

        for language in plan.strings:
            if newlines and (language != self.solver.free_string or texts is not None):
                padded = grammar.rule("a string between line breaks")
                grammar.alternative(padded, [self.text("\n"), *within(language), self.text("\n")])
                found.append(padded)
                language = language._replace(expression=expr.both(language.expression, expr.negate(_EDGED)))
            found += within(language)
        return found

    def draw_object(self, plan: ObjectPlan, start: int, end: int, compared: bool) -> None:
        if plan.relations or plan.echoes:
            raise self.refuse("relations between parameters", (*plan.relations, *plan.echoes.values())[0].where)
        if plan.witnesses or not objects.is_possible(self.solver, replace(plan, others=self.usable(plan))):
            raise self.refuse("a schema that needs undeclared keys")
        super().draw_object(plan, start, end, compared)

    def usable(self, plan: ObjectPlan) -> list[Others]:
        """Undeclared keys are names. There are none where a repeated one could make up a count, or must be echoed."""
        if self.name == "minimax_m3_xml" or plan.shape.least > len(plan.shape.required) + 1:
            return []
        known = expr.negate(expr.either(*map(expr.text, plan.values)))
        found = []
        for others in super().usable(plan):
            names = others.keys._replace(expression=expr.both(others.keys.expression, _NAME, known))
            if not self.solver.algebra.is_empty(names):
                found.append(others._replace(keys=names, endless=True))
        return found

    def known_keys(self, keys: Sequence[str]) -> Words:
        for key in keys:
            if self.style.ends_key[0] in key:
                raise self.refuse(f"the key {key[:40]!r}, which holds {self.style.ends_key[0]!r}")
        return Words(key + self.style.ends_key for key in keys)

    def other_keys(self, plan: ObjectPlan, others: Others) -> tuple[Pattern, int]:
        names, least, most = others.keys
        return Pattern(names, Encoding.UTF8, least, most), Role.PROSE

    def entry(self, entries: dict[Node, int], key: str | None, node: Node, compared: bool, after: int) -> int:
        if key is None:
            state = self.grammar.state()
            self.grammar.edge(state, self.text(self.style.ends_key), super().entry(entries, key, node, compared, after))
            return state
        if self.name != "minimax_m3_xml":
            return super().entry(entries, key, node, compared, after)
        closing = self.grammar.state()
        self.grammar.edge(closing, self.grammar.words([f"{_M3}</{key}"], self.roles), after)
        return self.member(SKIP, self.symbols(node, compared), closing)
