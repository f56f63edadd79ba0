"""A constraint as plain text, which can be hashed or sent to another process, and its way through a front end."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from hashlib import sha256
from time import perf_counter
from typing import Any, NamedTuple

from oc_backend.errors import MalformedError, UnsupportedError
from oc_backend.frontends import choice, ebnf, json_schema, regex, structural_tag
from oc_backend.frontends.json_schema.options import OPTION_NAMES, Options
from oc_backend.frontends.json_schema.plan.plans import NeedsImports
from oc_backend.frontends.json_schema.rules import imports
from oc_backend.grammar.form import Grammar
from oc_backend.limits import Limits

KINDS = ("json_schema", "regex", "choice", "grammar", "structural_tag")


class Source(NamedTuple):
    kind: str
    text: str
    options: Options
    extensions: str = ""
    imports: str = ""  # only for a schema that cannot be compiled apart from them

    def key(self) -> tuple[bytes, str, Options]:
        parts = f"{len(self.text)} {len(self.extensions)} {self.text}{self.extensions}{self.imports}"
        return sha256(parts.encode(errors="surrogatepass")).digest(), self.kind, self.options


class Lowered(NamedTuple):
    kind: str
    grammar: Grammar
    seconds: float
    nbytes: int  # an estimate


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text[:40]} is not a finite number")
    return number


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def parse(text: str, limits: Limits) -> Any:
    try:
        return _DECODER.decode(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        raise MalformedError(f"invalid JSON: {error.msg}", f"line {error.lineno}, column {error.colno}") from None
    except ValueError as error:
        raise MalformedError(f"invalid JSON: {error}") from None
    except RecursionError:
        raise limits.exceeded("nesting") from None


def as_text(document: Any, limits: Limits) -> str:
    """JSON text for a document that is given as text, bytes or Python values."""
    try:
        if isinstance(document, bytes | bytearray):
            document = document.decode(json.detect_encoding(document))
        text = document if isinstance(document, str) else _ENCODER.encode(document)
    except (TypeError, ValueError) as error:
        raise MalformedError(f"not JSON: {error}") from None
    except RecursionError:
        raise limits.exceeded("nesting") from None
    if len(text) > limits.input_bytes:
        raise limits.exceeded("input_bytes")
    return text


def split_settings(schema: Any, options: Options) -> tuple[Any, Options, Any, Any]:
    """A schema without its "x-oc" object, and the options, extensions and imports that the object gives."""
    if not isinstance(schema, dict) or "x-oc" not in schema:
        return schema, options, None, None
    settings = schema["x-oc"]
    if not isinstance(settings, dict):
        raise MalformedError("expected an object", "#/x-oc", keyword="x-oc")
    for name in settings.keys() - {*OPTION_NAMES, "extensions", "imports"}:
        hint = f"Use {', '.join(OPTION_NAMES)}, extensions or imports"
        raise MalformedError(f"unknown field {name[:40]!r}", "#/x-oc", hint, "x-oc")
    options = options.updated({name: settings.get(name) for name in OPTION_NAMES})
    rest = {name: value for name, value in schema.items() if name != "x-oc"}
    return rest, options, settings.get("extensions"), settings.get("imports")


def lower(source: Source, limits: Limits, find: Callable[[Source], Lowered]) -> Lowered:
    """Run the source's front end. `find` lowers the schemas inside it, or has them ready."""

    def inner(schema: Any, options: Options = source.options) -> Grammar:
        schema, options, extensions, given = split_settings(schema, options)
        rules = [as_text(document, limits) if document is not None else "" for document in (extensions, given)]
        try:
            part = find(Source("json_schema", as_text(schema, limits), options, *rules)).grammar
        except NeedsImports:
            raise UnsupportedError('its relations need "imports" in its "x-oc" object') from None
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
    return Lowered(source.kind, grammar, perf_counter() - started, grammar.nbytes())
