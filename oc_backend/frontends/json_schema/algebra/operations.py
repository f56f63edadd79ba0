"""And, or and not over forms, one type at a time.

Intersections drop the shapes that they can see to be empty. The solver finds the rest. Where a form has an evident
part or ruled parts, each operation is done on those too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any

from oc_backend.frontends.json_schema.algebra import composites, conditions, unions
from oc_backend.frontends.json_schema.algebra.nodes import Nodes
from oc_backend.frontends.json_schema.algebra.numbers import ALL_NUMBERS, other_numbers
from oc_backend.frontends.json_schema.algebra.rules import FieldRule
from oc_backend.frontends.json_schema.algebra.shapes import ALL_ARRAYS, ALL_OBJECTS, ANY_FORM, NULL, Form, Ruled
from oc_backend.frontends.json_schema.algebra.strings import ALL_STRINGS, Language, Strings, language, other_strings
from oc_backend.grammar import languages
from oc_backend.limits import Limits

_FIELDS = ("literals", "numbers", "strings", "arrays", "objects")


class Algebra(Nodes):
    def __init__(self, limits: Limits, keeps_conditions: bool = True, has_rules: bool = False) -> None:
        super().__init__(limits, keeps_conditions, has_rules)
        self._paid_for: set[Language] = set()

    def is_empty(self, texts: Language) -> bool:
        """Whether it holds no text. Each language counts as work once."""
        expression, least, most = texts
        if texts not in self._paid_for:
            self._paid_for.add(texts)
            self.spend(languages.cost(expression, self.limits, least, most))
        return languages.is_empty(expression, self.limits, least, most)

    def written_language(self, shape: Strings) -> Language:
        """The texts of a shape that were evidently meant, or all of them if that leaves none."""
        if any([test.evident_passing for test in shape.tests]):
            evident = language(shape, evident=True)
            if not self.is_empty(evident):
                return evident
        return language(shape)

    def meet(self, one: Form, other: Form) -> Form:
        if one is ANY_FORM or other is ANY_FORM:
            return other if one is ANY_FORM else one
        if one.ruled or other.ruled:
            pairs = [(ours, theirs) for ours in parts_of(one) for theirs in parts_of(other)]
            self.spend(4 * len(pairs))
            return of_parts([self._meet_parts(ours, theirs) for ours, theirs in pairs])
        form = self._meet(one, other)
        if one.evident is None and other.evident is None:
            return form
        parts = [_evident_beside(one, other), _evident_beside(other, one)]
        return _with_evident(form, [one, other], parts, partial(reduce, self.meet))

    def _meet_parts(self, ours: Ruled, theirs: Ruled) -> Ruled:
        return Ruled(tuple(dict.fromkeys(ours.rules + theirs.rules)), self.meet(ours.form, theirs.form))

    def _meet(self, one: Form, other: Form) -> Form:
        return Form(
            one.literals & other.literals,
            unions.product(self, one.numbers, other.numbers, ALL_NUMBERS, unions.meet_numbers),
            unions.product(self, one.strings, other.strings, ALL_STRINGS, unions.meet_strings),
            unions.product(self, one.arrays, other.arrays, ALL_ARRAYS, composites.meet_arrays),
            unions.product(self, one.objects, other.objects, ALL_OBJECTS, composites.meet_objects),
        )

    def meet_all(self, forms: Sequence[Form]) -> Form:
        """As `meet`, in order, but many unions of objects do not multiply."""
        if len(forms) == 1:
            return forms[0]
        if len(forms) < 4 or self.has_rules or sum(len(form.objects) > 1 for form in forms) < 3:
            return reduce(self.meet, forms, ANY_FORM)
        # Objects are met apart. One shape stands in for each form's, so that it still speaks of them.
        form = reduce(self.meet, [_with_objects(form, (ALL_OBJECTS,)) for form in forms])
        return _with_objects(form, conditions.meet_all(self, [form.objects for form in forms]))

    def join(self, forms: Sequence[Form]) -> Form:
        form = self._join(forms)
        if not all([each.evident is None for each in forms]):
            form = _with_evident(form, forms, [each.written for each in forms], self._join)
        ruled = {id(part): part for each in forms for part in each.ruled}
        return form._replace(ruled=tuple(ruled.values())) if ruled else form

    def _join(self, forms: Sequence[Form]) -> Form:
        self.spend(len(forms))
        literals = 0
        for form in forms:
            literals |= form.literals
        return Form(
            literals,
            unions.union([shape for form in forms for shape in form.numbers], ALL_NUMBERS),
            unions.union(unions.with_one_word_list([shape for form in forms for shape in form.strings]), ALL_STRINGS),
            unions.distinct([shape for form in forms for shape in form.arrays]),
            unions.distinct([shape for form in forms for shape in form.objects]),
        )

    def subtract(self, one: Form, other: Form, spoils: bool = False) -> Form:
        if one.ruled or other.ruled:
            other = widened(self, other)
            return of_parts(Ruled(rules, self.subtract(part, other, spoils)) for rules, part in parts_of(one))
        form = self._subtract(one, other, spoils)
        if one.evident is None:
            return form
        return _with_evident(form, [one], [one.evident], lambda forms: self._subtract(forms[0], other, spoils))

    def _subtract(self, one: Form, other: Form, spoils: bool) -> Form:
        if not (other.numbers or other.strings or other.arrays):
            objects = conditions.without(self, one.objects, other.objects, spoils)
            return Form(one.literals & ~other.literals, one.numbers, one.strings, one.arrays, objects)
        other_arrays = partial(composites.other_arrays, self, spoils=spoils)
        return Form(
            one.literals & ~other.literals,
            unions.difference(self, one.numbers, other.numbers, unions.meet_numbers, other_numbers),
            unions.difference(self, one.strings, other.strings, unions.meet_strings, other_strings),
            unions.difference(self, one.arrays, other.arrays, composites.meet_arrays, other_arrays),
            conditions.without(self, one.objects, other.objects, spoils),
        )


def parts_of(form: Form) -> list[Ruled]:
    """The values that are under no rule, and then the ruled parts."""
    return [Ruled((), form._replace(ruled=()) if form.ruled else form), *form.ruled]


def of_parts(parts: Iterable[Ruled]) -> Form:
    """The inverse of `parts_of`."""
    plain, *ruled = parts
    return plain.form._replace(ruled=tuple(part for part in ruled if part.form.has_shapes))


def widened(nodes: Nodes, form: Form) -> Form:
    """The form as a validator sees it, which knows no rules."""
    return nodes.join([part.form for part in parts_of(form)]) if form.ruled else form


def with_rules(form: Form, rules: tuple[FieldRule, ...]) -> Form:
    """The form with these rules on all its values but null."""
    if not rules:
        return form
    plain, *ruled = parts_of(form)
    null = Form(form.literals & NULL, evident=form.evident and Form(form.evident.literals & NULL))
    others = [Ruled((), _without_null(plain.form)), *ruled]
    return of_parts([Ruled((), null), *(Ruled(part.rules + rules, part.form) for part in others)])


def _without_null(form: Form) -> Form:
    return form._replace(literals=form.literals & ~NULL, evident=form.evident and _without_null(form.evident))


def _with_objects(form: Form, objects: tuple[Any, ...]) -> Form:
    """The form with these objects, if it has any. So has its evident part."""
    evident = form.evident and _with_objects(form.evident, objects)
    return form._replace(objects=objects if form.objects else (), evident=evident)


def _evident_beside(form: Form, other: Form) -> Form:
    """The form's evident part, with the types that it lacks restored where the other form names them.

    A form names its types unless it has all of them. So `{"type": ["string", "null"]}` keeps null beside `minLength`.
    """
    evident, named = form.written, other.written
    if evident is form or all(getattr(named, field) for field in _FIELDS):
        return evident
    restored = [field for field in _FIELDS if getattr(named, field) and not getattr(evident, field)]
    return evident._replace(**{field: getattr(form, field) for field in restored})


def _with_evident(
    result: Form, operands: Sequence[Form], parts: Sequence[Form], operate: Callable[[list[Form]], Form]
) -> Form:
    """The result of an operation, with its result on the operands' evident parts. Only types that differ are redone."""
    pairs = list(zip(operands, parts, strict=True))
    differing = [
        field
        for field in _FIELDS
        if getattr(result, field) and any(getattr(whole, field) is not getattr(part, field) for whole, part in pairs)
    ]
    if not differing:
        return result
    redone = operate([Form(**{field: getattr(part, field) for field in differing}) for part in parts])
    return result._replace(evident=result._replace(**{field: getattr(redone, field) for field in differing}))
