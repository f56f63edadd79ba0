"""Reads Lark, with the additions of llguidance and xgrammar: tokens, `%json`, `%lark`, `&`, `~` and rule options.

A terminal becomes a rule like any other. What `%ignore` names is read as the start of the lexeme after it, because
tokens begin with their space: ` name` then stays inside one lexeme.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from oc_backend.errors import ConstraintError, UnsupportedError
from oc_backend.frontends.ebnf import tree
from oc_backend.frontends.ebnf.common import COMMON
from oc_backend.frontends.ebnf.dialect import Dialect, Source
from oc_backend.frontends.ebnf.tree import Applied, Call, Embedded, Lexeme, Node, Task
from oc_backend.frontends.wiring import brief
from oc_backend.grammar import expr
from oc_backend.grammar.form import Grammar

Schemas: TypeAlias = Callable[[Any], Grammar]

_COMMENT = r"(?:#|//)[^\n]*+"
_BLANK = re.compile(rf"(?:\s++|{_COMMENT})*+")
_WORD = r"[A-Za-z_](?:\w|-(?!>))*+"
_NAME = re.compile(_WORD, re.ASCII)
_HEAD = re.compile(rf"[?!]{{0,2}}({_WORD})", re.ASCII)
_PRIORITY = re.compile(r"\.-?[0-9]++")
_DIRECTIVE = re.compile(r"%(\w++)")
_PATH = re.compile(r"[\w.]++")
_STRING = re.compile(r"""(?:"((?:[^"\\\n]|\\.)*+)"|'((?:[^'\\\n]|\\.)*+)')(i(?!\w))?""")
_REGEX = re.compile(r"/((?:[^/\\]|\\.)++)/([imslux]*+)", re.DOTALL)
_TIMES = re.compile(r"~[ \t]*+([0-9]++)(?:[ \t]*+\.\.[ \t]*+([0-9]++))?")
_ARGUMENTS = re.compile(r"[ \t]*+\{(?!\s*+[0-9,}])")
_NUMBER = re.compile(r"[0-9][0-9.eE+-]*+")
_ESCAPE = re.compile(r"\\(x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|U00(?:0[0-9A-Fa-f]|10)[0-9A-Fa-f]{4}|.)")
_ESCAPES = dict(zip("nrtfb\"'\\/", "\n\r\t\f\b\"'\\/", strict=True))
_JSON_PART = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)
_BEFORE, _AFTER, _ROOT = "%ignore before", "%ignore after", "%start"


class _Template(NamedTuple):
    parameters: list[str]
    body_at: int


def _is_terminal(name: str) -> bool:
    return name.lstrip("_")[:1].isupper()


class Lark(Dialect):
    space = re.compile(rf"(?:[^\S\n]++|\\[ \t]*+\n|{_COMMENT})*+")

    def __init__(self, source: Source, schemas: Schemas | None, scope: str = "", pads: bool | None = None) -> None:
        super().__init__(source, scope)
        self.schemas = schemas
        self.pads = "%ignore" in source.text if pads is None else pads
        self.ignored: list[Node] = []
        self.initial_skip = True
        self.in_terminal = False
        self.groups = 0
        self.templates: dict[str, _Template] = {}
        self.bound: dict[str, Node] = {}
        self.instances: dict[tuple[str, tuple[Any, ...]], str] = {}
        self.unread: list[tuple[str, str, list[Node], int]] = []

    def grammar(self) -> Task[str]:
        source, start = self.source, self.source.at
        while source.take(_BLANK) and self.peek() not in ("", "}"):
            directive = source.take(_DIRECTIVE)
            yield self.directive(directive[1], directive.start()) if directive else self.definition("")
            if self.peek() not in ("", "\n", "}"):
                raise source.expected("the end of the line")
        end = source.at
        while self.unread:
            yield self.instance(*self.unread.pop())
        source.at = end
        self.finish("start", start)
        skip = tree.repeat(tree.choice(self.ignored)) if self.ignored else tree.EMPTY
        before, after = (skip, tree.EMPTY) if self.initial_skip else (tree.EMPTY, skip)
        self.define(_BEFORE, before, start)
        self.define(_AFTER, after, start)
        if not self.ignored:
            return self.scope + "start"
        self.define(_ROOT, tree.chain([self.call("start", start), self.call(_BEFORE, start)]), start)
        return self.scope + _ROOT

    def name(self) -> str:
        self.peek()
        found = self.source.take(_NAME)
        if not found:
            raise self.source.expected("a name")
        return found[0]

    def names(self, closer: str) -> list[str]:
        names = [self.name()]
        while self.accept(","):
            self.source.wiring.spend(1)
            names.append(self.name())
        self.require(closer)
        return names

    def definition(self, change: str) -> Task[None]:
        """A rule, a terminal or a template. `change` is the directive before it, if it replaces or extends another."""
        source = self.source
        self.peek()
        head = source.take(_HEAD)
        if not head:
            raise source.expected("a rule")
        name, at = head[1], head.start()
        parameters = self.names("}") if self.accept("{") else []
        source.take(_PRIORITY)
        options = self.options() if self.accept("[") else {}
        self.require(":")
        is_lexeme = bool(options.keys() & {"lazy", "suffix", "stop", "max_chars"})
        self.in_terminal = _is_terminal(name)
        if parameters:
            if name in self.templates or change or options:
                raise source.malformed("a template is defined once, and takes no options", at)
            self.templates[name] = _Template(parameters, source.at)
        self.bound = dict.fromkeys(parameters, tree.NOTHING)
        pads, self.pads = self.pads, self.pads and not is_lexeme
        body = self.with_options((yield self.alternatives()), options, at)
        self.pads, self.bound = pads, {}
        if change:
            earlier = source.rules.pop(self.scope + name, None)
            if earlier is None:
                raise source.malformed(f"%{change} needs an earlier definition of {brief(name)}", at)
            body = tree.choice([earlier.body, body]) if change == "extend" else body
        if not parameters:
            self.define(name, self.padded(body) if is_lexeme else body, at)

    def options(self) -> dict[str, Any]:
        options: dict[str, Any] = {}
        self.in_terminal = True
        while not options or self.accept(","):
            name = self.name()
            options[name] = None
            if self.accept("="):
                self.peek()
                number = self.source.take(_NUMBER)
                options[name] = number[0] if number else self.simple()
                if options[name] is None:
                    raise self.source.expected("the option's value")
        self.require("]")
        return options

    def directive(self, name: str, at: int) -> Task[None]:
        if name in ("override", "extend"):
            yield self.definition(name)
        elif name == "ignore":
            self.in_terminal = True
            self.ignored.append((yield self.alternatives()))
        elif name == "import":
            self.imports(at)
        elif name in ("llguidance", "grammar_options"):
            for option, value in self.json_object().items():
                if option == "allow_initial_skip" and isinstance(value, bool):
                    self.initial_skip = value
                elif option != "no_forcing" and value is not False:
                    raise UnsupportedError(f"the option {brief(option)} is not supported", self.source.where(at))
        else:
            raise UnsupportedError(f"the directive {brief('%' + name)} is not supported", self.source.where(at))

    def imports(self, at: int) -> None:
        source = self.source
        self.peek()
        path = source.take(_PATH)
        if not path:
            raise source.expected("what to import")
        if self.accept("("):
            library, wanted = path[0], [(name, name) for name in self.names(")")]
        else:
            library, _, name = path[0].rpartition(".")
            wanted = [(name, self.name() if self.accept("->") else name)]
        if library != "common":
            hint = "Copy the definitions into the grammar"
            raise UnsupportedError("only `common` can be imported; no file is read", source.where(at), hint)
        for name, alias in wanted:
            if name not in COMMON:
                raise source.malformed(f"`common` has no terminal {brief(name)}", at)
            self.define(alias, self.regex(COMMON[name], "", at), at)

    def goes_on(self, operator: str) -> bool:
        """Take the operator, which may begin a later line."""
        source, at = self.source, self.source.at
        source.take(_BLANK)
        if self.accept(operator):
            return True
        source.at = at
        return False

    def alternatives(self) -> Task[Node]:
        source = self.source
        options: list[Node] = []
        while not options or self.goes_on("|"):
            sides = [(yield self.sequence())]
            at = source.at
            while self.goes_on("&"):
                sides.append((yield self.sequence()))
            if self.accept("->"):
                self.name()
            options.append(self.applied(expr.both, sides, "&", at) if len(sides) > 1 else sides[0])
        return tree.alternatives(options)

    def applied(self, operator: Callable[..., bytes], parts: list[Node], name: str, at: int) -> Node:
        if not self.in_terminal:
            raise self.source.malformed(f"{name} may only be used in a terminal", at)
        return Applied(operator, parts, name, self.source.where(at))

    def sequence(self) -> Task[Node]:
        source = self.source
        parts: list[Node] = []
        while True:
            source.wiring.spend(2)
            if self.groups:
                source.take(_BLANK)
            negated = self.accept("~")
            char, at = self.peek(), source.at
            part: Node | None
            if char in ("(", "["):
                source.descend()
                source.at += 1
                self.groups += 1
                inner: Node = yield self.alternatives()
                source.take(_BLANK)
                self.require(")" if char == "(" else "]")
                self.groups -= 1
                source.depth -= 1
                part = inner if char == "(" else tree.repeat(inner, 0, 1)
            elif char in ("%", "<", "@"):
                part = self.padded((yield self.extension(char)))
            elif (name := _NAME.match(source.text, at)) and _ARGUMENTS.match(source.text, name.end()):
                part = yield self.template_use()
            else:
                part = self.simple()
            if part is None:
                if negated:
                    raise source.expected("something to negate")
                return tree.chain(parts)
            part = self.repeated(self.applied(expr.negate, [part], "~", at) if negated else part)
            while times := source.take(_TIMES):
                least, most = self.count(times[1]), self.count(times[2] or times[1])
                part = self.repeated(self.counted(part, least, most, times.start()))
            parts.append(part)

    def padded(self, lexeme: Node) -> Node:
        """The lexeme with what `%ignore` allows beside it."""
        if self.in_terminal or not self.pads:
            return lexeme
        return tree.chain([Call(self.scope + _BEFORE), lexeme, Call(self.scope + _AFTER)])

    def simple(self) -> Node | None:
        """A string, a range, a regex or a name, if one is next."""
        source = self.source
        char, at = self.peek(), source.at
        if char in ('"', "'"):
            return self.padded(self.string_or_range())
        if char == "/":
            found = source.take(_REGEX)
            if not found:
                raise source.malformed("this regex is not closed", at)
            return self.padded(self.regex(found[1], found[2], at))
        name = source.take(_NAME)
        if not name:
            return None
        if name[0] in self.bound:
            return self.bound[name[0]]
        if _is_terminal(name[0]):
            return self.padded(self.call(name[0], at))
        if self.in_terminal:
            raise source.malformed(f"a terminal cannot use the rule {brief(name[0])}", at)
        return self.call(name[0], at)

    def string(self) -> tuple[str, bool]:
        """The next string, and whether it ignores case."""
        source = self.source
        self.peek()
        found = source.take(_STRING)
        if not found:
            raise source.malformed("expected a string that closes on this line")

        def unescape(escape: re.Match[str]) -> str:
            source.wiring.spend(1)
            if escape[1] in "xuU":
                raise source.malformed(f"\\{escape[1]} takes a code point in hex digits", found.start())
            return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _ESCAPES.get(escape[1], escape[0])

        text = _ESCAPE.sub(unescape, found[1] or found[2] or "")
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"), bool(found[3])

    def string_or_range(self) -> Node:
        at = self.source.at
        text, caseless = self.string()
        if self.accept(".."):
            last, also_caseless = self.string()
            if len(text) != 1 or len(last) != 1 or text > last or caseless or also_caseless:
                raise self.source.malformed("a range runs from one character up to another", at)
            return Lexeme(expr.chars([(ord(text), ord(last))]))
        return self.regex(re.escape(text), "i", at) if caseless else tree.literal(text)

    def template_use(self) -> Task[Node]:
        source, at = self.source, self.source.at
        source.descend()
        template = self.name()
        self.require("{")
        arguments: list[Node] = []
        while not arguments or self.accept(","):
            source.wiring.spend(2)
            self.peek()
            name = _NAME.match(source.text, source.at)
            nested = name and _ARGUMENTS.match(source.text, name.end())
            argument = (yield self.template_use()) if nested else self.simple()
            if argument is None:
                raise source.expected("a template's argument")
            arguments.append(argument)
        self.require("}")
        source.depth -= 1
        key = (template, tuple(tuple(part.parts) if type(part) is tree.Chain else part for part in arguments))
        if key not in self.instances:
            self.instances[key] = f"{template}{{{len(self.instances) + 1}}}"
            self.unread.append((self.instances[key], template, arguments, at))
        return self.call(self.instances[key], at)

    def instance(self, name: str, template_name: str, arguments: list[Node], at: int) -> Task[None]:
        """Read a template's body again, with its parameters bound."""
        source = self.source
        template = self.templates.get(template_name)
        if template is None or len(template.parameters) != len(arguments):
            raise source.malformed(f"no template {brief(template_name)} takes {len(arguments)} arguments", at)
        self.bound = dict(zip(template.parameters, arguments, strict=True))
        self.in_terminal = False
        source.at = template.body_at
        self.define(name, (yield self.alternatives()), template.body_at)
        source.wiring.spend((source.at - template.body_at) // 8)

    def extension(self, char: str) -> Task[Node]:
        """A token, or a `%json`, `%lark` or `%regex` block."""
        source, at = self.source, self.source.at
        directive = source.take(_DIRECTIVE)
        kind = directive[1] if directive else char
        if kind == "regex":
            match list(self.json_object().items()):
                case [("substring_chars", str(text))]:
                    return self.substrings(text, at)
                case [("substring_chunks", list(chunks))] if all(isinstance(chunk, str) for chunk in chunks):
                    return self.substrings(chunks, at)
            raise UnsupportedError("%regex takes substring_chars or substring_chunks", source.where(at))
        if self.in_terminal:
            raise source.malformed("a terminal holds only text", at, "Move this to a rule")
        if kind == "<":
            return self.token()
        if kind == "json" and self.schemas:
            schema = self.json_object()
            try:
                part = self.schemas(schema)
            except ConstraintError as error:
                raise error.at(source.where(at)) from None
            source.wiring.spend(len(part.edges) // 16)
            return Embedded(part, source.where(at))
        if kind == "lark":
            source.descend()
            self.require("{")
            scope = f"{source.at} {len(source.rules)} "
            root = yield Lark(source, self.schemas, scope, self.pads or None).grammar()
            self.require("}")
            source.depth -= 1
            return Call(root)
        raise UnsupportedError(f"{brief(directive[0] if directive else char)} is not supported here", source.where(at))

    def json_object(self) -> dict[str, Any]:
        source = self.source
        source.take(_BLANK)
        start, depth = source.at, source.depth
        if self.peek() != "{":
            raise source.expected("a JSON object")
        for part in _JSON_PART.finditer(source.text, start):
            source.wiring.spend(1)
            if part[0] in ("{", "["):
                source.descend()
            elif part[0] in ("}", "]"):
                source.depth -= 1
                if source.depth == depth:
                    break
        try:
            value, source.at = json.JSONDecoder().raw_decode(source.text, start)
        except json.JSONDecodeError as error:
            raise source.malformed(f"invalid JSON: {error.msg}", error.pos) from None
        except (ValueError, RecursionError):
            raise source.malformed("this JSON is too deep, or holds too long a number", start) from None
        return dict(value)
