"""JSON Schema to a grammar, in stages.

`read` turns the document into the lazy nodes of `algebra`. `rules` lays relations over them. `plan` decides what can be
written for each node that the root reaches, and `emit` draws that as a grammar.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from oc_backend.errors import UnsatisfiableError, UnsupportedError
from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.rules import ON_IMPORTS
from oc_backend.frontends.json_schema.algebra.shapes import NEVER, Node
from oc_backend.frontends.json_schema.emit import markup
from oc_backend.frontends.json_schema.emit.lowering import Lowering
from oc_backend.frontends.json_schema.emit.notes import never_written
from oc_backend.frontends.json_schema.options import Options
from oc_backend.frontends.json_schema.plan.rules.counts import count_members
from oc_backend.frontends.json_schema.plan.solver import Solver
from oc_backend.frontends.json_schema.read.document import Document, SchemaNode
from oc_backend.frontends.json_schema.read.field_rules import HasFieldRules
from oc_backend.frontends.json_schema.read.keywords import ASSERTIONS
from oc_backend.frontends.json_schema.rules.extensions import overlay
from oc_backend.frontends.json_schema.rules.imports import read
from oc_backend.grammar.form import Grammar
from oc_backend.limits import Limits

__all__ = ["lower"]


def lower(schema: Any, limits: Limits, options: Options, extensions: Any = None, imports: Any = None) -> Grammar:
    """The grammar of a parsed schema. Without `imports`, it has slots for them, or else `NeedsImports` is raised."""
    if options.style != "json":
        options = replace(options, excludes=(*options.excludes, markup.STYLES[options.style].ends_text))
    try:
        return _lower_with_conditions(schema, limits, options, extensions, imports)
    except HasFieldRules:  # Tracking conditions would negate ruled values, so they are multiplied out.
        return _lower(schema, Algebra(limits, keeps_conditions=False, has_rules=True), options, extensions, imports)


def _lower_with_conditions(schema: Any, limits: Limits, options: Options, extensions: Any, imports: Any) -> Grammar:
    algebra = Algebra(limits)
    try:
        return _lower(schema, algebra, options, extensions, imports)
    except UnsupportedError:
        if not algebra.has_conditions:
            raise
    # Tracking conditions negates what they ask of a value. Not all of that can be written, so they are multiplied out.
    return _lower(schema, Algebra(limits, keeps_conditions=False), options, extensions, imports)


def _lower(schema: Any, algebra: Algebra, options: Options, extensions: Any, imports: Any) -> Grammar:
    try:
        document = Document(schema, algebra, options)
        root = document.root
        needed: dict[str, str] = {}
        if extensions is not None:
            root, needed = overlay(algebra, root, extensions)
        solver = Solver(
            algebra, options, None if imports is None else read(imports, needed, algebra.limits, every=True)
        )
        solver.root = root
        if not solver.solve(root):
            raise _unsatisfiable(solver, root)
        if algebra.has_rules:
            solver.root, solver.pools = count_members(solver, root)
            if solver.root not in solver.live:
                detail = "a reference must come before enough values can have been defined"
                hint = "Declare the field that defines them first, and let it have enough"
                raise UnsatisfiableError(detail, solver.pools[0].rule.where, hint, "refersTo")
            needed |= {rule.argument: rule.where for rule in algebra.rules if rule.name in ON_IMPORTS}
        grammar = (Lowering if options.style == "json" else markup.Markup)(solver, Grammar()).run(solver.root)
    except RecursionError:
        raise algebra.limits.exceeded("nesting", algebra.where) from None
    grammar.imports = needed
    notes = document.notes | solver.notes
    if document.enums or document.branches:
        notes |= dict.fromkeys(never_written(document, solver))
    grammar.notes += notes
    document.release()
    algebra.release()
    return grammar


def _unsatisfiable(solver: Solver, node: Node) -> UnsatisfiableError:
    """Follow required members to the innermost empty node, and name its keywords."""
    path = [node]
    while plan := solver.plans.get(path[-1]):
        members = [each.values[key] for each in plan.objects for key in each.shape.required]
        members += [choice.node for each in plan.arrays if each.shape.least for choice in each.choices[0]]
        empty = [member for member in members if member not in solver.live and member is not NEVER]
        if not empty or len(plan.objects) + len(plan.arrays) > 1:
            break
        if empty[0] in path:
            hint = "Make the recursive member optional, or give it another branch"
            return UnsatisfiableError("every value would have to contain another without end", empty[0].where, hint)
        path.append(empty[0])
    node = path[-1]
    schemas = [atom.schema for atom in node.atoms or (node,) if isinstance(atom, SchemaNode)]
    for schema in list(schemas):
        schemas += [branch for branch in schema.get("allOf") or () if isinstance(branch, dict)]
    keywords = ", ".join(dict.fromkeys(name for schema in schemas for name in schema if name in ASSERTIONS))
    detail = "no value meets these keywords together" if keywords else "no value meets the schema"
    if len(node.atoms) > len(schemas):
        detail += " and its relations or exclusions"
    elif plan and (plan.ruled or solver.algebra.has_rules):
        detail += " and its rules"
    hint = ""
    if solver.dropped_spoiled:
        detail += ", without giving a key a value that its declarations refuse"
        hint = "A value that suits one oneOf branch suits another too. Use anyOf, or let each branch require a key"
    return UnsatisfiableError(detail, node.where or "#", hint, keywords)
