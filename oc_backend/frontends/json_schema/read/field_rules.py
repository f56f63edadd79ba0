"""Reads the rules in a subschema's own "x-oc" object, and lays them over its form."""

from __future__ import annotations

from typing import Any

from oc_backend.errors import MalformedError
from oc_backend.frontends.fields import Fields
from oc_backend.frontends.json_schema.algebra.operations import Algebra, widened, with_rules
from oc_backend.frontends.json_schema.algebra.rules import NAMES, FieldRule
from oc_backend.frontends.json_schema.algebra.shapes import ALL_ARRAYS, ANY_FORM, NO_FORM, NULL, NULLABLE_NODES, Form
from oc_backend.frontends.json_schema.read.settings import ROOT_NAMES

_ARGUMENTS = {"memberOf": "an import", "notMemberOf": "an import", "quoteOf": "an import"}
_ARGUMENTS |= {"defines": "a set", "refersTo": "a set"}


class HasFieldRules(Exception):
    """The document must be read again, by an algebra that expects rules."""


def read_rules(algebra: Algebra, given: Any, where: str, is_tested: bool) -> list[FieldRule]:
    """`where` points at the "x-oc" object. With `is_tested`, it lies under `if` or `not`."""
    fields = Fields(given, where, algebra.work)
    for name in fields.values.keys() & ROOT_NAMES:
        raise MalformedError("it has no meaning below the root", f"{where}/{name}", "Move it to the root", "x-oc")
    rules = []
    for name, argument in fields.exactly((), NAMES).values.items():
        if argument is None:
            continue
        if not isinstance(argument, str):
            raise fields.malformed(name, f"the name of {_ARGUMENTS.get(name, 'a property')}")
        rules.append(FieldRule(name, argument, f"{where}/{name}"))
    if rules and is_tested:
        raise misplaced(rules[0], "a schema that is written, not on one under if or not")
    if rules and not algebra.has_rules:
        raise HasFieldRules
    algebra.rules.update(dict.fromkeys(rules))
    return rules


def misplaced(rule: FieldRule, place: str) -> MalformedError:
    return MalformedError(f"it belongs on {place}", rule.where, keyword=rule.name)


def apply_rules(algebra: Algebra, form: Form, rules: list[FieldRule]) -> Form:
    whole = widened(algebra, form)
    is_only_null = whole._replace(literals=whole.literals & ~NULL, evident=None) == NO_FORM
    for rule in rules:
        if rule.name == "uniqueBy":
            if not whole.arrays and not is_only_null:
                raise misplaced(rule, "an array, and names a property of its items")
            form = algebra.meet(form, ANY_FORM._replace(arrays=(ALL_ARRAYS._replace(unique_by=(rule,)),)))
        elif rule.name == "quoteOf":
            if not whole.strings and not is_only_null:
                raise misplaced(rule, "a string; for a list of quotes, put it on the items")
            form = algebra.meet(form, algebra.form(NULLABLE_NODES["string"]))
    return with_rules(form, tuple(rule for rule in rules if rule.name != "uniqueBy"))
