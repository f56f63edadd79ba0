"""Reads Lark, with the additions of llguidance and xgrammar: tokens, `%json`, `%lark`, `&`, `~` and rule options.

A terminal's definition becomes a rule like any other. Where it matters how text is cut into terminals, each use of one
in a rule is marked as a `Terminal`, for `ignoring`, `margins` and `lazy` to work on.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from oc_backend.errors import ConstraintError, UnsupportedError
from oc_backend.frontends import regex
from oc_backend.frontends.ebnf import tree
from oc_backend.frontends.ebnf.dialect import Dialect, Source
from oc_backend.frontends.ebnf.folding import Folder, not_regular
from oc_backend.frontends.ebnf.lark.common import COMMON, words_of
from oc_backend.frontends.ebnf.lark.ignoring import Ignoring
from oc_backend.frontends.ebnf.lark.margins import Closing, Opening
from oc_backend.frontends.ebnf.lark.parametric import Parametric
from oc_backend.frontends.ebnf.tree import Applied, Call, Embedded, Lexeme, Node, Substring, Task, Terminal, Tokens
from oc_backend.frontends.wiring import brief
from oc_backend.grammar import expr
from oc_backend.grammar.form import Grammar

Schemas: TypeAlias = Callable[[Any], Grammar]

_COMMENT = r"(?:#|//)[^\n]*+"
_BLANK = re.compile(rf"(?:\s++|{_COMMENT})*+")
_SPACE = re.compile(rf"(?:[^\S\n]++|\\[ \t]*+\n|{_COMMENT})*+")
_WORD = r"[A-Za-z_](?:\w|-(?!>))*+"
_NAME = re.compile(_WORD, re.ASCII)
_HEAD = re.compile(rf"[?!]{{0,2}}({_WORD})", re.ASCII)
_PRIORITY = re.compile(r"\.-?[0-9]++")
_DIRECTIVE = re.compile(r"%(\w++)")
_PATH = re.compile(r"[\w.]++")
_STRING = re.compile(r"""(?:"((?:[^"\\\n]|\\.)*+)"|'((?:[^'\\\n]|\\.)*+)')(i(?!\w))?""")
_REGEX = re.compile(r"/((?:[^/\\]|\\.)++)/([imslux]*+)", re.DOTALL)
_TIMES = re.compile(r"~[ \t]*+([0-9]++)(?:[ \t]*+\.\.[ \t]*+([0-9]++))?")
_TEMPLATE_USE = re.compile(rf"(?a:{_WORD})[ \t]*+\{{(?!\s*+[0-9,}}])")
_NUMBER = re.compile(r"[0-9][0-9.eE+-]*+")
_ESCAPE = re.compile(r"\\(x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|U00(?:0[0-9A-Fa-f]|10)[0-9A-Fa-f]{4}|.)")
_ESCAPES = dict(zip("nrtfb\"'\\/", "\n\r\t\f\b\"'\\/", strict=True))
_GRAMMAR_NAME = re.compile(r"@([\w-]++)", re.ASCII)
_CUTS_MATTER = re.compile(r"%ignore|[\[,][\s\\]*+(?:lazy|stop|suffix)\b")
# A rule with one of these options is read as one terminal.
_ONE_TERMINAL = {"lazy", "suffix", "stop", "max_chars", "max_tokens", "temperature"}


@dataclass
class Shared:
    """What the grammars of one request share: the top one, those nested in it, and those of a list."""

    schemas: Schemas
    marks_terminals: bool
    named: dict[str, str] = field(default_factory=dict)  # the rule for each `@name`
    called: set[str] = field(default_factory=set)  # those of them that are used
    has_lazy: bool = False


def cuts_matter(text: str) -> bool:
    """Whether the text may have ignored text or lazy terminals. If not, any way to cut the output will do."""
    return any(word in text for word in ("%ignore", "lazy", "stop", "suffix")) and bool(_CUTS_MATTER.search(text))


class _Template(NamedTuple):
    parameters: list[str]
    body_at: int


def _is_terminal(name: str) -> bool:
    return name.lstrip("_")[:1].isupper()


class Lark(Dialect):
    def __init__(self, source: Source, shared: Shared, scope: str = "", followed: bool = True) -> None:
        super().__init__(source, _SPACE, regex.Flavour.LARK, scope)
        self.shared = shared
        self.followed = followed  # more output may come after this grammar's
        self.marks = shared.marks_terminals
        self.terminals: dict[Any, Terminal] = {}  # by what they read, so that equal ones are one
        self.subgrammars: list[Terminal] = []
        self.ignored: list[Node] = []
        self.settings = {"allow_initial_skip": False, "ignore_once": False, "no_forcing": False}
        self.parametric = Parametric(self)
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
        self.parametric.make_instances()
        self.finish("start", start)
        if self.marks:
            self.define("%start", self.with_ignored(Call(self.scope + "start"), start), start)
        return self.scope + ("%start" if self.marks else "start")

    def with_ignored(self, root: Node, at: int) -> Node:
        """Resolve every terminal, and return the root with ignored text where it may stand."""
        rules, wiring = self.source.rules, self.source.wiring
        folder = Folder(rules, wiring)
        ignored = folder.text_folder.node(tree.choice(self.ignored))
        if type(ignored) is not Lexeme:
            raise not_regular("%ignore", self.source.where(at))
        ignoring = Ignoring(ignored.expression, self.settings["ignore_once"], wiring)
        for terminal in self.terminals.values():
            ignoring.resolve(terminal, folder)
        for terminal in self.subgrammars:
            terminal.pad = ignoring.pad(regex.charsets.ALL)
        if not ignoring.starts:
            return root
        root = tree.run(Closing(rules, ignoring.pad(()), self.followed, wiring).last(root))
        return root if self.settings["allow_initial_skip"] else Opening(rules, wiring).whole(root)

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
        is_parametric = self.accept("::")
        if is_parametric:
            self.require("_")
        parameters = self.names("}") if self.accept("{") else []
        if source.take(_PRIORITY):
            source.wiring.note(source.where(at), "a priority has no effect, since every reading is followed")
        options = self.options() if self.accept("[") else {}
        self.require(":")
        self.check_options(options, _ONE_TERMINAL, at)
        is_one_terminal = not _ONE_TERMINAL.isdisjoint(options)
        self.in_terminal = _is_terminal(name)
        if is_parametric:
            if name in self.parametric.rules or change or parameters or is_one_terminal or self.in_terminal:
                raise source.malformed("a parametric rule is defined once, in lower case, and only takes captures", at)
            self.parametric.inside = True
            self.parametric.rules[name] = self.rule(name, (yield self.alternatives()), at)
            self.parametric.inside = False
            return
        if parameters:
            if name in self.templates or change or options:
                raise source.malformed("a template is defined once, and takes no options", at)
            self.templates[name] = _Template(parameters, source.at)
        self.bound = dict.fromkeys(parameters, tree.NOTHING)
        marks, self.marks = self.marks, self.marks and not is_one_terminal
        body = yield self.alternatives()
        self.marks, self.bound = marks, {}
        if is_one_terminal:
            body = self.one_terminal(body, options, at)
        if change:
            earlier = source.rules.pop(self.scope + name, None)
            if earlier is None:
                raise source.malformed(f"%{change} needs an earlier definition of {brief(name)}", at)
            body = tree.choice([earlier.body, body]) if change == "extend" else body
        if not parameters:
            self.define(name, body, at)

    def one_terminal(self, body: Node, options: dict[str, Any], at: int) -> Node:
        """The body of a rule whose options make it one terminal. An empty `stop` lets it run to the end."""
        ends = [options[name] for name in ("stop", "suffix") if name in options]
        if len(ends) > 1 or not all(isinstance(end, Node) for end in ends):
            raise self.source.malformed("a rule takes one stop or one suffix: a string, a regex or a terminal", at)
        ending = ends[0] if ends else tree.EMPTY
        ends_in_token = type(body) is tree.Chain and type(body.parts[-1]) is Tokens  # No text can run past that.
        is_lazy = ending is not tree.EMPTY or ("lazy" in options and not ends_in_token)
        body = self.within_limits(tree.chain([body, ending]), options, at)
        if not is_lazy or body is tree.EMPTY:
            return self.marked(body, at)
        if self.in_terminal:  # As a part of other terminals, it has no rivals.
            return Applied(tree.shortest, [body], "lazy", self.source.where(at))
        self.shared.has_lazy = True
        stop = ending if "stop" in options and ending is not tree.EMPTY else None
        terminal = Terminal(body, self.source.where(at), lazy=True, stop=stop)
        return self.terminals.setdefault(terminal, terminal)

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
            settings = self.source.json()
            if not isinstance(settings, dict):
                raise self.source.malformed(f"%{name} takes a JSON object", at)
            for option, value in settings.items():
                if option in self.settings and isinstance(value, bool):
                    self.settings[option] = value
                elif value is not False:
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
            option = self.applied(expr.both, sides, "&", at) if len(sides) > 1 else sides[0]
            at = source.at
            options.append(self.parametric.conditional(option, at) if self.accept("%if") else option)
        words = tree.word_list([each.body if type(each) is Terminal and not each.lazy else each for each in options])
        return self.marked(words, at) if words else tree.choice(options)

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
            char = self.peek()
            part = (yield self.compound(char)) if self.is_compound(char) else self.simple()
            if part is None:
                return tree.chain(parts)
            part = self.repeated(part)
            while times := source.take(_TIMES):
                least, most = self.count(times[1]), self.count(times[2] or times[1])
                part = self.repeated(self.counted(part, least, most, times.start()))
            parts.append(part)

    def is_compound(self, char: str) -> bool:
        """Whether what comes next, and starts with this character, may hold other parts."""
        text, at = self.source.text, self.source.at
        if char in ("(", "[", "~", "<", "@") or (char == "%" and not text.startswith("%if", at)):
            return True
        return bool(_TEMPLATE_USE.match(text, at))

    def compound(self, char: str) -> Task[Node]:
        source, at = self.source, self.source.at
        if char in "%<@":
            return (yield from self.extension(char))
        if char not in "([~":
            return (yield from self.template_use())
        source.descend()
        source.at += 1
        if char == "~":
            was_in_terminal, self.in_terminal = self.in_terminal, True
            inner = (yield self.compound(self.peek())) if self.is_compound(self.peek()) else self.simple()
            if inner is None:
                raise source.expected("something to negate")
            self.in_terminal = was_in_terminal
            part = self.marked(Applied(expr.negate, [inner], "~", source.where(at)), at)
        else:
            self.groups += 1
            inner = yield self.alternatives()
            source.take(_BLANK)
            self.require(")" if char == "(" else "]")
            self.groups -= 1
            part = inner if char == "(" else tree.repeat(inner, 0, 1)
        source.depth -= 1
        return part

    def marked(self, body: Node, at: int) -> Node:
        """The body as one terminal of a rule."""
        if self.in_terminal or not self.marks or body is tree.EMPTY:
            return body
        key = body.name if type(body) is Call else body.expression if type(body) is Lexeme else id(body)
        if key not in self.terminals:
            self.terminals[key] = Terminal(body, self.source.where(at))
        return self.terminals[key]

    def subgrammar(self, root: str) -> Node:
        """Another grammar as one terminal. It has ignored text of its own, and may not have been read yet."""
        if not self.marks:
            return Call(root)
        self.subgrammars.append(Terminal(Call(root)))
        return self.subgrammars[-1]

    def simple(self) -> Node | None:
        """A string, a range, a regex or a name, if one is next."""
        source = self.source
        char, at = self.peek(), source.at
        if char in ('"', "'"):
            return self.marked(self.string_or_range(), at)
        if char == "/":
            found = source.take(_REGEX)
            if not found:
                raise source.malformed("this regex is not closed", at)
            return self.marked(self.regex(found[1], found[2], at), at)
        name = source.take(_NAME)
        if not name:
            return None
        if name[0] in self.bound:
            return self.bound[name[0]]
        if _is_terminal(name[0]):
            return self.marked(self.call(name[0], at), at)
        if self.in_terminal:
            raise source.malformed(f"a terminal cannot use the rule {brief(name[0])}", at)
        return self.parametric.call(name[0], at) if self.accept("::") else self.call(name[0], at)

    def string(self) -> tuple[str, bool]:
        """The next string, and whether it ignores case."""
        source = self.source
        self.peek()
        found = source.take(_STRING)
        if not found:
            raise source.malformed("expected a string that closes on this line")
        text = found[1] or found[2] or ""
        if text.isascii() and "\\" not in text:
            return text, bool(found[3])

        def unescape(escape: re.Match[str]) -> str:
            source.wiring.spend(1)
            if escape[1] in "xuU":
                raise source.malformed(f"\\{escape[1]} takes a code point in hex digits", found.start())
            return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _ESCAPES.get(escape[1], escape[0])

        text = _ESCAPE.sub(unescape, text)
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"), bool(found[3])

    def string_or_range(self) -> Node:
        at = self.source.at
        text, caseless = self.string()
        if self.accept(".."):
            last, also_caseless = self.string()
            if len(text) != 1 or len(last) != 1 or text > last or caseless or also_caseless:
                raise self.source.malformed("a range runs from one character up to another", at)
            return Lexeme(expr.chars([(ord(text), ord(last))]))
        return self.regex(re.escape(text), "i", at) if caseless else tree.written(text)

    def template_use(self) -> Task[Node]:
        source, at = self.source, self.source.at
        source.descend()
        template = self.name()
        self.require("{")
        arguments: list[Node] = []
        while not arguments or self.accept(","):
            source.wiring.spend(2)
            self.peek()
            nested = _TEMPLATE_USE.match(source.text, source.at)
            argument = (yield self.template_use()) if nested else self.simple()
            if argument is None:
                raise source.expected("a template's argument")
            arguments.append(argument)
        self.require("}")
        source.depth -= 1
        key = (template, tuple(part if type(part) is Terminal else repr(part) for part in arguments))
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
        """A token, another grammar, or a `%json`, `%lark` or `%regex` block."""
        source, at = self.source, self.source.at
        directive = source.take(_DIRECTIVE)
        kind = directive[1] if directive else char
        if kind == "regex":
            return self.marked(self.substring(at), at)
        if self.in_terminal:
            raise source.malformed("a terminal holds only text", at, "Move this to a rule")
        if kind == "<":
            return self.marked(self.token(), at)
        if kind == "json":
            return self.marked(self.schema(at), at)
        if kind == "lark":
            source.descend()
            self.require("{")
            root = yield Lark(source, self.shared, f"{self.scope}{source.at} {len(source.rules)} ").grammar()
            self.require("}")
            source.depth -= 1
            return self.subgrammar(root)
        if name := source.take(_GRAMMAR_NAME):
            if name[1] not in self.shared.named:
                hint = 'Send {"grammars": [...]} with one of that name, or write it here with %json or %lark'
                raise source.malformed(f"no grammar is named {brief(name[1])}", at, hint)
            self.shared.called.add(self.shared.named[name[1]])
            return self.subgrammar(self.shared.named[name[1]])
        raise UnsupportedError(f"{brief(directive[0] if directive else char)} is not supported here", source.where(at))

    def substring(self, at: int) -> Substring:
        fields = self.source.json()
        given = [pair for pair in fields.items() if pair[1] is not None] if isinstance(fields, dict) else []
        name, value = given[0] if len(given) == 1 else ("", None)
        if name == "substring_chars" and isinstance(value, str):
            return Substring(value)
        if name == "substring_words" and isinstance(value, str):
            return Substring(words_of(value))
        if name == "substring_chunks" and isinstance(value, list) and set(map(type, value)) <= {str}:
            return Substring(tuple(value))
        detail = "%regex takes one of substring_chars, substring_words and substring_chunks"
        raise UnsupportedError(detail, self.source.where(at))

    def schema(self, at: int) -> Embedded:
        source = self.source
        schema = source.strict_json()
        try:
            part = self.shared.schemas(schema)
        except ConstraintError as error:
            raise error.at(source.where(at)) from None
        source.wiring.spend(part.edge_count // 6)
        return Embedded(part, source.where(at))
