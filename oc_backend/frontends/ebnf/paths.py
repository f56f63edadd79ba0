"""Expressions for the paths through a graph whose arcs are expressions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias, TypeVar

from oc_backend.frontends.wiring import Wiring
from oc_backend.grammar import expr
from oc_backend.grammar.expr import Expr

State = TypeVar("State")
Arc: TypeAlias = tuple[Hashable, Expr, Hashable]  # source, label, target

# Every path runs from START to END. No arc enters START, or leaves END.
START, END = object(), object()

FEW_STATES = 4  # With no more than these, `as_regex` gives an expression of about the graph's own size.


def as_automaton(arcs: Iterable[Arc]) -> Expr:
    """An expression as large as the graph. No label may look around."""
    numbers = {START: 0, END: 1}
    return expr.automaton(
        (numbers.setdefault(source, len(numbers)), label, numbers.setdefault(target, len(numbers)))
        for source, label, target in arcs
    )


def as_regex(arcs: Iterable[Arc], wiring: Wiring) -> Expr:
    """An expression of sequences, choices and repeats, by removing one state at a time. It may be far larger."""
    leaving: dict[Hashable, dict[Hashable, Expr]] = defaultdict(dict)
    entering: dict[Hashable, dict[Hashable, None]] = defaultdict(dict)

    def connect(source: Hashable, label: Expr, target: Hashable) -> None:
        known = leaving[source].get(target)
        leaving[source][target] = label = label if known is None else expr.either(known, label)
        entering[target][source] = None
        wiring.spend(1 + len(label) // 256)

    for arc in arcs:
        connect(*arc)
    inner = [state for state in leaving if state is not START]
    while inner:
        wiring.spend(len(inner) // 4)
        state = min(inner, key=lambda state: len(entering[state]) * len(leaving[state]))
        inner.remove(state)
        loop = leaving[state].pop(state, None)
        entering[state].pop(state, None)
        rounds = () if loop is None else (expr.repeat(loop),)
        for target in leaving[state]:
            del entering[target][state]
        for source in entering[state]:
            before = leaving[source].pop(state)
            for target, after in leaving[state].items():
                connect(source, expr.sequence(before, *rounds, after), target)
    return leaving[START].get(END, expr.NOTHING)


def substrings(chunks: Sequence[str]) -> Expr:
    arcs: list[Arc] = [(START, expr.EMPTY, END)]
    for place, chunk in enumerate(map(expr.text, chunks)):
        arcs += [(START, chunk, place + 1), (place, chunk, place + 1), (place + 1, expr.EMPTY, END)]
    return as_automaton(arcs)


def by_target(moves: Iterable[tuple[int, int, int]]) -> dict[int, tuple[tuple[int, int], ...]]:
    """The ranges of code points that lead to each state, from moves as `languages.states` gives them."""
    ranges = defaultdict(list)
    for first, last, target in moves:
        ranges[target].append((first, last))
    return {target: tuple(pairs) for target, pairs in ranges.items()}


def arcs_of(states: Sequence[tuple[bool, Iterable[tuple[int, int, int]]]]) -> list[Arc]:
    """The arcs between the states that `languages.states` gives."""
    return [
        (state, expr.chars(ranges), target)
        for state, (_, moves) in enumerate(states)
        for target, ranges in by_target(moves).items()
    ]


def reaching(goals: Iterable[State], targets: Mapping[State, Iterable[State]]) -> set[State]:
    """The goals, and the states from which one can be reached."""
    sources = defaultdict(list)
    for source, each in targets.items():
        for target in each:
            sources[target].append(source)
    found = set(goals)
    pending = list(found)
    while pending:
        new = set(sources[pending.pop()]) - found
        found |= new
        pending += new
    return found
