"""Draws many listed arrays and objects as one deterministic automaton, with no frames.

Drawn one by one, each would be a reading of its own, and a step would cost as much as there are values. Here they share
their beginnings and their ends. Keys that may come in any order take a state for each subset of them, so an object with
many such keys is left to its frame.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from oc_backend.frontends.json_schema.algebra.shapes import Node
from oc_backend.frontends.json_schema.emit.drawing import Drawing
from oc_backend.frontends.json_schema.emit.tables import table_of
from oc_backend.frontends.json_schema.plan.plans import ArrayPlan, ObjectPlan
from oc_backend.frontends.json_schema.plan.solver import Solver
from oc_backend.grammar.terminals import KEY_WORD, Encoding, Role, Terminal, Words

FEW = 256  # So many readings cost a step little, and are quicker to compile.
_DEEPEST = 8
_MOST_STATES_EACH = 200  # enough for four keys in any order
_MOST_STATES = 500_000  # about 200 MiB while compiling

_PUNCTUATION = -1  # in place of an encoding
_END = 0


class _Scalar(NamedTuple):
    encoding: int
    spellings: tuple[str, ...]
    states: int = 1  # Each kind of value says how many states it takes at most.


class _Array(NamedTuple):
    items: tuple[_Value, ...]
    states: int


class _Object(NamedTuple):
    members: tuple[tuple[str, _Value], ...]
    gates: Sequence[str]  # the keys that later ones wait for
    states: int


_Value: TypeAlias = _Scalar | _Array | _Object
_Move: TypeAlias = tuple[int, str, int]  # an encoding, a word or the name of some punctuation, and the next state


def draw_listed(
    drawing: Drawing, arrays: Sequence[ArrayPlan], objects: Sequence[ObjectPlan], start: int, end: int
) -> tuple[Sequence[ArrayPlan], Sequence[ObjectPlan]]:
    """Draws those of the possible plans that hold one value each, if they are many. Returns the other plans."""
    listed_arrays = [_array(drawing.solver, plan, 0) for plan in arrays]
    listed_objects = [_object(drawing.solver, plan, 0) for plan in objects]
    values = [value for value in (*listed_arrays, *listed_objects) if value]
    if len(values) <= FEW or sum(value.states for value in values) > _MOST_STATES:
        return arrays, objects
    paths = _Paths()
    _draw_merged(drawing, paths.moves, frozenset(paths.before(value, _END) for value in values), start, end)
    return (
        [plan for plan, value in zip(arrays, listed_arrays, strict=True) if not value],
        [plan for plan, value in zip(objects, listed_objects, strict=True) if not value],
    )


def _values(solver: Solver, nodes: Iterable[Node], depth: int) -> list[_Value] | None:
    """The one value of each live node, if each has only one and all are small."""
    values: list[_Value] = []
    states = 0
    for node in nodes:
        plan = solver.plans[node]
        assert plan is not None
        count = len(plan.constants) + len(plan.words) + len(plan.arrays) + len(plan.objects)
        if count != 1 or plan.strings or plan.numbers or depth > _DEEPEST:
            return None
        value: _Value | None
        if plan.arrays:
            value = _array(solver, plan.arrays[0], depth + 1)
        elif plan.objects:
            value = _object(solver, plan.objects[0], depth + 1)
        else:
            value = _Scalar(Encoding.JSON if plan.words else Encoding.UTF8, tuple(plan.words or plan.texts))
        if value is None or (states := states + value.states) > _MOST_STATES_EACH:
            return None
        values.append(value)
    return values


def _array(solver: Solver, plan: ArrayPlan, depth: int) -> _Array | None:
    shape = plan.shape
    if shape.contains or shape.unique_at or not shape.least == shape.most <= len(shape.prefix):
        return None
    items = _values(solver, shape.prefix[: shape.most], depth)
    return None if items is None else _Array(tuple(items), 1 + sum(1 + item.states for item in items))


def _object(solver: Solver, plan: ObjectPlan, depth: int) -> _Object | None:
    if plan.conditions or plan.relations or plan.echoes or plan.values.keys() != set(plan.shape.required):
        return None
    if any(others.node in solver.live for others in plan.others):
        return None
    values = _values(solver, plan.values.values(), depth)
    if values is None:
        return None
    gates = table_of(solver, plan, [])[0].gates  # All keys are required, so each ordered one is a gate.
    subsets = 1 if plan.values.keys() <= set(gates) else 2 ** (len(values) - 1)
    states = 1 + subsets * sum(3 + value.states for value in values)
    if states > _MOST_STATES_EACH:
        return None
    return _Object(tuple(zip(plan.values, values, strict=True)), gates, states)


class _Paths:
    """The texts of values, built from their ends. States with the same moves are one state."""

    def __init__(self) -> None:
        self.moves: list[tuple[_Move, ...]] = [()]  # of each state; the first is `_END`
        self._states: dict[tuple[_Move, ...], int] = {}

    def before(self, value: _Value, after: int) -> int:
        """The state from which the value leads to `after`."""
        if isinstance(value, _Scalar):
            return self._state(*[(value.encoding, spelling, after) for spelling in value.spellings])
        if isinstance(value, _Object):
            if not value.members:
                return self._punctuation("{}", after)
            closing = self._punctuation("}", after)
            return self._punctuation("{", self._members(value, tuple(range(len(value.members))), closing, {}))
        if not value.items:
            return self._punctuation("[]", after)
        state = self._punctuation("]", after)
        for item in reversed(value.items[1:]):
            state = self._punctuation("[,", self.before(item, state))
        return self._punctuation("[", self.before(value.items[0], state))

    def _members(self, value: _Object, left: tuple[int, ...], closing: int, known: dict[tuple[int, ...], int]) -> int:
        """The state before a key, when the members with these numbers are left."""
        if left not in known:
            moves = []
            for place, number in enumerate(left):
                key, inner = value.members[number]
                rest = left[:place] + left[place + 1 :]
                after = self._punctuation(",", self._members(value, rest, closing, known)) if rest else closing
                moves.append((Encoding.JSON, key, self._punctuation(":", self.before(inner, after))))
                if key in value.gates:
                    break
            known[left] = self._state(*moves)
        return known[left]

    def _punctuation(self, name: str, after: int) -> int:
        return self._state((_PUNCTUATION, name, after))

    def _state(self, *moves: _Move) -> int:
        state = self._states.setdefault(moves, len(self.moves))
        if state == len(self.moves):
            self.moves.append(moves)
        return state


def _draw_merged(
    drawing: Drawing, moves: Sequence[Sequence[_Move]], first: frozenset[int], start: int, end: int
) -> None:
    """Draws one state for each set of the paths' states that some text leads to."""
    grammar = drawing.grammar
    drawn: dict[tuple[int, ...], int] = {(_END,): end}
    pending = [(tuple(first), start)]
    while pending:
        states, source = pending.pop()
        following: dict[tuple[int, str], set[int]] = {}
        for state in states:
            for encoding, word, after in moves[state]:
                following.setdefault((encoding, word), set()).add(after)
        words: dict[int, dict[str, int]] = {}
        for (encoding, word), afters in following.items():
            merged = tuple(sorted(afters))
            if merged not in drawn:
                drawn[merged] = grammar.state()
                pending.append((merged, drawn[merged]))
            if encoding == _PUNCTUATION:
                grammar.edge(source, grammar.shared_terminal(drawing.lexemes[word]), drawn[merged])
            else:
                words.setdefault(encoding, {})[word] = drawn[merged]
        for encoding, targets in words.items():
            _draw_words(drawing, source, Words(targets, encoding), list(targets.values()))


def _draw_words(drawing: Drawing, source: int, words: Words, targets: list[int]) -> None:
    """One terminal for all of the words, each of which leads to its target."""
    grammar = drawing.grammar
    if len(set(targets)) == 1:
        grammar.edge(source, grammar.shared_terminal(words), targets[0])
        return
    leader = grammar.add(Terminal(words, Role.BY_WORD))
    grammar.terminals += [KEY_WORD] * len(targets)
    for symbol, target in enumerate(targets, leader + 1):
        grammar.edge(source, symbol, target)
