"""What reading GBNF and reading Lark have in common: the cursor, the table of rules, and the syntax that they share."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Collection
from string import ascii_letters
from typing import Any

from oc_backend.errors import ConstraintError, MalformedError, UnsupportedError
from oc_backend.frontends import json_text, regex
from oc_backend.frontends.ebnf import tree
from oc_backend.frontends.ebnf.tree import Applied, Call, Lexeme, Limited, Node, Rule, Rules, Task, Tokens
from oc_backend.frontends.wiring import Wiring, brief
from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import UNBOUNDED, Expr, looks_around

_BRACES = re.compile(r"\{\s*+(\d*+)\s*+(,?)\s*+(-1|\d*+)\s*+\}", re.ASCII)
_TOKEN = re.compile(r"<[^<>\s]++>")
_TOKEN_IDS = re.compile(r"<\[(\^?)(\*|\d{1,9}(?:-\d{1,9})?(?:,\d{1,9}(?:-\d{1,9})?)*+)\]>", re.ASCII)
_FINAL_ANCHOR = re.compile(r"(?:[^\\$]|\\.|\$(?!\Z))*+\$", re.DOTALL)
_JSON_PART = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[\[\]{}]', re.DOTALL)
_LINE_FEED = re.compile("\n")
_SPACE = re.compile(r"\s*+")
_PLAINLY_NO_SPACE = frozenset(ascii_letters + '"()[]{}|?*+:')
_NO_EFFECT = re.compile(r"capture|stop_capture|capture_hidden_\w+")  # the rule options that only name a span
_POSTFIX = {"?": (0, 1), "*": (0, UNBOUNDED), "+": (1, UNBOUNDED)}


class Source:
    """A grammar's text, a cursor in it, and the rules read so far."""

    def __init__(self, text: str, rules: Rules, wiring: Wiring) -> None:
        self.text = text.replace("\r\n", "\n")
        self.at = 0
        self.depth = 0
        self.wiring = wiring
        self.rules = rules
        wiring.spend(self.text.count("\n") // 8)
        self._lines = [0] + [found.end() for found in _LINE_FEED.finditer(self.text)]

    def read(self, dialect: Dialect) -> str:
        """Read the whole text, and return the name of the root."""
        root = tree.run(dialect.grammar())
        if self.at < len(self.text):
            raise self.expected("a rule")
        return root

    def line(self, at: int) -> int:
        return bisect_right(self._lines, at)

    def where(self, at: int | None = None) -> str:
        at = self.at if at is None else at
        line = self.line(at)
        return f"line {line}, column {at - self._lines[line - 1] + 1}"

    def malformed(self, detail: str, at: int | None = None, hint: str = "") -> MalformedError:
        return MalformedError(detail, self.where(at), hint)

    def expected(self, what: str) -> MalformedError:
        found = brief(self.text[self.at]) if self.at < len(self.text) else "the end"
        return self.malformed(f"expected {what}, found {found}")

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.at)
        if found:
            self.at = found.end()
        return found

    def descend(self) -> None:
        self.depth += 1
        if self.depth > self.wiring.limits.nesting:
            raise self.wiring.limits.exceeded("nesting", self.where())

    def json(self) -> Any:
        """The JSON value that comes next."""
        self.take(_SPACE)
        start, depth = self.at, self.depth
        for part in _JSON_PART.finditer(self.text, start) if self.text.startswith(("{", "["), start) else ():
            opener = self.text[part.start()]
            if opener in "{[":
                self.wiring.spend(1)
                self.descend()
            elif opener in "}]":
                self.depth -= 1
                if self.depth == depth:
                    break
        try:
            value, self.at = json.JSONDecoder().raw_decode(self.text, start)
        except json.JSONDecodeError as error:
            raise self.malformed(f"invalid JSON: {error.msg}", error.pos) from None
        except (ValueError, RecursionError):
            raise self.malformed("this JSON is too deep, or holds too long a number", start) from None
        return value

    def strict_json(self) -> Any:
        """As `json`, but refusing what parsing would change in silence, such as a repeated key in a schema."""
        start = self.at
        self.json()
        try:
            return json_text.parse(self.text[start : self.at], self.wiring.limits)
        except ConstraintError as error:
            raise error.at(self.where(start)) from None


class Dialect:
    """Reads one grammar. Its names carry `scope` in the table of rules, since Lark grammars nest."""

    def __init__(self, source: Source, space: re.Pattern[str], flavour: regex.Flavour, scope: str = "") -> None:
        self.source = source
        self.space = space  # what may lie between its words
        self.flavour = flavour
        self.scope = scope
        self.uses: dict[str, int] = {}

    def grammar(self) -> Task[str]:
        """Read the definitions, and return the name of the root."""
        raise NotImplementedError

    def peek(self) -> str:
        """Skip to the next character that matters, and return it; empty at the end."""
        source = self.source
        while source.text.startswith(" ", source.at):
            source.at += 1
        char = source.text[source.at : source.at + 1]
        if char in _PLAINLY_NO_SPACE:
            return char
        source.take(self.space)
        return source.text[source.at : source.at + 1]

    def accept(self, text: str) -> bool:
        self.peek()
        found = self.source.text.startswith(text, self.source.at)
        self.source.at += len(text) * found
        return found

    def require(self, text: str) -> None:
        if not self.accept(text):
            raise self.source.expected(repr(text))

    def call(self, name: str, at: int) -> Call:
        self.uses.setdefault(name, at)
        return Call(self.scope + name)

    def define(self, name: str, body: Node, at: int) -> None:
        source = self.source
        if self.scope + name in source.rules:
            raise source.malformed(f"{brief(name)} is defined twice", at)
        source.wiring.spend(2)
        source.rules[self.scope + name] = self.rule(name, body, at)

    def rule(self, name: str, body: Node, at: int) -> Rule:
        return Rule(body, f"line {self.source.line(at)}: {name[:80]}")

    def finish(self, root: str, at: int) -> None:
        rules = self.source.rules
        for name, used in self.uses.items():
            if self.scope + name not in rules:
                raise self.source.malformed(f"{brief(name)} is not defined", used)
        if self.scope + root not in rules:
            raise self.source.malformed(f"the grammar has no rule named {root!r}", at)

    def count(self, digits: str) -> int:
        if len(digits) > 10 or int(digits) >= UNBOUNDED:
            raise UnsupportedError(f"a count must be below {UNBOUNDED:,}", self.source.where())
        return int(digits)

    def counted(self, part: Node, least: int, most: int, at: int) -> Node:
        if least > most:
            raise self.source.malformed("this repeat's least count is above its greatest", at)
        self.source.wiring.spend(1)
        return tree.repeat(part, least, most)

    def repeated(self, part: Node) -> Node:
        """The part under any `?`, `*`, `+` and `{m,n}` that follow it."""
        source = self.source
        while True:
            char, at = self.peek(), source.at
            if char in _POSTFIX:
                source.at += 1
                least, most = _POSTFIX[char]
                part = self.counted(part, least, most, at)
            elif char == "{":
                found = source.take(_BRACES)
                if not found or not (found[1] or found[3]) or (found[3] and not found[2]):
                    raise source.malformed("a count is written {n}, {m,}, {,n} or {m,n}", at)
                least = self.count(found[1] or "0")
                most = self.count(found[3]) if found[3] not in ("", "-1") else UNBOUNDED if found[2] else least
                part = self.counted(part, least, most, at)
            else:
                return part

    def token(self, exclude: bool = False) -> Tokens:
        """A reference to tokens: `<spelling>`, `<[1,3-8]>`, `<[^1]>` or `<[*]>`."""
        source, at = self.source, self.source.at
        if source.text.startswith("<[", at):
            found = source.take(_TOKEN_IDS)
            if not found or (found[2] == "*" and (found[1] or exclude)):
                raise source.malformed("token ids are written <[5]>, <[1,3-8]>, <[^5]> or <[*]>", at)
            if found[2] == "*":
                return Tokens((), exclude=True, specials=True)
            ids: list[int] = []
            for span in found[2].split(","):
                first, _, last = span.partition("-")
                run = range(int(first), int(last or first) + 1)
                if not run:
                    raise source.malformed("this range of token ids runs backwards", at)
                source.wiring.spend(1 + len(run) // 2)
                ids += run
            return Tokens(tuple(ids), exclude != bool(found[1]), specials=True)
        found = source.take(_TOKEN)
        if not found:
            raise source.expected("a token, as <spelling> or <[id]>")
        return Tokens((found[0],), exclude, specials=True)

    def regex(self, pattern: str, flags: str, at: int) -> Lexeme:
        """A regex that matches one whole lexeme, so that anchors at its ends say nothing."""
        source = self.source
        source.wiring.spend(8 + len(pattern))
        try:
            expression = regex.parse(pattern, source.wiring.limits, flags, self.flavour)
            if looks_around(expression):
                bare = (pattern[:-1] if _FINAL_ANCHOR.fullmatch(pattern) else pattern).removeprefix("^")
                expression = self.sealed(regex.parse(bare, source.wiring.limits, flags, self.flavour))
        except ConstraintError as error:
            raise error.at(source.where(at)) from None
        source.wiring.spend(len(expression) // 64)
        return Lexeme(expression)

    def sealed(self, expression: Expr) -> Expr:
        """An expression whose assertions see only its own text, in a form that can be joined to others."""
        wiring, alone = self.source.wiring, expr.sealed(expression)
        for before in map(expr.text, ("", "a", "\n", " ")):  # one of each kind that `expr.after` tells apart
            there, same = expr.sequence(before, expression), expr.sequence(before, alone)
            differs = expr.either(expr.both(there, expr.negate(same)), expr.both(same, expr.negate(there)))
            wiring.spend(languages.cost(differs, wiring.limits))
            if not languages.is_empty(differs, wiring.limits) or languages.looks_past_its_end(there, wiring.limits):
                raise UnsupportedError(
                    "a regex in a grammar cannot look at the text around it",
                    hint="Keep its lookarounds, word boundaries and anchors inside it; Lark's & and ~ may help",
                )
        return alone

    def check_options(self, options: dict[str, Any], enforced: Collection[str], at: int) -> None:
        """Refuse any of a rule's `[options]` that is not `enforced`, unless it says nothing about the language."""
        for name in options:
            if name == "temperature":
                self.source.wiring.note(self.source.where(at), "temperature has no effect; set it on the request")
            elif name not in enforced and not _NO_EFFECT.fullmatch(name):
                where = self.source.where(at)
                raise UnsupportedError("a mask cannot enforce this rule option", where, "Remove it", name[:40])

    def within_limits(self, body: Node, options: dict[str, Any], at: int) -> Node:
        """The body under a rule's `max_chars` and `max_tokens`."""
        if "max_chars" in options:
            short = Lexeme(expr.repeat(expr.ANY_CHAR, 0, self.whole_number(options, "max_chars", at)))
            body = Applied(expr.both, [body, short], "max_chars", self.source.where(at))
        if "max_tokens" in options:
            most_tokens = self.whole_number(options, "max_tokens", at)
            body = Limited(body, most_tokens, self.source.where(at)) if most_tokens else tree.EMPTY
        return body

    def whole_number(self, options: dict[str, Any], name: str, at: int) -> int:
        value = options[name]
        if not (isinstance(value, str) and value.isascii() and value.isdigit()):
            raise self.source.malformed(f"{name} takes a whole number", at)
        return self.count(value)
