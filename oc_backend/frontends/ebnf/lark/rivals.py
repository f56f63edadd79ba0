"""Lays a Lark grammar out as a deterministic graph over its terminals, so that each state shows which are rivals.

Rules are written out in place, since a terminal's rivals depend on who called its rule. A rule that is called from
inside itself cannot be, and stays a call; so does a large part with no lazy terminal in it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from oc_backend.frontends.ebnf import paths, recursion, tree
from oc_backend.frontends.ebnf.tree import Call, Chain, Choice, Lexeme, Node, Repeat, Rules, Task, Terminal
from oc_backend.frontends.wiring import Wiring
from oc_backend.grammar import expr
from oc_backend.grammar.expr import UNBOUNDED

_LARGEST_PART = 64  # terminals in a part with no lazy one, if it is to be written out


class _Extent(NamedTuple):
    size: int  # terminals, when written out
    has_lazy: bool


class Edge(NamedTuple):
    label: Node
    target: State


@dataclass(slots=True, eq=False)
class State:
    edges: list[Edge] = field(default_factory=list)
    accepts: bool = False


def states_from(start: State) -> list[State]:
    found = {start: None}
    states = [start]
    for state in states:
        for _, target in state.edges:
            if target not in found:
                found[target] = None
                states.append(target)
    return states


class Layout:
    """Makes the graph of any rule of one grammar."""

    def __init__(self, rules: Rules, wiring: Wiring) -> None:
        self.rules = rules
        self.wiring = wiring
        nodes = {name: list(tree.walk(rule.body)) for name, rule in rules.items()}
        wiring.spend(sum(map(len, nodes.values())))
        callees = {name: [node.name for node in each if type(node) is Call] for name, each in nodes.items()}
        self.lazy_rules = paths.reaching([name for name, each in nodes.items() if any(map(_is_lazy, each))], callees)
        self.bodies: dict[str, Node] = {}
        self.extents: dict[int, _Extent] = {}  # by the identity of a node in `bodies`
        self.open: set[str] = set()  # the rules being written out

    def graph(self, name: str) -> State:
        start, end = State(), State(accepts=True)
        tree.run(self.draw_call(name, start, end, {}))
        return self.determinised(start)

    def body(self, name: str) -> Node:
        if name not in self.bodies:
            self.bodies[name] = recursion.unwind(name, self.rules[name].body, self.wiring).with_repeats()
        return self.bodies[name]

    def extent(self, node: Node) -> Task[_Extent]:
        if id(node) in self.extents:
            return self.extents[id(node)]
        self.wiring.spend(1)
        if type(node) is Call:
            has_lazy = node.name in self.lazy_rules
            self.extents[id(node)] = _Extent(1, has_lazy)  # to a call from inside its own rule
            size = (yield self.extent(self.body(node.name))).size
        else:
            size, has_lazy = 0, _is_lazy(node)
            for part in tree.children(node):
                extent = yield self.extent(part)
                size, has_lazy = size + extent.size, has_lazy or extent.has_lazy
            if type(node) is Repeat:
                size *= _rounds(node)
        self.extents[id(node)] = _Extent(min(max(size, 1), UNBOUNDED), has_lazy)
        return self.extents[id(node)]

    def draw_call(self, name: str, source: State, target: State, enclosing: dict[str, State]) -> Task[None]:
        start = _step(source, tree.EMPTY)
        self.open.add(name)
        yield self.draw(self.body(name), start, target, {**enclosing, name: start})
        self.open.remove(name)

    def draw(self, node: Node, source: State, target: State, enclosing: dict[str, State]) -> Task[None]:
        """Add no edge into the source or out of the target. `enclosing` has the start of each rule that it ends."""
        self.wiring.spend(2 + len(enclosing) // 16)
        if type(node) is Chain:
            for part in node.parts[:-1]:
                after = State()
                yield self.draw(part, source, after, {})
                source = after
            yield self.draw(node.parts[-1], source, target, enclosing)
        elif type(node) is Choice:
            for part in node.parts:
                yield self.draw(part, source, target, enclosing)
        elif type(node) is Terminal and node.expression is None and type(node.body) is Call:  # a grammar of its own
            pad = tree.EMPTY if node.pad == expr.EMPTY else Lexeme(node.pad)
            yield self.draw(node.body, _step(source, pad), target, enclosing)
        elif type(node) is Call and node.name in enclosing:
            source.edges.append(Edge(tree.EMPTY, enclosing[node.name]))
        elif type(node) is Call and node.name not in self.open and (yield self.is_written_out(node)):
            yield self.draw_call(node.name, source, target, enclosing)
        elif type(node) is Repeat and (yield self.is_written_out(node)):
            yield self.draw_repeat(node, source, target)
        elif node is not tree.NOTHING:
            source.edges.append(Edge(node, target))
            if type(node) is Terminal and node.nullable:
                source.edges.append(Edge(tree.EMPTY, target))

    def is_written_out(self, node: Node) -> Task[bool]:
        extent: _Extent = yield self.extent(node)
        return extent.has_lazy or extent.size <= _LARGEST_PART

    def draw_repeat(self, node: Repeat, source: State, target: State) -> Task[None]:
        for done in range(_rounds(node)):
            if done >= node.least:
                source.edges.append(Edge(tree.EMPTY, target))
            start, source = _step(source, tree.EMPTY), State()
            yield self.draw(node.part, start, source, {})
        if node.most == UNBOUNDED:
            source.edges.append(Edge(tree.EMPTY, start))
        source.edges.append(Edge(tree.EMPTY, target))

    def determinised(self, start: State) -> State:
        made: dict[frozenset[State], State] = {}
        pending: list[tuple[State, list[State]]] = []

        def state_for(seeds: list[State]) -> State:
            members = self.closure(seeds)
            key = frozenset(members)
            if key not in made:
                made[key] = State(accepts=any(member.accepts for member in members))
                pending.append((made[key], members))
            return made[key]

        first = state_for([start])
        for state, members in pending:
            alike: dict[Hashable, list[Edge]] = defaultdict(list)
            for member in members:
                for edge in member.edges:
                    if edge.label is not tree.EMPTY:
                        alike[_key(edge.label)].append(edge)
            state.edges = [Edge(edges[0].label, state_for([edge.target for edge in edges])) for edges in alike.values()]
        return first

    def closure(self, seeds: list[State]) -> list[State]:
        """The states that the seeds reach by reading nothing, less those that only lead on to others."""
        found = dict.fromkeys(seeds)
        states = list(found)
        for state in states:
            self.wiring.spend(1 + len(state.edges))
            for label, target in state.edges:
                if label is tree.EMPTY and target not in found:
                    found[target] = None
                    states.append(target)
        return [state for state in states if state.accepts or any(label is not tree.EMPTY for label, _ in state.edges)]


def _rounds(node: Repeat) -> int:
    """How many copies of its part are drawn. The last of an unbounded repeat loops."""
    return max(node.least, 1) if node.most == UNBOUNDED else node.most


def _is_lazy(node: Node) -> bool:
    return type(node) is Terminal and node.lazy


def _step(source: State, label: Node) -> State:
    source.edges.append(Edge(label, target := State()))
    return target


def _key(label: Node) -> Hashable:
    """Equal for labels that read the same texts in the same way."""
    if type(label) is Terminal and label.expression and not label.stop:
        return label.pad, label.expression, label.lazy, label.most_tokens, type(label.body) is tree.Spellings
    return label.name if type(label) is Call else id(label)
