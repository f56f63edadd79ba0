"""What a schema's author evidently meant, where the standard allows more. This is what `narrow` keeps to."""

from __future__ import annotations

import re
from typing import Any

from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.shapes import NULL, Form
from oc_backend.frontends.json_schema.algebra.strings import Language
from oc_backend.frontends.json_schema.read.formats import FORMAT_NAMES, INTEGER_FORMATS
from oc_backend.frontends.json_schema.read.keywords import ARRAY, ASSERTIONS, NUMBER, OBJECT, STRING
from oc_backend.frontends.regex import parse_ecma
from oc_backend.grammar.expr import Expr

_SPEAKS_OF = {name: keyword.groups & (STRING | NUMBER | ARRAY | OBJECT) for name, keyword in ASSERTIONS.items()}
_SPEAKS_OF |= dict.fromkeys(["dependencies", "dependentRequired", "dependentSchemas", "unevaluatedProperties"], OBJECT)
_SPEAKS_OF |= {"unevaluatedItems": ARRAY, "format": 0}
_FORMAT_SPEAKS_OF = dict.fromkeys(FORMAT_NAMES, STRING) | dict.fromkeys(INTEGER_FORMATS, NUMBER)
_ESCAPE_OR_CLASS = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]?", re.DOTALL)


def with_spoken_types(form: Form, given: dict[str, Any]) -> Form:
    """For a schema with no `type`: the types that its keywords speak of are the evident ones."""
    spoken = _FORMAT_SPEAKS_OF.get(str(given.get("format")), 0)
    for keyword in given:
        spoken |= _SPEAKS_OF[keyword]
    if not spoken:
        return form
    evident = Form(
        form.literals & NULL if given.get("nullable") is True else 0,
        form.numbers if spoken & NUMBER else (),
        form.strings if spoken & STRING else (),
        form.arrays if spoken & ARRAY else (),
        form.objects if spoken & OBJECT else (),
    )
    return form._replace(evident=evident)


def whole_match(algebra: Algebra, pattern: str) -> Expr | None:
    """The texts that a well-formed pattern matches as a whole, if that is evidently what it is for.

    It is not if the pattern has an anchor. Nor is it if the pattern matches only single characters or one fixed text,
    which says that the string must hold them.
    """
    syntax = _ESCAPE_OR_CLASS.sub("", pattern)
    if "^" in syntax or "$" in syntax:
        return None
    whole = parse_ecma(f"^(?:{pattern})$", algebra.limits)
    if algebra.is_empty(Language(whole, least=2)) or len(Language(whole).examples(2, algebra.limits)) < 2:
        return None
    return whole
