"""Structural tags: xgrammar's tree of formats, and the older list of structures and triggers."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from oc_backend.errors import MalformedError
from oc_backend.frontends.json_starts import check_json_starts
from oc_backend.frontends.structural_tag.arguments import Arguments, Schemas
from oc_backend.frontends.structural_tag.fields import Fields
from oc_backend.frontends.structural_tag.formats import Formats
from oc_backend.frontends.wiring import Wiring
from oc_backend.grammar.form import Grammar
from oc_backend.limits import Limits

if TYPE_CHECKING:
    from oc_backend.frontends.json_schema.options import Options

__all__ = ["lower"]


def lower(document: Any, limits: Limits, options: Options, schemas: Schemas) -> Grammar:
    """The grammar of a tag, given as a dict or JSON text. `schemas` lowers a JSON Schema, or finds it in a cache."""
    wiring = Wiring(limits)
    fields = Fields(_parsed(document, limits), "#", 0, wiring)
    if fields.values.get("type") not in (None, "structural_tag"):
        raise fields.malformed("type", '"structural_tag", with the format under "format"')
    wiring.grammar.root = Formats(wiring, Arguments(wiring, options, schemas)).draw(fields)
    check_json_starts(wiring)
    return wiring.grammar


def _parsed(document: Any, limits: Limits) -> Any:
    if not isinstance(document, str | bytes):
        return document
    try:
        return json.loads(document)
    except RecursionError:
        raise limits.exceeded("nesting") from None
    except ValueError as error:
        raise MalformedError(f"invalid JSON: {error}") from None
