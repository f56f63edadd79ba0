"""Reads the document of captures and relations, checks it against the schema, and lays it over the root node."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from oc_backend.errors import MalformedError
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

OPERATORS = {"equal": "capture", "notEqual": "capture", "memberOf": "import", "notMemberOf": "import"}

_STEP = re.compile(r"\.([^.\[\]]+)|\[\*\]")


def fields(value: Any, where: str, required: Collection[str], optional: Collection[str] = ()) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise MalformedError("expected an object", where)
    for name in value:
        if name not in required and name not in optional:
            raise MalformedError(f"unknown field {str(name)[:40]!r}", where, f"Use {', '.join((*required, *optional))}")
    for name in required:
        if name not in value:
            raise MalformedError(f"the field {name!r} is missing", where)
    return value


def _each(owner: dict[str, Any], name: str, where: str) -> list[tuple[Any, str]]:
    values = owner.get(name, [])
    if not isinstance(values, list):
        raise MalformedError("expected a list", f"{where}/{name}")
    return [(value, f"{where}/{name}/{index}") for index, value in enumerate(values)]


def _among(value: Any, choices: Collection[str], what: str, where: str) -> str:
    if not isinstance(value, str) or value not in choices:
        known = ", ".join(map(repr, list(choices)[:12]))
        raise MalformedError(f"unknown {what} {str(value)[:40]!r}", where, f"Use one of {known}" if known else "")
    return value


def overlay(algebra: Algebra, root: Node, document: Any) -> tuple[Node, dict[str, str]]:
    """The root with the relations in place, and each import that they use with the place that names it."""
    where = "extensions#"
    if type(fields(document, where, ["version", "objects"])["version"]) is not int or document["version"] != 1:
        raise MalformedError("expected 1", f"{where}/version")
    imports: dict[str, str] = {}
    result = root
    for entry, place in _each(document, "objects", where):
        fields(entry, place, ["schemaPath"], ["propertyOrder", "captures", "relations"])
        steps, shapes = _find(algebra, root, entry["schemaPath"], f"{place}/schemaPath")
        shape = _rules(entry, place, shapes)
        algebra.spend(10 * len(shape.relations) + len(steps))
        imports |= {relation.other: f"{relation.where}/import" for relation in shape.relations if relation.imports}
        node = Node(objects_form(shape))
        for step in reversed(steps):
            node = Node(objects_form(Objects({step: node})) if step else ANY_FORM._replace(arrays=(Arrays((), node),)))
        result = algebra.both(result, node)
    return result, imports


def _find(algebra: Algebra, root: Node, path: Any, where: str) -> tuple[list[str], list[Objects]]:
    """The path's steps, with "" for every item, and the object shapes that it leads to."""
    if not isinstance(path, str) or not re.fullmatch(rf"\$(?:{_STEP.pattern})*", path):
        raise MalformedError("expected $ and then .name and [*] steps", where)
    steps = _STEP.findall(path)
    nodes = {root: None}
    for step in steps:
        algebra.spend(len(nodes))
        forms = [algebra.form(node) for node in nodes]
        if step:
            found = [shape.properties[step] for form in forms for shape in form.objects if step in shape.declared]
        else:
            found = [node for form in forms for shape in form.arrays for node in (*shape.prefix, shape.rest)]
        nodes = dict.fromkeys(node for node in found if node is not NEVER)
        if not nodes:
            raise MalformedError(f"the schema has no {f'property {step[:40]!r}' if step else 'array'} there", where)
    shapes = [shape for node in nodes if node is not ANY for shape in algebra.form(node).objects]
    if not shapes:
        raise MalformedError("it does not lead to an object", where)
    return steps, shapes


def _rules(entry: dict[str, Any], where: str, shapes: list[Objects]) -> Objects:
    declared = dict.fromkeys(key for shape in shapes for key in (*shape.declared, *shape.named))
    order = [_among(key, declared, "property", place) for key, place in _each(entry, "propertyOrder", where)]
    listed = {key for shape in shapes for key in shape.declared}
    if "propertyOrder" in entry and (len(set(order)) < len(order) or not listed.issubset(order)):
        raise MalformedError("it must name each declared property once", f"{where}/propertyOrder")
    captures: dict[str, str] = {}
    for capture, place in _each(entry, "captures", where):
        name = fields(capture, place, ["name", "sourceProperty"])["name"]
        if not isinstance(name, str) or name in captures:
            raise MalformedError("expected a name that no other capture has", f"{place}/name")
        captures[name] = _among(capture["sourceProperty"], declared, "property", f"{place}/sourceProperty")
    relations = []
    for relation, place in _each(entry, "relations", where):
        fields(relation, place, ["targetProperty", "operator"], ["capture", "import"])
        operator = _among(relation["operator"], OPERATORS, "operator", f"{place}/operator")
        other = fields(relation, place, ["targetProperty", "operator", OPERATORS[operator]])[OPERATORS[operator]]
        target = _among(relation["targetProperty"], declared, "property", f"{place}/targetProperty")
        if OPERATORS[operator] == "capture":
            other = captures[_among(other, captures, "capture", f"{place}/capture")]
            for keys in ([*order, *shape.declared, *shape.named] for shape in shapes):
                if other in keys and target in keys and keys.index(other) >= keys.index(target):
                    detail = f"its source {other[:40]!r} does not come before its target {target[:40]!r}"
                    raise MalformedError(detail, place, "Set propertyOrder")
        elif not isinstance(other, str):
            raise MalformedError("expected the name of an import", f"{place}/import")
        relations.append(Relation(target, operator, other, place))
    keys = [relation.target for relation in relations] + [each.other for each in relations if not each.imports]
    return Objects(dict.fromkeys(keys, ANY), relations=tuple(relations), order=tuple(order))
