"""Exactly one of several forms: each, less those that could share a value with it.

Most branches are told apart by a constant or by their keys, so rivals are found through indexes, in linear time.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from oc_backend.frontends.json_schema.algebra.composites import closed_keys
from oc_backend.frontends.json_schema.algebra.numbers import ALL_NUMBERS
from oc_backend.frontends.json_schema.algebra.operations import Algebra, widened
from oc_backend.frontends.json_schema.algebra.shapes import ALL_ARRAYS, ANY, Form, Objects
from oc_backend.frontends.json_schema.algebra.strings import ALL_STRINGS

_FEW_SHAPES = 6  # so many are compared pair by pair
_EMPTY_OBJECT = Objects({}, most=0)
_EVERYTHING = {"numbers": ALL_NUMBERS, "strings": ALL_STRINGS, "arrays": ALL_ARRAYS}


def exclusive(algebra: Algebra, branches: Sequence[Form], met: Sequence[Form], spoils: bool) -> list[Form]:
    """For each branch, its values that are in no other. `met` has each one already met with its context."""
    if algebra.has_rules:
        branches = [widened(algebra, branch) for branch in branches]
    literals = shared_literals = 0
    for branch in branches:
        shared_literals |= literals & branch.literals
        literals |= branch.literals
    contested = {field: _contested(branches, field) for field in _EVERYTHING}
    objects = _ObjectIndex(algebra, branches)
    found = []
    for index, whole in enumerate(met):
        form = widened(algebra, whole)
        rivals: dict[str, Any] = {}
        for field, shapes in contested.items():
            if shapes and getattr(form, field) and (others := [shape for owner, shape in shapes if owner != index]):
                rivals[field] = tuple(others)
        if form.objects and (some := objects.rivals(index, form.objects)):
            rivals["objects"] = some
        is_alone = not rivals and not form.literals & shared_literals
        found.append(whole if is_alone else algebra.subtract(whole, Form(shared_literals, **rivals), spoils))
    return found


def _contested(branches: Sequence[Form], field: str) -> list[tuple[int, Any]]:
    """The shapes of one type that a branch must be kept out of, each with the branch that has it."""
    shapes = [(index, shape) for index, branch in enumerate(branches) for shape in getattr(branch, field)]
    if len(shapes) < 2:
        return []
    whole = {index: shape for index, shape in shapes if shape is _EVERYTHING[field]}
    if len(whole) > 1:
        return list(whole.items())[:2]
    if field != "arrays":
        lists = [shape.words if field == "strings" else shape.values for _, shape in shapes]
        values = [value for each in lists for value in each or ()]
        if None not in lists and len(set(values)) == len(values):
            return []
    return shapes


class _Rival(NamedTuple):
    branch: int
    shape: Objects


class _ObjectIndex:
    """The object shapes of all branches. The indexes hold their places in `_all`."""

    def __init__(self, algebra: Algebra, branches: Sequence[Form]) -> None:
        self._algebra = algebra
        self._all = [_Rival(index, shape) for index, branch in enumerate(branches) for shape in branch.objects]
        if len(self._all) > _FEW_SHAPES:
            algebra.spend(sum(2 + len(rival.shape.required) for rival in self._all))
            self._index_by_tag()
            self._index_by_key()

    def _constants(self, shape: Objects, key: str) -> list[Hashable] | None:
        return self._algebra.listed_scalars(shape.properties.get(key, ANY))

    def _index_by_tag(self) -> None:
        """The *tag* is the required key whose constants tell most shapes apart."""
        tags = [
            {key: values for key in shape.required if (values := self._constants(shape, key)) is not None}
            for _, shape in self._all
        ]
        distinct = {(key, value): None for each in tags for key, values in each.items() for value in values[:1]}
        self._tag = next((key for key, _ in Counter(key for key, _ in distinct).most_common(1)), "")
        self._by_tag: defaultdict[Hashable, list[int]] = defaultdict(list)
        self._untagged = [place for place, each in enumerate(tags) if self._tag not in each]
        for place, each in enumerate(tags):
            for value in each.get(self._tag, ()):
                self._by_tag[value].append(place)

    def _index_by_key(self) -> None:
        """A closed shape shares a value with another only if it has that one's required keys.

        If the other is closed too and requires none, they must have some key in common, or else they share only `{}`.
        """
        demand = Counter(key for _, shape in self._all for key in shape.required)
        self._by_key: defaultdict[str, list[int]] = defaultdict(list)
        self._unkeyed: list[int] = []
        self._may_be_empty: set[int] = set()  # branches
        for place, (branch, shape) in enumerate(self._all):
            keys = closed_keys(shape)
            if shape.required:
                self._by_key[min(shape.required, key=demand.__getitem__)].append(place)
            elif keys is None or shape.conditions:
                self._unkeyed.append(place)
            else:
                for key in keys:
                    self._by_key[key].append(place)
                if not shape.least and not shape.witnesses:
                    self._may_be_empty.add(branch)

    def rivals(self, branch: int, shapes: Sequence[Objects]) -> tuple[Objects, ...]:
        """Shapes that hold all that the other branches could share with these shapes, and only what they hold."""
        if len(self._all) <= _FEW_SHAPES:
            return tuple(rival.shape for rival in self._all if rival.branch != branch)
        places: set[int] = set()
        extra: tuple[Objects, ...] = ()
        for shape in shapes:
            choices: list[list[Sequence[int]]] = [[range(len(self._all))]]
            if (values := self._constants(shape, self._tag)) is not None:
                choices.append([self._untagged, *(self._by_tag[value] for value in values)])
            if (keys := closed_keys(shape)) is not None:
                choices.append([self._unkeyed, *(self._by_key[key] for key in keys)])
                if not shape.required and len(self._may_be_empty) > (branch in self._may_be_empty):
                    extra = (_EMPTY_OBJECT,)
            places.update(*min(choices, key=lambda lists: sum(map(len, lists))))
        self._algebra.spend(len(places))
        return (*extra, *(self._all[place].shape for place in sorted(places) if self._all[place].branch != branch))
