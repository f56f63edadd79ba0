"""Reads GBNF, as llama.cpp writes it and with the rule options and macros that xgrammar adds."""

from __future__ import annotations

import re
from typing import Any

from oc_backend.frontends import regex
from oc_backend.frontends.ebnf import tree
from oc_backend.frontends.ebnf.dialect import Dialect, Source
from oc_backend.frontends.ebnf.tree import Apart, Applied, Call, Dispatch, Lexeme, Node, Rules, Substring, Task, Tokens
from oc_backend.frontends.wiring import Wiring, brief
from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import LAST_CHAR

_NAME = r"[\w-]++(?:\.[\w-]++)*+"
_HEAD = rf"({_NAME})(?:\[([^\]\n]{{0,1000}}+)\])?\s*+::="
_SPACE = re.compile(r"(?:\s++|(?:#|//)[^\n]*+)*+")
_FIRST_HEAD = re.compile(_SPACE.pattern + _HEAD)
_DEFINITION = re.compile(_HEAD)
_REFERENCE = re.compile(_NAME)
_OPTION = re.compile(r'\s*+(\w++)\s*+(?:=\s*+("[^"]*+"|[^\s,]++)\s*+)?(?:,|\Z)')
_KEYWORD = re.compile(r"(\w++)\s*+=")
_INTEGER = re.compile(r"[0-9]++")
_HEX = re.compile(r"[0-9A-Fa-f]{0,9}")
_ESCAPES = dict(zip("nrtbfav0e", "\n\r\t\b\f\a\v\0\x1b", strict=True)) | {c: c for c in "\"'\\/?^$.*+()[]{}|-"}
_JSON_TEXT = expr.repeat(expr.chars([(0x20, 0x21), (0x23, 0x5B), (0x5D, LAST_CHAR)]))

# Each macro, with the types of its positional arguments and the defaults of its named ones.
_MACROS: dict[str, tuple[type, dict[str, Any]]] = {
    "Regex": (str, {"json_string": False, "flags": "s"}),
    "Substring": (str, {}),
    "Token": (int, {}),
    "ExcludeToken": (int, {}),
    "TagDispatch": (list, {"loop_after_dispatch": True, "excludes": []}),
    "TokenTagDispatch": (list, {"loop_after_dispatch": True, "excludes": []}),
}


def is_gbnf(text: str) -> bool:
    """Whether the first definition uses `::=`. Nothing in a literal or a comment can sway this."""
    return bool(_FIRST_HEAD.match(text))


def read(text: str, rules: Rules, wiring: Wiring) -> str:
    """Add the text's rules, and return the name of the root."""
    source = Source(text, rules, wiring)
    return source.read(Gbnf(source))


class Gbnf(Dialect):
    def __init__(self, source: Source) -> None:
        super().__init__(source, _SPACE, regex.Flavour.COMMON)

    def grammar(self) -> Task[str]:
        source = self.source
        while self.peek() and (head := source.take(_DEFINITION)):
            body = yield self.alternatives()
            if self.accept("(="):  # xgrammar's hint on what follows the rule; it is no part of the language
                yield self.alternatives()
                self.require(")")
            if head[2] is not None:
                body = self.with_options(body, self.options(head[2], head.start(2)), head.start())
            self.define(head[1], body, head.start())
        if not self.peek():
            self.finish("root", 0)
        return "root"

    def with_options(self, body: Node, options: dict[str, Any], at: int) -> Node:
        self.check_options(options, ("lazy", "max_chars", "max_tokens"), at)
        if "lazy" in options:
            body = Applied(tree.shortest, [body], "lazy", self.source.where(at))
        return self.within_limits(body, options, at)

    def options(self, text: str, start: int) -> dict[str, Any]:
        options = {}
        at = 0
        while at < len(text):
            found = _OPTION.match(text, at)
            if not found:
                raise self.source.malformed("a rule option is written name or name=value", start + at)
            options[found[1]], at = found[2], found.end()
        return options

    def alternatives(self) -> Task[Node]:
        source = self.source
        options: list[Node] = []
        parts: list[Node] = []
        while True:
            char, at = self.peek(), source.at
            source.wiring.spend(1)
            part: Node
            if char == '"':
                part = tree.written(self.string())
            elif char == "[":
                part = self.char_class()
            elif char == "|":
                source.at += 1
                options.append(tree.chain(parts))
                parts = []
                continue
            elif char == "(" and not source.text.startswith("(=", at):
                source.descend()
                source.at += 1
                part = yield self.alternatives()
                self.require(")")
                source.depth -= 1
            elif char == ".":
                source.at += 1
                part = Lexeme(expr.ANY_CHAR)
            elif char in ("<", "!"):
                part = self.token(self.accept("!"))
            elif not _DEFINITION.match(source.text, at) and (name := source.take(_REFERENCE)):
                is_macro = name[0] in _MACROS and self.accept("(")
                part = self.macro(name[0], at) if is_macro else self.call(name[0], at)
            else:
                options.append(tree.chain(parts))
                return tree.word_list(options) or tree.choice(options)
            parts.append(self.repeated(part))

    def string(self) -> str:
        source, start = self.source, self.source.at
        source.at += 1
        pieces: list[str] = []
        text, plain = source.text, source.at  # `plain` is where the run without escapes began
        while source.at < len(text) and text[source.at] != '"':
            if text[source.at] == "\\":
                pieces += (text[plain : source.at], self.char())
                plain = source.at
            else:
                source.at += 1
        if source.at >= len(text):
            raise source.malformed("this string is not closed", start)
        source.at += 1
        return "".join(pieces) + text[plain : source.at - 1]

    def char(self) -> str:
        source, at = self.source, self.source.at
        source.wiring.spend(1)
        if source.text[at] != "\\":
            source.at += 1
            return source.text[at]
        letter = source.text[at + 1 : at + 2]
        source.at += 2
        if letter in _ESCAPES:
            return _ESCAPES[letter]
        if letter not in ("x", "u", "U"):
            raise source.malformed(f"unknown escape {brief(source.text[at : at + 2])}", at)
        digits = run[0] if (run := _HEX.match(source.text, source.at)) else ""
        size = {"x": 2, "u": 4, "U": 8}[letter]
        if letter == "x" and len(digits) > 2 and int(digits, 16) <= LAST_CHAR:
            note = "this \\x takes two digits, as in llama.cpp; xgrammar would take them all, which \\u and \\U do"
            source.wiring.note(source.where(at), note)
        digits = digits[:size]
        if len(digits) < (1 if letter == "x" else size) or int(digits, 16) > LAST_CHAR:
            raise source.malformed(f"\\{letter} takes a code point in {size} hex digits", at)
        source.at += len(digits)
        return chr(int(digits, 16))

    def char_class(self) -> Lexeme:
        source, start, text = self.source, self.source.at, self.source.text
        negated = text.startswith("[^", start)
        source.at += 1 + negated
        ranges = []
        while not text.startswith("]", source.at):
            if source.at + 1 >= len(text):
                raise source.malformed("this character class is not closed", start)
            at = source.at
            first = last = ord(self.char())
            if text.startswith("-", source.at) and text[source.at + 1 : source.at + 2] not in ("]", ""):
                source.at += 1
                last = ord(self.char())
            if first > last:
                raise source.malformed("this range runs backwards", at)
            ranges.append((first, last))
        source.at += 1
        if negated:
            gaps, low = [], 0
            for first, last in [*sorted(ranges), (LAST_CHAR + 1, LAST_CHAR + 1)]:
                if low < first:
                    gaps.append((low, first - 1))
                low = max(low, last + 1)
            ranges = gaps
        return Lexeme(expr.chars(ranges))

    def value(self, nested: bool = False) -> Any:
        """A macro's argument: a string, a number, a Boolean, a rule, or a list of those in parentheses."""
        source = self.source
        char, at = self.peek(), source.at
        source.wiring.spend(1)
        if char == '"':
            return self.string()
        if char == "(" and not nested:
            source.at += 1
            values = []
            while not self.accept(")"):
                values.append(self.value(nested=True))
                if self.peek() != ")":
                    self.require(",")
            return values
        if number := source.take(_INTEGER):
            return self.count(number[0])
        if name := source.take(_REFERENCE):
            return name[0] == "true" if name[0] in ("true", "false") else self.call(name[0], at)
        raise source.expected("an argument")

    def without_escapes(self, body: Lexeme) -> Node:
        """Only its texts that JSON needs no escape for. An intersection is explored whole, so it stays apart."""
        wiring = self.source.wiring
        escaped = expr.both(body.expression, expr.negate(_JSON_TEXT))
        wiring.spend(languages.cost(escaped, wiring.limits))
        return body if languages.is_empty(escaped, wiring.limits) else Apart(expr.both(body.expression, _JSON_TEXT))

    def macro(self, name: str, at: int) -> Node:
        source = self.source
        kind, defaults = _MACROS[name]
        misused = source.malformed(f"{name} does not take these arguments", at)
        values: list[Any] = []
        named = dict(defaults)
        while not self.accept(")"):
            keyword, value = source.take(_KEYWORD), self.value()
            if type(value) is not (type(defaults.get(keyword[1])) if keyword else kind):
                raise misused
            if keyword:
                named[keyword[1]] = value
            else:
                values.append(value)
            if self.peek() != ")":
                self.require(",")
        if name == "Substring":
            return Substring(tuple(values))
        if name == "Regex" and len(values) == 1:
            body = self.regex(values[0], named["flags"], at)
            return self.without_escapes(body) if named["json_string"] else body
        if kind is int and values:
            return Tokens(tuple(values), name == "ExcludeToken")
        trigger = int if name == "TokenTagDispatch" else str
        if kind is not list or any(list(map(type, pair)) != [trigger, Call] for pair in values):
            raise misused
        pairs = [(first, call) for first, call in values]
        if any(type(text) is not trigger or text == "" for text in [*dict(pairs), *named["excludes"]]):
            raise misused
        return Dispatch(pairs, named["excludes"], named["loop_after_dispatch"], trigger is int)
