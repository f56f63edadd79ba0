"""Reads the document of captures and relations, checks it against the schema, and lays it over the root node."""

from __future__ import annotations

import re
from typing import Any

from oc_backend.errors import MalformedError
from oc_backend.frontends.fields import Fields
from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.shapes import (
    ANY,
    ANY_FORM,
    NEVER,
    Arrays,
    Node,
    Objects,
    Relation,
    objects_form,
)

# For each operator, the field that names what it compares with.
OPERATORS = {"equal": "capture", "notEqual": "capture", "memberOf": "import", "notMemberOf": "import"}

_STEP = re.compile(r"\.([^.\[\]]+)|\[\*\]")
_EVERY_ITEM = ""  # the step [*]; any other step is a property's name


def overlay(algebra: Algebra, root: Node, document: Any) -> tuple[Node, dict[str, str]]:
    """The root with the relations in place, and each import that they use with the place that names it."""
    fields = Fields(document, "extensions#", algebra.work).exactly(["version", "objects"])
    if type(document["version"]) is not int or document["version"] != 1:
        raise fields.malformed("version", "1")
    if document["objects"] is None:
        raise fields.malformed("objects", "a list")
    imports: dict[str, str] = {}
    result = root
    for entry in fields.each("objects", fields.inner, required=False):
        entry.exactly(["schemaPath"], ["propertyOrder", "captures", "relations"])
        steps, shapes = _find(algebra, root, entry.values["schemaPath"], f"{entry.where}/schemaPath")
        shape = _related(entry, shapes)
        algebra.spend(len(steps))
        imports |= {relation.other: f"{relation.where}/import" for relation in shape.relations if relation.imports}
        result = algebra.both(result, _at(steps, shape))
    return result, imports


def _at(steps: list[str], shape: Objects) -> Node:
    """The values in which every object at the end of the steps has the shape."""
    node = Node(objects_form(shape))
    for step in reversed(steps):
        if step == _EVERY_ITEM:
            node = Node(ANY_FORM._replace(arrays=(Arrays((), node),)))
        else:
            node = Node(objects_form(Objects({step: node})))
    return node


def _find(algebra: Algebra, root: Node, path: Any, where: str) -> tuple[list[str], list[Objects]]:
    """The path's steps, and the object shapes that it leads to."""
    if not isinstance(path, str) or not re.fullmatch(rf"\$(?:{_STEP.pattern})*", path):
        raise MalformedError("expected $ and then .name and [*] steps", where)
    steps = _STEP.findall(path)
    nodes = {root: None}
    for step in steps:
        algebra.spend(len(nodes))
        forms = [algebra.form(node) for node in nodes]
        if step == _EVERY_ITEM:
            found = [node for form in forms for shape in form.arrays for node in (*shape.prefix, shape.rest)]
        else:
            found = [shape.properties[step] for form in forms for shape in form.objects if step in shape.declared]
        nodes = dict.fromkeys(node for node in found if node is not NEVER)
        if not nodes:
            wanted = "array" if step == _EVERY_ITEM else f"property {step[:40]!r}"
            raise MalformedError(f"the schema has no {wanted} there", where)
    shapes = [shape for node in nodes if node is not ANY for shape in algebra.form(node).objects]
    if not shapes:
        raise MalformedError("it does not lead to an object", where)
    return steps, shapes


def _related(entry: Fields, shapes: list[Objects]) -> Objects:
    """The shape that holds an entry's order and relations, which speak of the keys of these shapes."""
    keys = dict.fromkeys(key for shape in shapes for key in (*shape.declared, *shape.listed_required))
    order = entry.each("propertyOrder", lambda key, at: entry.as_one_of(key, at, keys, "property"), required=False)
    declared = {key for shape in shapes for key in shape.declared}
    if "propertyOrder" in entry.values and (len(set(order)) < len(order) or not declared.issubset(order)):
        raise MalformedError("it must name each declared property once", f"{entry.where}/propertyOrder")
    sources: dict[str, str] = {}  # by the name of their capture
    for capture in entry.each("captures", entry.inner, required=False):
        name = capture.exactly(["name", "sourceProperty"]).values["name"]
        if not isinstance(name, str) or name in sources:
            raise capture.malformed("name", "a name that no other capture has")
        sources[name] = capture.among("sourceProperty", keys, "property")
    relations = []
    for relation in entry.each("relations", entry.inner, required=False):
        relation.exactly(["targetProperty", "operator"], ["capture", "import"])
        operator = relation.among("operator", OPERATORS, "operator")
        relation.exactly(["targetProperty", "operator", OPERATORS[operator]])
        target = relation.among("targetProperty", keys, "property")
        if OPERATORS[operator] == "capture":
            other = sources[relation.among("capture", sources, "capture")]
            for shape in shapes:
                _check_order([*order, *shape.declared, *shape.listed_required], other, target, relation.where)
        elif not isinstance(other := relation.values["import"], str):
            raise relation.malformed("import", "the name of an import")
        relations.append(Relation(target, operator, other, relation.where))
    used = [relation.target for relation in relations] + [each.other for each in relations if not each.imports]
    return Objects(dict.fromkeys(used, ANY), relations=tuple(relations), order=tuple(order))


def _check_order(keys: list[str], source: str, target: str, where: str) -> None:
    if source in keys and target in keys and keys.index(source) >= keys.index(target):
        detail = f"its source {source[:40]!r} does not come before its target {target[:40]!r}"
        raise MalformedError(detail, where, "Set propertyOrder")
