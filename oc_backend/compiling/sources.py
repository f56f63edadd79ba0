"""A constraint as plain text, which can be hashed or sent to another process, and its way through a front end."""

from __future__ import annotations

import json
from collections.abc import Callable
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
LONGEST_KEY = 1024


class Source(NamedTuple):
    kind: str
    text: str
    options: Options
    extensions: str = ""
    imports: str = ""  # only for a schema that cannot be compiled apart from them

    def key(self) -> str | bytes:
        """Equal only for equal sources, and never long."""
        lengths = f"{len(self.text)} {len(self.extensions)}"
        whole = f"{self.kind} {self.options!s} {lengths} {self.text}{self.extensions}{self.imports}"
        return whole if len(whole) <= LONGEST_KEY else sha256(whole.encode(errors="surrogatepass")).digest()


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


def lower(source: Source, limits: Limits, find: Callable[[Source], Lowered]) -> Lowered:
    """Run the source's front end. `find` lowers the schemas inside it, or has them ready."""
    finishes = {source.options.finish}

    def inner(schema: Any, options: Options = source.options) -> Grammar:
        schema, options, extensions, given = split_settings(schema, options)
        finishes.add(options.finish)
        rules = [as_text(document, limits) if document is not None else "" for document in (extensions, given)]
        try:
            part = find(Source("json_schema", as_text(schema, limits), options, *rules)).grammar
        except NeedsImports:
            raise UnsupportedError('its rules need "imports" in its "x-oc" object') from None
        imports.read(given, part.imports, limits)
        return part

    started = perf_counter()
    if source.kind == "json_schema":
        extensions = parse(source.extensions, limits) if source.extensions else None
        given = parse(source.imports, limits) if source.imports else None
        grammar = json_schema.lower(parse(source.text, limits), limits, source.options, extensions, given)
    elif source.kind == "regex":
        grammar = regex.lower(source.text, limits)
    elif source.kind == "choice":
        grammar = choice.lower(parse(source.text, limits))
    elif source.kind == "grammar":
        grammar = ebnf.lower(source.text, limits, inner)
    else:
        grammar = structural_tag.lower(parse(source.text, limits), limits, source.options, inner)
    finish = None if finishes == {None} else True in finishes
    return Lowered(source.kind, grammar, perf_counter() - started, grammar.nbytes(), _notes(grammar), finish)


def _notes(grammar: Grammar) -> tuple[str, ...]:
    """Its own, and those of the grammars that it embeds, each after the place where it first does."""
    pieces = grammar.pieces()
    for piece in pieces:
        if piece.notes:
            break
    else:
        return ()
    places = {grammar: ""}
    for piece in pieces:
        for rule, part in piece.parts:
            places.setdefault(part, f"{places[piece]}{piece.origins[rule]}: ")
    return tuple(printable(places[piece] + note) for piece in pieces for note in piece.notes)
