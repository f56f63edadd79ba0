"""A constraint as plain text, which can be hashed or sent to another process, and its way through a front end."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable
from hashlib import sha256
from time import perf_counter
from typing import Any, NamedTuple

from oc_backend.errors import MalformedError, UnsupportedError, printable
from oc_backend.frontends import choice, ebnf, json_schema, regex, structural_tag
from oc_backend.frontends.json_schema.options import Options
from oc_backend.frontends.json_schema.plan.plans import NeedsImports
from oc_backend.frontends.json_schema.read.settings import split_settings
from oc_backend.frontends.json_schema.rules import imports
from oc_backend.frontends.json_text import parse as parse
from oc_backend.grammar.form import Grammar
from oc_backend.limits import Limits

KINDS = ("json_schema", "regex", "choice", "grammar", "structural_tag")
LONGEST_KEY = 4096  # characters of a text that stands for itself in a key


class Source(NamedTuple):
    kind: str
    text: str
    options: Options
    extensions: str = ""
    imports: str = ""  # only for a schema that cannot be compiled apart from them

    def key(self) -> Hashable:
        """Equal only for equal sources, and never long."""
        kind, text, options, extensions, imports = self
        if len(text) <= LONGEST_KEY and not extensions and not imports:
            return kind, text, options.text
        whole = f"{kind} {options.text} {len(text)} {len(extensions)} {text}{extensions}{imports}"
        return sha256(whole.encode(errors="surrogatepass")).digest()


class Lowered(NamedTuple):
    kind: str
    grammar: Grammar
    seconds: float
    nbytes: int  # an estimate
    notes: tuple[str, ...] = ()
    finish: bool | None = None  # what its schemas' "x-oc" objects say; true if any of them says so


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def as_text(document: Any, limits: Limits) -> str:
    """JSON text for a document that is given as text, bytes or Python values."""
    try:
        if isinstance(document, (bytes, bytearray)):
            document = document.decode(json.detect_encoding(document))
        # Compiled code takes no subclass of `str`, such as an enum.
        text = str.__str__(document) if isinstance(document, str) else _ENCODER.encode(document)
    except (TypeError, ValueError) as error:
        raise MalformedError(f"not JSON: {error}") from None
    except RecursionError:
        raise limits.exceeded("nesting") from None
    if len(text) > limits.input_bytes:
        raise limits.exceeded("input_bytes")
    return text


class _Embedder:
    """Lowers the schemas inside a grammar or a structural tag."""

    def __init__(self, options: Options, limits: Limits, find: Callable[[Source], Lowered]) -> None:
        self._options, self._limits, self._find = options, limits, find
        self.finish = options.finish  # see `Lowered`

    def __call__(self, schema: Any, options: Options | None = None) -> Grammar:
        schema, options, extensions, given = split_settings(schema, options or self._options)
        if options.finish is not None:
            self.finish = self.finish or options.finish
        rules = [as_text(document, self._limits) if document is not None else "" for document in (extensions, given)]
        try:
            part = self._find(Source("json_schema", as_text(schema, self._limits), options, *rules)).grammar
        except NeedsImports:
            raise UnsupportedError('its rules need "imports" in its "x-oc" object') from None
        imports.read(given, part.imports, self._limits)
        return part


def lower(source: Source, limits: Limits, find: Callable[[Source], Lowered]) -> Lowered:
    """Run the source's front end. `find` lowers the schemas inside it, or has them ready."""
    kind, text, options = source.kind, source.text, source.options
    started, finish = perf_counter(), options.finish
    if kind == "json_schema":
        extensions = parse(source.extensions, limits) if source.extensions else None
        given = parse(source.imports, limits) if source.imports else None
        grammar = json_schema.lower(parse(text, limits), limits, options, extensions, given)
    elif kind == "regex":
        grammar = regex.lower(text, limits)
    elif kind == "choice":
        grammar = choice.lower(parse(text, limits))
    else:
        embed = _Embedder(options, limits, find)
        if kind == "grammar":
            grammar = ebnf.lower(text, limits, embed)
        else:
            grammar = structural_tag.lower(parse(text, limits), limits, options, embed)
        finish = embed.finish
    notes = _notes(grammar) if grammar.has_notes() else ()
    return Lowered(kind, grammar, perf_counter() - started, grammar.nbytes(), notes, finish)


def _notes(grammar: Grammar) -> tuple[str, ...]:
    """Its own, and those of the grammars that it embeds, each after the place where it first does."""
    pieces = grammar.pieces()
    places = {grammar: ""}
    for piece in pieces:
        for rule, part in piece.parts:
            places.setdefault(part, f"{places[piece]}{piece.origins[rule]}: ")
    return tuple(printable(places[piece] + note) for piece in pieces for note in piece.notes)
