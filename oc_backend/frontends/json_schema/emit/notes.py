"""Finds the parts of a schema that can never be written, once its grammar is drawn."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from oc_backend.errors import ConstraintError
from oc_backend.frontends.json_schema.algebra.constants import admits
from oc_backend.frontends.json_schema.algebra.numbers import exact
from oc_backend.frontends.json_schema.algebra.operations import widened
from oc_backend.frontends.json_schema.algebra.shapes import ANY, ANY_FORM, NO_FORM, Form, Node
from oc_backend.frontends.json_schema.algebra.strings import ALL_STRINGS, writable_words
from oc_backend.frontends.json_schema.plan.solver import Solver
from oc_backend.frontends.json_schema.read.document import Document, Listed
from oc_backend.frontends.json_schema.read.lenient import shown

NEVER_WRITTEN = "can never be written"

_WORK = 100_000  # its own allowance, so that notes never cause a refusal


def never_written(document: Document, solver: Solver) -> Iterator[str]:
    """The notes on branches and listed values. Those on properties are made as their objects are drawn."""
    algebra = solver.algebra
    algebra.work.left = _WORK
    # Looking may read more of the document, which no output needs.
    enums, unions = list(document.enums), list(document.branches)
    try:
        for listed in enums:
            for value in _lost_values(solver, listed):
                yield f"{listed.where}: the value {shown(value)} {NEVER_WRITTEN}"
        for forms, where, context in unions:
            around = algebra.meet_all(context)
            for index, form in enumerate(forms):
                if not _holds_value(solver, form if around is ANY_FORM else algebra.meet(around, form)):
                    yield f"{where}/{index}: this branch {NEVER_WRITTEN}"
    except (ConstraintError, RecursionError):
        return


def _lost_values(solver: Solver, listed: Listed) -> list[Any]:
    form, limits = listed.node.form, solver.algebra.limits
    if form is None:
        return []
    form = widened(solver.algebra, form)
    strings = form.strings
    words = {word for shape in strings for word in writable_words(shape, limits)}
    numbers = {value for shape in form.numbers for value in shape.values or ()}

    def is_kept(value: Any) -> bool:
        if type(value) is str:
            return value in words
        if type(value) in (int, float):
            return exact(value) in numbers
        return admits(solver.algebra, listed.node, value)

    return [value for value in listed.values if not is_kept(value)]


def _holds_value(solver: Solver, whole: Form) -> bool:
    """Most forms plainly do, by what the solver has found already."""
    form = widened(solver.algebra, whole).written
    if not solver.has_dead_shapes:
        return form.has_shapes
    if form.literals or ALL_STRINGS in form.strings or any(each.words and not each.tests for each in form.strings):
        return True
    if any(not array.least and not array.contains for array in form.arrays):
        return True
    for shape in form.objects:
        is_plain = not (shape.witnesses or shape.conditions or shape.spoiled or shape.least or shape.relations)
        is_plain = is_plain and all(keys.banned.issuperset(shape.required) for keys, _ in shape.for_each)
        if is_plain and solver.live.issuperset([shape.properties.get(key, ANY) for key in shape.required]):
            return True
    return form != NO_FORM and solver.solve(Node(form))
