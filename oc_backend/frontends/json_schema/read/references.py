"""Finds what a reference points to, within the document. Nothing is ever fetched."""

from __future__ import annotations

import re
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from oc_backend.errors import MalformedError, UnsupportedError

LATEST = 2020

_DRAFT = re.compile(r"json-schema\.org/(?:draft-0(\d)|draft/(2019|2020))")
# Keywords whose value is data, and those whose value maps names to schemas.
_DATA = frozenset({"enum", "const", "default", "examples", "example", "x-oc"})
_MAPS = frozenset(
    {"properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies", "schemas"}
)
_BASE = "https://document.invalid/"  # the URI of a document that gives none


class Resource(NamedTuple):
    """A schema with a URI of its own. `draft` is 4, 6, 7, 2019 or 2020; 0 is 2020 with old spellings allowed."""

    uri: str
    schema: Any
    where: str
    draft: int


class Target(NamedTuple):
    """A schema, the resource that it lies in, and its pointer."""

    schema: Any
    resource: Resource
    where: str


def escape(key: str) -> str:
    """The key as a step of a JSON Pointer."""
    return key.replace("~", "~0").replace("/", "~1")


def _join(base: str, reference: str) -> str:
    try:
        return urljoin(base, reference) if reference else base
    except ValueError:
        return reference


def _identifier(schema: dict[str, Any], draft: int) -> str:
    """The schema's own URI, as written, or "". Before 2019, nothing beside a `$ref` counts."""
    name = schema.get("id" if draft == 4 else "$id")
    return name if isinstance(name, str) and not (0 < draft < 2019 and "$ref" in schema) else ""


def enter(schema: dict[str, Any], resource: Resource, where: str) -> Resource:
    """The resource that a subschema's own references start from."""
    if schema is resource.schema:
        return resource
    uri = _identifier(schema, resource.draft).partition("#")[0]
    return Resource(_join(resource.uri, uri), schema, where, _draft(schema, where, resource.draft)) if uri else resource


def _draft(schema: dict[str, Any], where: str, inherited: int) -> int:
    dialect = schema.get("$schema")
    if dialect is None:
        return inherited
    if not isinstance(dialect, str):
        raise MalformedError("expected a URI", f"{where}/$schema", keyword="$schema")
    known = _DRAFT.search(dialect)
    draft = int(known[1] or known[2]) if known else inherited
    if 0 < draft < 4:
        raise UnsupportedError(f"draft {draft} is too old", f"{where}/$schema", "Use draft 4 or later", "$schema")
    return 4 if draft == 5 else draft


class References:
    def __init__(self, document: Any) -> None:
        draft = _draft(document, "#", 0) if isinstance(document, dict) else 0
        name = _identifier(document, draft).partition("#")[0] if isinstance(document, dict) else ""
        self.root = Resource(name if "://" in name else _join(_BASE, name), document, "#", draft)
        # These are filled on first need, since most references are plain pointers.
        self._resources: dict[str, Resource] = {}  # by URI
        self._anchors: dict[tuple[str, str], Target] = {}  # by URI and name
        self._dynamic: dict[str, dict[str, Target]] = {}  # by name, then URI; a recursive anchor is named ""

    def resolve(self, keyword: str, reference: Any, resource: Resource, where: str) -> Target:
        if not isinstance(reference, str):
            raise MalformedError("expected a string", where, keyword=keyword)
        uri, _, fragment = reference.partition("#")
        fragment = unquote(fragment)
        if uri:
            self._index()
            found = self._resources.get(_join(resource.uri, uri))
            if found is None:
                hint = "Copy that schema into $defs: nothing is fetched"
                raise UnsupportedError(f"{reference[:200]!r} lies outside the document", where, hint, keyword)
            resource = found
        if not fragment or fragment[0] == "/":
            target = _follow(resource, fragment)
        else:
            self._index()
            target = self._anchors.get((resource.uri, fragment))
        if target is None:
            raise MalformedError(f"{reference[:200]!r} points to nothing", where, keyword=keyword)
        return target if keyword == "$ref" else self._outermost(keyword, fragment, target, where)

    def _outermost(self, keyword: str, name: str, target: Target, where: str) -> Target:
        """Where a dynamic reference leads, if that does not depend on how it was reached."""
        self._index()
        rivals = self._dynamic.get(name, {})
        if target.resource.uri not in rivals or len(rivals) == 1:
            return target
        if self.root.uri in rivals:
            return rivals[self.root.uri]
        hint = "Use $ref, or put the anchor in the root schema"
        raise UnsupportedError("its target depends on the way to it", where, hint, keyword)

    def _index(self) -> None:
        if self._resources:
            return
        self._resources[self.root.uri] = self.root
        pending = [(self.root.schema, self.root, "#", False)]
        while pending:
            value, resource, where, is_map = pending.pop()
            if isinstance(value, list):
                pending += [(item, resource, f"{where}/{at}", False) for at, item in enumerate(value)]
            elif isinstance(value, dict):
                if not is_map:
                    resource = enter(value, resource, where)
                    self._add_names(Target(value, resource, where))
                pending += [
                    (inner, resource, f"{where}/{escape(key)}", not is_map and key in _MAPS)
                    for key, inner in reversed(value.items())
                    if isinstance(inner, dict | list) and (is_map or key not in _DATA)
                ]

    def _add_names(self, target: Target) -> None:
        schema, resource, _ = target
        self._resources.setdefault(resource.uri, resource)
        dynamic = schema.get("$dynamicAnchor")
        for name in (_identifier(schema, resource.draft).partition("#")[2], schema.get("$anchor"), dynamic):
            if name and isinstance(name, str):
                self._anchors.setdefault((resource.uri, name), target)
        if schema.get("$recursiveAnchor") is True:
            dynamic = ""
        if isinstance(dynamic, str):
            self._dynamic.setdefault(dynamic, {}).setdefault(resource.uri, target)


def _follow(resource: Resource, pointer: str) -> Target | None:
    value, where = resource.schema, resource.where
    for step in pointer.split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~") if "~" in step else step
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and len(key) < 10 and int(key) < len(value):
            value = value[int(key)]
        else:
            return None
        where = f"{where}/{step}"
        if isinstance(value, dict):
            resource = enter(value, resource, where)
    return Target(value, resource, where)
