"""Reads a schema document into nodes. Keywords that combine schemas are rewritten with and, or and not."""

from __future__ import annotations

from functools import reduce
from typing import Any

from oc_backend.errors import MalformedError
from oc_backend.frontends.json_schema.algebra.constants import listing
from oc_backend.frontends.json_schema.algebra.numbers import ALL_NUMBERS
from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.shapes import (
    ANY,
    ANY_FORM,
    NEVER,
    NO_FORM,
    TYPE_NODES,
    TYPES,
    Arrays,
    Form,
    Members,
    Node,
    Objects,
    objects_form,
)
from oc_backend.frontends.json_schema.read.assertions import Keywords
from oc_backend.frontends.json_schema.read.keywords import ARRAY, ASSERTIONS, COMBINES, NUMBER, OBJECT, STRING, known_in
from oc_backend.frontends.json_schema.read.references import References, Resource, enter, escape
from oc_backend.grammar.expr import UNBOUNDED

_BESIDE_TYPE = frozenset(ASSERTIONS) - {"type"}
_BESIDE_REFERENCE = frozenset(ASSERTIONS) - {"$ref"} | {"$id"}


class SchemaNode(Node):
    """The node of one schema object. With `annotate`, its shapes also know which members they have evaluated."""

    __slots__ = ("annotate", "resource", "schema")

    schema: dict[str, Any]
    resource: Resource
    annotate: bool


class Document:
    """The nodes of one schema document. `root` is that of the whole."""

    def __init__(self, document: Any, algebra: Algebra) -> None:
        self.algebra = algebra
        self.references = References(document)
        self._nodes: dict[tuple[int, bool], Node] = {}  # by the schema's identity, and `annotate`
        self._bare_references: dict[tuple[str, str, bool], Node] = {}  # by reference, base URI and `annotate`
        self.root = self.node(document, self.references.root, "#")

    def node(self, schema: Any, resource: Resource, where: str, annotate: bool = False) -> Node:
        if type(schema) is not dict:
            if isinstance(schema, bool):
                return ANY if schema else NEVER
            raise MalformedError(f"expected a schema, which is an object or a boolean, not {_shown(schema)}", where)
        if _BESIDE_TYPE.isdisjoint(schema):
            if "type" not in schema:
                return ANY
            name: object = schema["type"]
            if isinstance(name, str) and name in TYPE_NODES:
                return TYPE_NODES[name]
        key = (id(schema), annotate)
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = made = SchemaNode(None, self._evaluate, where)
            made.schema, made.resource, made.annotate = schema, resource, annotate
            reference = schema.get("$ref")
            if type(reference) is str and _BESIDE_REFERENCE.isdisjoint(schema):  # Let equal references be one node.
                node = self._nodes[key] = self._bare_references.setdefault((reference, resource.uri, annotate), node)
        return node

    def _evaluate(self, node: Node) -> Form:
        assert isinstance(node, SchemaNode)
        schema, resource = node.schema, node.resource
        if "$id" in schema or "id" in schema:
            resource = enter(schema, resource, node.where)
        known = known_in(resource.draft)
        given, groups = {}, 0
        hides_siblings = "$ref" in schema and 0 < resource.draft < 2019
        for keyword in ("$ref",) if hides_siblings else schema:
            if keyword in known:
                given[keyword] = schema[keyword]
                groups |= known[keyword]
        self.algebra.spend(4 + len(given))
        keywords = Keywords(self.algebra, given, resource, node.where, self.node)
        has_unevaluated = "unevaluatedProperties" in given or "unevaluatedItems" in given
        annotate = node.annotate or has_unevaluated
        form = self._own(keywords, groups, annotate)
        if groups & COMBINES:
            form = self._combined(keywords, form, annotate)
        return self._with_unevaluated(keywords, form) if has_unevaluated else form

    def _types(self, keywords: Keywords) -> Form:
        names = keywords.given.get("type", ANY)
        if names is ANY:
            return ANY_FORM
        if type(names) is str and names in TYPES and "nullable" not in keywords.given:
            return TYPES[names]
        names = names if isinstance(names, list) else [names]
        if not all([isinstance(name, str) and name in TYPES for name in names]):
            raise keywords.malformed("type", f"one or a list of {', '.join(TYPES)}")
        if keywords.given.get("nullable") is True:
            names = [*names, "null"]
        return TYPES[names[0]] if len(names) == 1 else self.algebra.join([TYPES[name] for name in names])

    def _own(self, keywords: Keywords, groups: int, annotate: bool) -> Form:
        """The form of the keywords that hold no schema for the value itself."""
        form = self._types(keywords)
        if groups & ~COMBINES:
            literals, numbers, strings, arrays, objects = form
            # Bounds and patterns are checked for faults even where the type rules their values out.
            if groups & NUMBER:
                number = keywords.numbers(numbers[0] if numbers else ALL_NUMBERS)
                numbers = (number,) if numbers and number else ()
            if groups & STRING and (strings or "format" not in keywords.given):
                string = keywords.strings()
                strings = (string,) if strings and string else ()
            if groups & ARRAY and arrays:
                arrays = (array,) if (array := keywords.arrays(annotate)) else ()
            if groups & OBJECT and objects:
                objects = (shape,) if (shape := keywords.objects(annotate)) else ()
            form = Form(literals, numbers, strings, arrays, objects)
        if "const" in keywords.given:
            form = self.algebra.meet(form, listing(self.algebra, [keywords.given["const"]]))
        if "enum" in keywords.given:
            if not isinstance(keywords.given["enum"], list):
                raise keywords.malformed("enum", "a list of values")
            listed = listing(self.algebra, keywords.given["enum"])
            form = Form(strings=listed.strings) if form is TYPES["string"] else self.algebra.meet(form, listed)
        return form

    def _form(self, keywords: Keywords, schema: Any, where: str, annotate: bool) -> Form:
        return self.algebra.form(self.node(schema, keywords.resource, where, annotate))

    def _combined(self, keywords: Keywords, own: Form, annotate: bool) -> Form:
        """Keys are merged in order of appearance. Conditions and exclusions come last, with most to go on."""
        algebra, given, where = self.algebra, keywords.given, keywords.where
        parts: list[Form] = [own] if "properties" not in given else []
        before_one_of = None  # how many parts come before that keyword
        for keyword, value in given.items():
            if keyword == "properties":
                parts.append(own)
            elif keyword in ("$ref", "$dynamicRef", "$recursiveRef"):
                target = self.references.resolve(keyword, value, keywords.resource, f"{where}/{keyword}")
                parts.append(algebra.form(self.node(*target, annotate)))
            elif keyword == "allOf":
                parts += [self._form(keywords, *branch, annotate) for branch in keywords.each(keyword)]
            elif keyword == "anyOf":
                branches = [self._form(keywords, *branch, annotate) for branch in keywords.each(keyword)]
                parts.append(self._subsets(branches) if annotate else algebra.join(branches))
            elif keyword == "oneOf":
                before_one_of = len(parts)
        if before_one_of is None:
            form = reduce(algebra.meet, parts)
        else:
            before = reduce(algebra.meet, parts[:before_one_of], ANY_FORM)
            after = reduce(algebra.meet, parts[before_one_of:], ANY_FORM)
            branches = [self._form(keywords, *branch, annotate) for branch in keywords.each("oneOf")]
            form = self._exactly_one(before, branches, after)
        if "if" in given and (annotate or "then" in given or "else" in given):
            condition, then, otherwise = (
                self._form(keywords, given.get(keyword, True), f"{where}/{keyword}", annotate)
                for keyword in ("if", "then", "else")
            )
            passed = algebra.meet(algebra.meet(form, condition), then)
            form = algebra.join([passed, algebra.subtract(algebra.meet(form, otherwise), condition)])
        for keyword in ("dependencies", "dependentRequired", "dependentSchemas"):
            for key, value in keywords.mapping(keyword).items() if keyword in given else ():
                form = algebra.meet(form, self._dependency(keywords, keyword, key, value, annotate))
        if "not" in given:
            form = algebra.subtract(form, self._form(keywords, given["not"], f"{where}/not", False))
        return form

    def _subsets(self, branches: list[Form]) -> Form:
        """Every branch that passes counts toward what is evaluated, so each set of branches is a way to pass."""
        union = NO_FORM
        for branch in branches:
            union = self.algebra.join([union, branch, self.algebra.meet(union, branch)])
        return union

    def _exactly_one(self, before: Form, branches: list[Form], after: Form) -> Form:
        """Each branch less all others. It is met with `before` and `after` first, which rules most of those out."""
        algebra = self.algebra
        rivals = _without_distinct_constants(branches)
        found = []
        for index, branch in enumerate(branches):
            form = algebra.meet(algebra.meet(before, branch), after)
            for other, rival in rivals.items():
                if other != index:
                    algebra.spend(1)
                    form = algebra.subtract(form, rival)
            found.append(form)
        return algebra.join(found)

    def _dependency(self, keywords: Keywords, keyword: str, key: str, value: Any, annotate: bool) -> Form:
        """The key is absent, or else it is present with what it depends on."""
        absent = Objects({key: NEVER})
        if keyword == "dependentRequired" or (keyword == "dependencies" and isinstance(value, list)):
            required = tuple(dict.fromkeys((key, *keywords.names(keyword, value, f"/{escape(key)}"))))
            return objects_form(absent, Objects({}, required)) if len(required) > 1 else ANY_FORM
        then = self._form(keywords, value, f"{keywords.where}/{keyword}/{escape(key)}", annotate)
        return objects_form(absent, *self.algebra.meet(Form(objects=(Objects({}, (key,)),)), then).objects)

    def _with_unevaluated(self, keywords: Keywords, form: Form) -> Form:
        if "unevaluatedProperties" in keywords.given:
            node = keywords.node("unevaluatedProperties")
            form = form._replace(objects=tuple(_with_unevaluated_keys(shape, node) for shape in form.objects))
        if "unevaluatedItems" in keywords.given and form.arrays:
            node = keywords.node("unevaluatedItems")
            form = form._replace(arrays=tuple(self._with_unevaluated_items(shape, node) for shape in form.arrays))
        return form

    def _with_unevaluated_items(self, shape: Arrays, node: Node) -> Arrays:
        algebra, count = self.algebra, shape.evaluated_prefix
        if count == UNBOUNDED:
            return shape
        node = algebra.either([node, *shape.evaluated_nodes])
        prefix = (*shape.prefix[:count], *(algebra.both(item, node) for item in shape.prefix[count:]))
        return shape._replace(prefix=prefix, rest=algebra.both(shape.rest, node), evaluated_prefix=UNBOUNDED)


def _with_unevaluated_keys(shape: Objects, node: Node) -> Objects:
    for_each = shape.for_each
    if shape.unevaluated and node is not ANY:
        for_each += (Members(shape.unevaluated, node),)
    return shape._replace(for_each=for_each, speaks_of_others=True, unevaluated=None)


def _without_distinct_constants(branches: list[Form]) -> dict[int, Form]:
    """The branches, less the strings and numbers that none can share with another, and less those left empty."""
    strings = [shape.words for branch in branches for shape in branch.strings]
    numbers = [shape.values for branch in branches for shape in branch.numbers]
    emptied: dict[str, Any] = {}
    for field, lists in (("strings", strings), ("numbers", numbers)):
        values = [value for each in lists for value in each or ()]
        if lists and None not in lists and len(set(values)) == len(values):
            emptied[field] = ()
    left = {index: branch._replace(**emptied) if emptied else branch for index, branch in enumerate(branches)}
    return {index: branch for index, branch in left.items() if branch != NO_FORM}


def _shown(value: Any) -> str:
    return "a list" if isinstance(value, list) else repr(value)[:40]
