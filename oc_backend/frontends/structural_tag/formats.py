"""Draws each format of a structural tag between two states.

A format's contents are put on a list, not drawn at once, so depth costs no stack. Free text stops at the end of the
nearest tag around it, which therefore travels with each entry.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from oc_backend.errors import ConstraintError, MalformedError, UnsupportedError
from oc_backend.frontends import ebnf, regex
from oc_backend.frontends.fields import Fields
from oc_backend.frontends.structural_tag.arguments import Arguments
from oc_backend.frontends.wiring import Token, Wiring, brief, without
from oc_backend.grammar.expr import UNBOUNDED
from oc_backend.grammar.form import SKIP
from oc_backend.grammar.terminals import Encoding, Pattern, Role, Terminal

_MARKER = re.compile(r"(?<![?P])<[^<>\[\]()]{1,100}>|\\\[[^\[\]()]{1,100}\]")  # in a pattern: <\|end\|> or \[CALL\]
_ESCAPE = re.compile(r"\\(\W)")


class Ends(NamedTuple):
    """What closes a tag: one of some strings, or a token."""

    strings: Sequence[str] = ()
    tokens: Sequence[Token] = ()

    @property
    def markers(self) -> list[str]:
        return [text for text in self.strings if text]


class Place(NamedTuple):
    source: int
    target: int
    ends: Ends


class Formats:
    def __init__(self, wiring: Wiring, arguments: Arguments) -> None:
        self.wiring = wiring
        self.grammar = wiring.grammar
        self.arguments = arguments
        self.pending: list[tuple[Fields, Place]] = []
        self.grammars: dict[str, int] = {}
        self.free_text: Callable[..., tuple[dict[str, int], int]] = wiring.dispatch  # draws the text around triggers

    def draw(self, document: Fields) -> int:
        """Draw the whole document, and return its rule."""
        root = self.grammar.rule(document.where)
        place = Place(*self.grammar.ends(root), Ends())
        if document.values.get("x-oc") is not None:
            self.settings(document.child("x-oc"))
        if document.values.get("format") is None and "structures" in document.values:
            self.triggered(document, document.each("structures", document.inner), place, legacy=True)
        else:
            self.pending.append((document.child("format"), place))
        while self.pending:
            fields, place = self.pending.pop()
            method, known = _FORMATS[_type(fields)]
            fields.only(known)
            method(self, fields, place)
        return root

    def settings(self, fields: Fields) -> None:
        fields.only(("special_tokens",))
        if spellings := fields.each("special_tokens", fields.as_marker, required=False):
            self.grammar.names += spellings
            self.free_text = partial(self.wiring.dispatch, roles=Role.SPELLS_TOKENS)

    def read(self, place: Place, symbol: int) -> None:
        self.grammar.edge(place.source, symbol, place.target)

    def const_string(self, fields: Fields, place: Place) -> None:
        self.read(place, self.wiring.literal(fields.text("value")))

    def json_schema(self, fields: Fields, place: Place) -> None:
        self.read(place, self.arguments.rule(fields, "json_schema", ends=place.ends.markers))

    def qwen_xml_parameter(self, fields: Fields, place: Place) -> None:
        self.read(place, self.arguments.rule(fields, "json_schema", "qwen_xml", place.ends.markers))

    def regex(self, fields: Fields, place: Place) -> None:
        pattern = fields.text("pattern")
        self.wiring.spend(len(pattern))
        try:
            expression = regex.parse(pattern, self.wiring.limits)
        except ConstraintError as error:
            raise error.at(f"{fields.where}/pattern") from None
        self.wiring.spend(len(expression) // 64)
        # Engines write a model's markers into patterns too.
        markers = [_ESCAPE.sub(r"\1", marker) for marker in _MARKER.findall(pattern)]
        self.grammar.names += markers
        self.read(place, self.grammar.pattern(expression, roles=Role.SPELLS_TOKENS if markers else 0))

    def ebnf(self, fields: Fields, place: Place) -> None:
        text = fields.text("grammar")
        if fields.values.get("syntax") not in (None, "ebnf", "lark"):
            raise fields.malformed("syntax", '"ebnf" or "lark"')
        if text not in self.grammars:
            try:
                self.grammars[text] = ebnf.add(self.wiring, text, self.arguments.json)
            except ConstraintError as error:
                raise error.at(f"{fields.where}/grammar") from None
        self.read(place, self.grammars[text])

    def any_text(self, fields: Fields, place: Place) -> None:
        excludes = [*fields.each("excludes", fields.as_marker, required=False), *place.ends.markers]
        self.wiring.spend(sum(map(len, excludes)))
        most, most_tokens = fields.count("max_chars", UNBOUNDED), fields.count("max_tokens", UNBOUNDED)
        if most_tokens == 0:
            most = 0
        if most_tokens < min(4 * most, UNBOUNDED):  # A character is at most four tokens.
            text = Pattern(without(excludes), Encoding.UTF8, 0, most)
            self.read(place, self.grammar.add(Terminal(text, Role.SPELLS_TOKENS, most_tokens=most_tokens)))
        else:
            self.read(place, self.grammar.pattern(without(excludes), 0, most, Role.SPELLS_TOKENS))

    def token(self, fields: Fields, place: Place) -> None:
        self.read(place, self.grammar.tokens([fields.token("token")]))

    def excluded_tokens(self, fields: Fields, ends: Ends) -> list[Token]:
        return [*fields.each("exclude_tokens", fields.as_token, required=False), *ends.tokens]

    def exclude_token(self, fields: Fields, place: Place) -> None:
        self.read(place, self.grammar.tokens(self.excluded_tokens(fields, place.ends), exclude=True))

    def any_tokens(self, fields: Fields, place: Place) -> None:
        token = self.grammar.tokens(self.excluded_tokens(fields, place.ends), exclude=True)
        self.wiring.repeat(place.source, token, 0, fields.count("max_tokens", UNBOUNDED), place.target, fields.where)

    def sequence(self, fields: Fields, place: Place) -> None:
        elements = fields.each("elements", fields.inner)
        states = [place.source, *(self.grammar.state() for _ in elements[1:]), place.target]
        self.pending += [(part, Place(states[i], states[i + 1], place.ends)) for i, part in enumerate(elements)]

    def either(self, fields: Fields, place: Place) -> None:
        tags = []
        for element in fields.each("elements", fields.inner):
            if _type(element) == "tag":
                tags.append(element)
            else:
                self.pending.append((element, place))
        self.tags(tags, place.source, place.target)

    def optional(self, fields: Fields, place: Place) -> None:
        self.read(place, SKIP)
        self.pending.append((fields.child("content"), place))

    def star(self, fields: Fields, place: Place, skippable: bool = True) -> None:
        first, last = self.wiring.loop(place.source, place.target, skippable)
        self.pending.append((fields.child("content"), Place(first, last, place.ends)))

    def plus(self, fields: Fields, place: Place) -> None:
        self.star(fields, place, skippable=False)

    def repeat(self, fields: Fields, place: Place) -> None:
        least, most = fields.count("min"), UNBOUNDED if fields.values.get("max") == -1 else fields.count("max")
        if least > most:
            raise fields.malformed("max", "-1, or a count that is not below min")
        rule = self.grammar.rule(fields.where)
        self.pending.append((fields.child("content"), Place(*self.grammar.ends(rule), place.ends)))
        self.wiring.repeat(place.source, rule, least, most, place.target, fields.where)

    def tag(self, fields: Fields, place: Place) -> None:
        self.tags([fields], place.source, place.target)

    def tags(self, tags: Sequence[Fields], source: int, target: int) -> None:
        """Any one of the tags."""
        begins = [_delimiter(tag, "begin") for tag in tags]
        after = self.wiring.branch(source, [text for begin in begins for text in begin.strings])
        for tag, begin in zip(tags, begins, strict=True):
            if begin.tokens:
                self.tag_body(tag, self.wiring.step(source, self.grammar.tokens(begin.tokens)), target)
            else:
                self.tag_body(tag, after[begin.strings[0]], target)

    def tag_body(self, tag: Fields, source: int, target: int, legacy: bool = False) -> None:
        """The content and the end of a tag whose beginning has been read."""
        ends = _delimiter(tag, "end")
        closing = self.grammar.state()
        if legacy:
            self.grammar.edge(source, self.arguments.rule(tag, "schema"), closing)
        elif tag.values.get("type") not in (None, "tag"):
            raise tag.malformed("type", '"tag"')
        else:
            tag.only(_FORMATS["tag"][1])
            self.pending.append((tag.child("content"), Place(source, closing, ends)))
        if ends.tokens:
            self.grammar.edge(closing, self.grammar.tokens(ends.tokens), target)
        for text in ends.strings:
            self.grammar.edge(closing, self.wiring.literal(text), target)

    def tags_with_separator(self, fields: Fields, place: Place) -> None:
        first, last = self.wiring.step(place.source, SKIP), self.grammar.state()
        separator = fields.text("separator")
        self.tags(fields.each("tags", fields.inner), first, last)
        self.grammar.edge(last, SKIP, place.target)
        if not fields.flag("stop_after_first"):
            self.grammar.edge(last, self.wiring.literal(separator), first)
        if not fields.flag("at_least_one"):
            self.read(place, SKIP)

    def triggered_tags(self, fields: Fields, place: Place) -> None:
        self.triggered(fields, fields.each("tags", fields.inner), place)

    def triggered(self, fields: Fields, tags: Sequence[Fields], place: Place, legacy: bool = False) -> None:
        triggers = dict.fromkeys(fields.each("triggers", fields.as_marker))
        excludes = [*fields.each("excludes", fields.as_marker, required=False), *place.ends.markers]
        lengths = {len(trigger) for trigger in triggers}
        self.wiring.spend(len(tags) * len(lengths))
        rests: dict[str, list[tuple[str, Fields]]] = {}
        for tag in tags:
            begin = tag.text("begin")
            self.grammar.names.append(begin)
            found = [begin[:length] for length in lengths if length <= len(begin) and begin[:length] in triggers]
            if len(found) != 1:
                raise tag.malformed("begin", f"text that starts with exactly one trigger, not {len(found)}")
            rests.setdefault(found[0], []).append((begin[len(found[0]) :], tag))
        after, resume = self.entries(fields, place, self.free_text, self.wiring.branch, triggers, excludes)
        for trigger, group in rests.items():
            begun = self.wiring.branch(after[trigger], [rest for rest, _ in group])
            for rest, tag in group:
                self.tag_body(tag, begun[rest], resume, legacy)

    def token_triggered_tags(self, fields: Fields, place: Place) -> None:
        triggers, excludes = fields.each("trigger_tokens", fields.as_token), self.excluded_tokens(fields, place.ends)
        wiring = self.wiring
        after, resume = self.entries(fields, place, wiring.token_dispatch, wiring.token_branch, triggers, excludes)
        for tag in fields.each("tags", fields.inner):
            begin = _delimiter(tag, "begin").tokens
            if not begin or begin[0] not in after:
                raise tag.malformed("begin", "a token format that holds one of trigger_tokens, written the same way")
            self.tag_body(tag, after[begin[0]], resume)

    def entries(
        self,
        fields: Fields,
        place: Place,
        dispatch: Callable[..., tuple[dict[Any, int], int]],
        branch: Callable[..., dict[Any, int]],
        triggers: Any,
        excludes: Any,
    ) -> tuple[dict[Any, int], int]:
        """The state after each trigger, and the state where a tag ends. A required first tag has no text before it."""
        loop = not fields.flag("stop_after_first")
        if not fields.flag("at_least_one"):
            return dispatch(place.source, triggers, excludes, loop, place.target)
        first = branch(place.source, triggers)
        if not loop:
            return first, place.target
        later, resume = dispatch(self.grammar.state(), triggers, excludes, loop, place.target)
        after = {trigger: self.wiring.step(state, SKIP) for trigger, state in first.items()}
        for trigger, state in after.items():
            self.grammar.edge(later[trigger], SKIP, state)
        return after, resume

    def dispatch(self, fields: Fields, place: Place) -> None:
        excludes = fields.each("excludes", fields.as_marker, required=False)
        self.rules(fields, place, self.free_text, fields.as_marker, excludes)

    def token_dispatch(self, fields: Fields, place: Place) -> None:
        self.rules(fields, place, self.wiring.token_dispatch, fields.as_token, self.excluded_tokens(fields, Ends()))

    def rules(
        self,
        fields: Fields,
        place: Place,
        dispatch: Callable[..., tuple[dict[Any, int], int]],
        read_trigger: Callable[[Any, str], Token],
        excludes: Sequence[Token],
    ) -> None:
        def pair(value: Any, name: str) -> tuple[Token, Fields]:
            if not isinstance(value, list | tuple) or len(value) != 2:
                raise fields.malformed(name, "a trigger and a format")
            return read_trigger(value[0], f"{name}/0"), fields.inner(value[1], f"{name}/1")

        pairs = fields.each("rules", pair)
        after, resume = dispatch(place.source, dict(pairs), excludes, fields.flag("loop", True), place.target)
        self.pending += [(content, Place(after[trigger], resume, place.ends)) for trigger, content in pairs]


_REPEATS = ("at_least_one", "stop_after_first")
_FORMATS: dict[str, tuple[Callable[[Formats, Fields, Place], None], tuple[str, ...]]] = {
    "tag": (Formats.tag, ("begin", "content", "end")),
    "const_string": (Formats.const_string, ("value",)),
    "json_schema": (Formats.json_schema, ("json_schema", "style", "any_order", "max_whitespace_cnt", "excludes")),
    "qwen_xml_parameter": (Formats.qwen_xml_parameter, ("json_schema", "any_order", "max_whitespace_cnt", "excludes")),
    "regex": (Formats.regex, ("pattern",)),
    "grammar": (Formats.ebnf, ("grammar", "syntax")),
    "any_text": (Formats.any_text, ("excludes", "max_tokens", "max_chars")),
    "sequence": (Formats.sequence, ("elements",)),
    "or": (Formats.either, ("elements",)),
    "optional": (Formats.optional, ("content",)),
    "star": (Formats.star, ("content",)),
    "plus": (Formats.plus, ("content",)),
    "repeat": (Formats.repeat, ("min", "max", "content")),
    "triggered_tags": (Formats.triggered_tags, ("triggers", "tags", "excludes", *_REPEATS)),
    "tags_with_separator": (Formats.tags_with_separator, ("separator", "tags", *_REPEATS)),
    "dispatch": (Formats.dispatch, ("rules", "loop", "excludes")),
    "token": (Formats.token, ("token",)),
    "exclude_token": (Formats.exclude_token, ("exclude_tokens",)),
    "any_tokens": (Formats.any_tokens, ("exclude_tokens", "max_tokens")),
    "token_triggered_tags": (Formats.token_triggered_tags, ("trigger_tokens", "tags", "exclude_tokens", *_REPEATS)),
    "token_dispatch": (Formats.token_dispatch, ("rules", "loop", "exclude_tokens")),
}
# A format without a type is known by the first of these fields that it has.
_TELLING = {
    "begin": "tag",
    "value": "const_string",
    "json_schema": "json_schema",
    "elements": "sequence",
    "triggers": "triggered_tags",
    "separator": "tags_with_separator",
    "min": "repeat",
    "content": "optional",
    "rules": "dispatch",
    "excludes": "any_text",
}


def _type(fields: Fields) -> str:
    name = fields.values.get("type")
    if name is None:
        name = next((name for field, name in _TELLING.items() if field in fields.values), None)
    if not isinstance(name, str):
        raise MalformedError("a format needs a string as its type", fields.where)
    if name not in _FORMATS:
        raise UnsupportedError(f"unknown format type {brief(name)}", fields.where, f"Use one of {', '.join(_FORMATS)}")
    return name


def _delimiter(tag: Fields, name: str) -> Ends:
    value = tag.values.get(name)
    if isinstance(value, dict):
        return Ends(tokens=[tag.child(name).token("token")])
    return Ends(tag.each(name, tag.as_text) if name == "end" and isinstance(value, list) else [tag.text(name)])
