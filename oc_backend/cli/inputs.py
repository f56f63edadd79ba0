"""Reads the files that the command is given."""

from __future__ import annotations

import base64
import io
import json
import re
import sys
from argparse import Namespace
from functools import cached_property
from pathlib import Path
from typing import Any

from oc_backend import Compiler, Constraint, ConstraintError, Limits, MalformedError, Vocabulary
from oc_backend.cli.requests import is_from_client
from oc_backend.compiling import sources
from oc_backend.compiling.settings import read_settings
from oc_backend.frontends.json_schema.options import SERVED

_SUFFIXES = {".gbnf": "grammar", ".ebnf": "grammar", ".lark": "grammar", ".regex": "regex", ".re": "regex"}


def read_text(name: str) -> str:
    """The file's text, with any byte-order mark and CRLF gone."""
    try:
        data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except OSError as error:
        raise MalformedError(error.strerror or "cannot be read", name) from None
    except UnicodeDecodeError as error:
        raise MalformedError(f"byte {error.start} is not {error.encoding}", name, "Save the file as UTF-8") from None


def read_json(name: str | None) -> Any:
    if name is None:
        return None
    return _parse(name, read_text(name), Limits())


def _parse(name: str, text: str, limits: Limits) -> Any:
    try:
        return sources.parse(text, limits)
    except ConstraintError as error:
        raise error.at(name) from None


def _kind_of(name: str, text: str, limits: Limits, is_json: bool) -> str:
    suffix = Path(name).suffix.lower()
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    if is_json or suffix == ".json" or re.match(r'\s*(\{\s*["}]|\[\s*["{]|(true|false)\s*$)', text):
        document = _parse(name, text, limits)
        if is_from_client(document):
            hint = "Give the constraint inside it, or use `oc-backend compile`"
            raise MalformedError("this is a request or a part of one, not a constraint", name, hint)
        if isinstance(document, dict) and (document.get("type") == "structural_tag" or "structures" in document):
            return "structural_tag"
        return "choice" if isinstance(document, list) else "json_schema"
    if re.search(r"::=|^\s*\??start\s*:", text, re.MULTILINE):
        return "grammar"
    raise MalformedError("cannot tell what kind of constraint this is", name, "Give --kind")


class Loader:
    """Compiles files with the command's options, and under the limits in OC_SETTINGS."""

    def __init__(self, arguments: Namespace, vocabulary: Vocabulary | None = None) -> None:
        limits, options = read_settings()
        chosen = {"whitespace": arguments.whitespace, "property_order": arguments.property_order}
        options |= {name: value for name, value in chosen.items() if value}
        options |= {"additional_properties": False} if arguments.closed else {}
        options |= {"narrow": True} if arguments.narrow else {}
        self.compiler = Compiler(vocabulary, limits=limits, **options)
        self._options = options
        self.kind = arguments.kind
        self.rules = [read_json(arguments.extensions), read_json(arguments.imports)]

    @cached_property
    def served(self) -> Compiler:
        """With a server's defaults, for what clients send."""
        return Compiler(limits=self.compiler.limits, **{**SERVED, **self._options})

    def load(self, name: str) -> Constraint:
        return self.compile(name, read_text(name))

    def compile(self, name: str, text: str, in_log: bool = False) -> Constraint:
        compiler = self.served if in_log else self.compiler
        kind = self.kind or _kind_of(name, text, compiler.limits, is_json=in_log)
        if self.kind in ("json_schema", "structural_tag", "choice"):
            _parse(name, text, compiler.limits)
        if kind == "json_schema":
            return compiler.json_schema(text, *self.rules)
        self.refuse_rules(f"a {kind}", name)
        return compiler.compile(kind, text.removesuffix("\n") if kind == "regex" else text)

    def refuse_rules(self, what: str, name: str) -> None:
        if self.rules != [None, None]:
            raise MalformedError(f"--extensions and --imports go with a JSON Schema, and this is {what}", name)


def read_vocabulary(arguments: Namespace) -> Vocabulary | None:
    name = arguments.tokenizer or arguments.vocabulary
    try:
        if arguments.tokenizer:
            from transformers import AutoTokenizer

            return Vocabulary.from_tokenizer(AutoTokenizer.from_pretrained(name))
        if name is None:
            return None
        given = read_json(name)
        if not isinstance(given, dict) or not {"tokens", "eos_ids"} <= given.keys():
            raise ValueError('expected {"tokens": [base64, ...], "eos_ids": [...]}')
        tokens = [base64.b64decode(token, validate=True) for token in given["tokens"]]
        return Vocabulary(tokens, given["eos_ids"], given.get("special_ids", ()))
    except ConstraintError:
        raise
    except ImportError:
        raise MalformedError("--tokenizer needs transformers", name, "Install the transformers extra") from None
    except (OSError, TypeError, ValueError) as error:
        raise MalformedError(str(error).strip().splitlines()[0], name) from None
