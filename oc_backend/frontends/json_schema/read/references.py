"""Finds what a reference points to, within the document or the drafts' own meta-schemas. Nothing is ever fetched."""

from __future__ import annotations

import re
from collections import deque
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urljoin

from oc_backend.errors import MalformedError, UnsupportedError

LATEST = 2020

_DRAFT = re.compile(r"json-schema\.org/(?:draft-0(\d)|draft/(2019|2020))")
_DRAFTS = {f"http://json-schema.org/draft-0{draft}/schema#": draft for draft in (4, 6, 7)}  # as most spell them
# Keywords whose value is data, and those whose value maps names to schemas.
_DATA = frozenset({"enum", "const", "default", "examples", "example", "x-oc"})
_DEFINITIONS = ("$defs", "definitions", "schemas")
_MAPS = frozenset({"properties", "patternProperties", "dependentSchemas", "dependencies", *_DEFINITIONS})
# All keywords that the standard gives schemas. A name below any other counts only if no such schema has it.
_APPLICATORS = _MAPS - {"schemas"} | {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contentSchema"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
}
_META_SCHEMA = re.compile(r"https?://json-schema\.org/(draft-0[467]|draft/(?:2019-09|2020-12))/schema")
_BARE_NAME = re.compile(r"[\w-]+")
_BASE = "https://document.invalid/"  # the URI of a document that gives none


@dataclass(eq=False, repr=False)
class Resource:
    """A schema with a URI of its own. `draft` is 4, 6, 7, 2019 or 2020; 0 is 2020 with old spellings allowed."""

    uri: str
    schema: Any
    where: str
    draft: int


@dataclass(eq=False, repr=False)
class Target:
    """A schema, the resource that it lies in, and its pointer."""

    schema: Any
    resource: Resource
    where: str


def escape(key: str) -> str:
    """The key as a step of a JSON Pointer."""
    return key.replace("~", "~0").replace("/", "~1") if "/" in key or "~" in key else key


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
    draft = _DRAFTS.get(dialect)
    if draft is None:
        known = _DRAFT.search(dialect)
        draft = int(known[1] or known[2]) if known else inherited
    if 0 < draft < 4:
        raise UnsupportedError(f"draft {draft} is too old", f"{where}/$schema", "Use draft 4 or later", "$schema")
    return 4 if draft == 5 else draft


class References:
    """Each reference that is read leniently adds to `notes`."""

    def __init__(self, document: Any, notes: dict[str, None]) -> None:
        self._notes = notes
        draft = _draft(document, "#", 0) if isinstance(document, dict) else 0
        name = _identifier(document, draft).partition("#")[0] if isinstance(document, dict) else ""
        self.root = Resource(name if "://" in name else _join(_BASE, name), document, "#", draft)
        # These are filled on first need, since most references are plain pointers.
        self._resources: dict[str, Resource] = {}  # by URI
        self._anchors: dict[tuple[str, str], Target] = {}  # by URI and name
        self._dynamic: dict[str, dict[str, Target]] = {}  # by name, then URI; a recursive anchor is named ""
        self._definitions: dict[str, list[Target]] = {}  # by name, wherever they lie
        self._meta_roots: set[str] = set()  # the URIs of the meta-schemas in use
        self._meta_parts: dict[str, Resource] = {}  # ...and their vocabularies, which only they can refer to

    def resolve(self, keyword: str, reference: Any, resource: Resource, where: str) -> Target:
        if not isinstance(reference, str):
            raise MalformedError("expected a string", where, keyword=keyword)
        uri, _, fragment = reference.partition("#")
        fragment = unquote(fragment) if "%" in fragment else fragment
        found = self._resource(_join(resource.uri, uri), resource) if uri else resource
        if found is None:
            target = None
        elif not fragment or fragment[0] == "/":
            target = _follow(found, fragment)
        else:
            self._index()
            target = self._anchors.get((found.uri, fragment))
        if target is None and (found is not None or (not fragment and _BARE_NAME.fullmatch(uri))):
            target = self._only_definition(fragment or uri, reference, where, keyword)
        if target is None and found is None:
            hint = "Copy that schema into $defs: nothing is fetched"
            raise UnsupportedError(f"{reference[:200]!r} lies outside the document", where, hint, keyword)
        if target is None:
            raise MalformedError(f"{reference[:200]!r} points to nothing", where, keyword=keyword)
        return target if keyword == "$ref" else self._outermost(keyword, fragment, target, where)

    def _resource(self, uri: str, referrer: Resource) -> Resource | None:
        self._index()
        if uri in self._meta_parts and (referrer.uri in self._meta_roots or referrer.uri in self._meta_parts):
            return self._meta_parts[uri]
        if uri not in self._resources and (meta := _META_SCHEMA.fullmatch(uri)):
            self._resources[uri] = self._add_meta_schemas(meta[1])
        return self._resources.get(uri)

    def _add_meta_schemas(self, draft_path: str) -> Resource:
        """Adds a draft's meta-schema and its vocabularies, and gives the first."""
        from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]

        for uri in REGISTRY:
            if f"/{draft_path}/" in uri:
                schema = REGISTRY.contents(uri)
                resource = self._meta_parts[uri] = Resource(uri, schema, f"{uri}#", _draft(schema, uri, 0))
                self._add_anchors(Target(schema, resource, resource.where))
                if uri.endswith("/schema"):
                    self._meta_roots.add(uri)
                    root = resource
        return root

    def _only_definition(self, path: str, reference: str, where: str, keyword: str) -> Target | None:
        """For a reference that leads nowhere: the one definition of that name, at any depth and under any spelling."""
        steps = path.removeprefix("/").removeprefix("components/").split("/")
        if len(steps) > 1 and steps[0] in (*_DEFINITIONS, "defs", "$definitions"):
            del steps[0]
        self._index()
        name, rest = _unescape(steps[0]), "".join(f"/{step}" for step in steps[1:])
        found = [
            target
            for definition in self._definitions.get(name, ())
            if (target := _follow(definition.resource, rest, definition.schema, definition.where))
        ]
        if any(repr(other.schema) != repr(found[0].schema) for other in found[1:]):
            detail = f"{reference[:200]!r} points to nothing, and could mean {found[0].where} or {found[1].where}"
            raise MalformedError(detail, where, "Write its whole pointer", keyword)
        if found:
            self._notes[f"{where}: {reference[:200]!r} was read as {found[0].where}"] = None
        return found[0] if found else None

    def _outermost(self, keyword: str, name: str, target: Target, where: str) -> Target:
        """Where a dynamic reference leads, if that does not depend on how it was reached."""
        self._index()
        rivals = self._dynamic.get(name, {})
        if target.resource.uri not in rivals or len(rivals) == 1:
            return target
        if self.root.uri in rivals:
            return rivals[self.root.uri]
        if all(uri in self._meta_parts for uri in rivals):  # A vocabulary is reached only through its meta-schema.
            return next(rival for uri, rival in rivals.items() if uri in self._meta_roots)
        hint = "Use $ref, or put the anchor in the root schema"
        raise UnsupportedError("its target depends on the way to it", where, hint, keyword)

    def _index(self) -> None:
        if self._resources:
            return
        self._resources[self.root.uri] = self.root
        # The search is depth first, and whatever lies below an unknown keyword waits until all else is done.
        pending = deque([(self.root.schema, self.root, "#", "")])
        while pending:
            value, resource, where, holder = pending.pop()  # `holder` is the keyword of a map of schemas
            if isinstance(value, list):
                pending += [(item, resource, f"{where}/{at}", "") for at, item in enumerate(value)]
            elif isinstance(value, dict):
                if not holder:
                    resource = enter(value, resource, where)
                    self._resources.setdefault(resource.uri, resource)
                    self._add_anchors(Target(value, resource, where))
                for key, inner in reversed(value.items()):
                    place = f"{where}/{escape(key)}"
                    if holder in _DEFINITIONS:
                        self._definitions.setdefault(key, []).append(Target(inner, resource, place))
                    if isinstance(inner, dict | list) and (holder or key not in _DATA):
                        add = pending.append if holder or key in _APPLICATORS else pending.appendleft
                        add((inner, resource, place, key if not holder and key in _MAPS else ""))

    def _add_anchors(self, target: Target) -> None:
        schema, resource = target.schema, target.resource
        dynamic = schema.get("$dynamicAnchor")
        for name in (_identifier(schema, resource.draft).partition("#")[2], schema.get("$anchor"), dynamic):
            if name and isinstance(name, str):
                self._anchors.setdefault((resource.uri, name), target)
        if schema.get("$recursiveAnchor") is True:
            dynamic = ""
        if isinstance(dynamic, str):
            self._dynamic.setdefault(dynamic, {}).setdefault(resource.uri, target)


def _unescape(step: str) -> str:
    return step.replace("~1", "/").replace("~0", "~")


def _follow(resource: Resource, pointer: str, start: Any = None, where: str = "") -> Target | None:
    """From the resource's root, or from `start`, a schema in it at `where`."""
    value, where = (start, where) if where else (resource.schema, resource.where)
    for step in pointer.split("/")[1:]:
        key = _unescape(step) if "~" in step else step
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
