"""Lazy terminals, and the `stop` texts that end some of them.

A lazy terminal that has matched ends every other reading that began with it. In `(TEXT | head call)*`, where the lazy
`head` is `TEXT "<call>"`, free text therefore cannot hold the trigger, even if it is cut into two TEXTs. Masks are made
for each reading on its own, so that is built into the lexemes. From each state of the grammar's graph where a lazy
terminal can start, the greedy terminals are followed up to each *way out*: a lazy terminal, the end, or something that
is not text. Each such *stretch* becomes one lexeme, less the texts in which a lazy terminal has matched too early.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import TypeAlias

from oc_backend.errors import LimitError
from oc_backend.frontends.ebnf import paths, tree
from oc_backend.frontends.ebnf.folding import Folder
from oc_backend.frontends.ebnf.lark.ignoring import last_spelling
from oc_backend.frontends.ebnf.lark.rivals import Edge, Layout, State, states_from
from oc_backend.frontends.ebnf.tree import Apart, Call, Lexeme, Node, Repeat, Rule, Rules, Spellings, Task, Terminal
from oc_backend.frontends.regex import charsets
from oc_backend.frontends.wiring import Wiring
from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import Expr, looks_around

_MOST_STATES = 300  # of a stretch whose last literal is split off
_UNCUT_RIVAL = "a lazy terminal does not cut short a rival that is recursive, very large or under max_tokens"

_Place: TypeAlias = State | None  # where a stretch has got to; None is its start, before anything is read
_Arc: TypeAlias = tuple[_Place, Expr, State]


def settle(rules: Rules, root: str, wiring: Wiring) -> str:
    """Add rules in which no terminal is lazy any more, and return the one that stands for the root."""
    return _Settler(rules, wiring).run(root)


def _lazy(label: Node) -> Terminal | None:
    return label if type(label) is Terminal and label.lazy else None


def _whole(terminal: Terminal) -> Expr:
    assert terminal.expression is not None
    text = expr.greedy(terminal.expression) if terminal.longest else terminal.expression
    return text if terminal.pad == expr.EMPTY else expr.sequence(terminal.pad, text)


class _Settler:
    def __init__(self, rules: Rules, wiring: Wiring) -> None:
        self.rules = rules
        self.wiring = wiring
        self.limits = wiring.limits
        self.layout = Layout(rules, wiring)
        self.folder = Folder(rules, wiring)
        self.graphs: dict[str, State] = {}
        self.lazy_at: dict[State, Expr] = {}  # the texts of the lazy terminals that start at a state, if any do
        self.texts: dict[int, tuple[Node, Expr | None]] = {}  # by the identity of a label, which each keeps alive

    def run(self, root: str) -> str:
        names = [root]
        for name in names:
            self.graphs[name] = self.layout.graph(name)
            for state in states_from(self.graphs[name]):
                for label, _ in state.edges:
                    if type(label) is Call and label.name in self.layout.lazy_rules and label.name not in names:
                        names.append(label.name)
        for start in self.graphs.values():
            self.find_lazy(states_from(start))
            self.share_stops(start)
        for name, start in self.graphs.items():
            origin = self.rules[name].origin
            settled = {state: self.stretches(state, origin) for state in states_from(start) if state in self.lazy_at}
            for state, edges in settled.items():
                state.edges = edges
            self.write(name, start, origin)
        return _name(root, 0)

    def find_lazy(self, states: list[State]) -> None:
        for state in states:
            texts: dict[Expr, None] = {}
            starts = [state]  # A rule that is called here starts here too.
            for start in starts:
                for label, _ in start.edges:
                    if terminal := _lazy(label):
                        texts[_whole(terminal)] = None
                    elif type(label) is Call and label.name in self.graphs and self.graphs[label.name] not in starts:
                        starts.append(self.graphs[label.name])
            if texts:
                self.lazy_at[state] = expr.either(*texts)

    # A stop text is written once

    def share_stops(self, start: State) -> None:
        edges = {state: list(state.edges) for state in states_from(start)}
        copies: dict[tuple[State, str], State] = {}
        for state, old in edges.items():
            state.edges = [new for edge in old for new in self.shared(edge, edges[edge.target], copies)]
        for (target, stop), copy in copies.items():
            copy.edges = [Edge(_after(label, stop), following) for label, following in target.edges]
            if target in self.lazy_at:
                self.lazy_at[copy] = self.lazy_at[target]

    def shared(self, edge: Edge, following: list[Edge], copies: dict[tuple[State, str], State]) -> list[Edge]:
        """The edge, split by which stop text it ends in, where a literal that follows begins with that text."""
        terminal = _lazy(edge.label)
        if terminal is None or terminal.stop is None or terminal.expression is None:
            return [edge]
        marker = self.folder.text_folder.node(terminal.stop)
        assert type(marker) is Lexeme  # It is part of the terminal's expression.
        words = [word for label, _ in following if (word := _word(label))]
        self.wiring.spend(sum(len(word) ** 2 // 64 + len(word) for word in words))
        heads = dict.fromkeys(word[:size] for word in words for size in range(len(word), 0, -1))
        left = terminal.expression
        edges = []
        for stop in [head for head in heads if languages.matches(marker.expression, head, self.limits)]:
            copy = copies.setdefault((edge.target, stop), State(accepts=edge.target.accepts))
            if marker.word:
                return [Edge(terminal, copy)]
            ending = expr.sequence(expr.ANYTHING, expr.text(stop))
            edges.append(Edge(replace(terminal, expression=expr.both(left, ending)), copy))
            left = expr.both(left, expr.negate(ending))
        return [*edges, Edge(replace(terminal, expression=left), edge.target)]

    # Stretches

    def greedy_text(self, edge: Edge) -> Expr | None:
        """What an edge reads, if it can be part of a stretch and is no way out of it."""
        label = edge.label
        if type(label) is Terminal and label.expression:
            is_apart = label.lazy or label.most_tokens or self.keeps_spelling(label, edge.target)
            return None if is_apart else _whole(label)
        if id(label) not in self.texts:
            is_lazy = type(label) is Call and label.name in self.graphs
            folded = label if is_lazy else self.folder.node(label)
            self.texts[id(label)] = label, folded.expression if type(folded) is Lexeme else None
        return self.texts[id(label)][1]

    def keeps_spelling(self, terminal: Terminal, target: State) -> bool:
        """Whether a literal that may spell a special token can stay apart: no text follows, and it is no trigger."""
        if type(terminal.body) is not Spellings:
            return False
        if any(type(label) is not Terminal or label.expression for label, _ in target.edges):
            return False
        triggered = expr.sequence(expr.ANYTHING, expr.either(*dict.fromkeys(self.lazy_at.values())), expr.ANYTHING)
        self.wiring.spend(len(triggered) // 64)
        return not languages.matches(triggered, terminal.body.words[0], self.limits)

    def stretches(self, start: State, origin: str) -> list[Edge]:
        """The edges that replace those of a state where lazy terminals start."""
        contested = languages.first_chars(self.lazy_at[start], self.limits)
        edges: list[Edge] = []
        arcs: list[_Arc] = []
        places: dict[_Place, State] = {None: start}
        pending: list[_Place] = [None]
        ways_out: list[tuple[_Place, list[Edge]]] = []
        for place in pending:
            others = []
            for edge in places[place].edges:
                self.wiring.spend(2)
                text = self.greedy_text(edge)
                if text is None:
                    others.append(edge)
                elif place is None and not self.is_contested(text, contested):
                    edges.append(edge)
                else:
                    arcs.append((place, text, edge.target))
                    if edge.target not in places:
                        places[edge.target] = edge.target
                        pending.append(edge.target)
            ways_out.append((place, others))
        for place, others in ways_out:
            rest = State(accepts=places[place].accepts)
            for label, target in others:
                if type(label) is Terminal and label.most_tokens:
                    rest.edges.append(Edge(self.limited(label, places[place]), target))
                    if place is not None:
                        self.wiring.note(origin, _UNCUT_RIVAL)
                elif terminal := _lazy(label):
                    stretch = self.stretch(start, arcs, place, _whole(terminal), expr.SOMETHING)
                    edges.append(Edge(self.with_spelling(stretch, terminal), target))
                else:
                    rest.edges.append(Edge(label, target))
                    if isinstance(label, Call | Repeat) and not self.starts_lazily(label):
                        self.wiring.note(origin, _UNCUT_RIVAL)
            if place is None:
                edges += rest.edges
            elif rest.edges or rest.accepts:
                edges.append(Edge(Apart(self.stretch(start, arcs, place, None, expr.ANYTHING)), rest))
        return edges

    def limited(self, terminal: Terminal, start: State) -> Node:
        """A terminal under `max_tokens` is a stretch of its own, since its tokens are counted."""
        if start not in self.lazy_at:
            return terminal
        beyond = expr.SOMETHING if terminal.lazy else expr.ANYTHING
        return Apart(self.stretch(start, [], None, _whole(terminal), beyond), most_tokens=terminal.most_tokens)

    def is_contested(self, text: Expr, first_chars: list[tuple[int, int]]) -> bool:
        text = expr.sealed(text)
        if languages.matches(text, "", self.limits):
            return True
        return charsets.overlap(languages.first_chars(text, self.limits), first_chars)

    def starts_lazily(self, label: Node) -> bool:
        start = self.graphs.get(label.name) if type(label) is Call else None
        return start is not None and all(_lazy(label) for label, _ in start.edges)

    def stretch(self, start: State, arcs: list[_Arc], end: _Place, last: Expr | None, beyond: Expr) -> Expr:
        """The texts along the arcs to `end`, and then `last`, in which no lazy match is followed by `beyond`."""

        def guarded(place: _Place, text: Expr) -> Expr:
            if place is None or place not in self.lazy_at:
                return text
            return expr.sequence(expr.ahead(expr.negate(expr.sequence(self.lazy_at[place], beyond))), text)

        targets: dict[_Place, list[_Place]] = {}
        for place, _, target in arcs:
            targets.setdefault(place, []).append(target)
        useful = paths.reaching([end], targets)
        graph: list[paths.Arc] = [
            (place or paths.START, guarded(place, text), target) for place, text, target in arcs if target in useful
        ]
        graph.append((end or paths.START, guarded(end, last) if last else expr.EMPTY, paths.END))
        self.wiring.spend(len(arcs) + sum(len(label) for _, label, _ in graph) // 64)
        if len(useful) > paths.FEW_STATES and not any(looks_around(label) for _, label, _ in graph):
            texts = paths.as_automaton(graph)
        else:
            texts = expr.sealed(paths.as_regex(graph, self.wiring))
        self.wiring.spend(len(self.lazy_at[start]) // 64)
        return expr.both(texts, expr.negate(expr.sequence(self.lazy_at[start], beyond)))

    def with_spelling(self, stretch: Expr, terminal: Terminal) -> Node:
        """The stretch, with the literal that ends it as a terminal of its own if that may spell a special token."""
        word = last_spelling(terminal.body)
        if word is None:
            return Apart(stretch)
        try:
            states = languages.states(stretch, self.limits.replace(automaton_states=_MOST_STATES))
        except LimitError:
            self.wiring.note(terminal.where, "this lazy terminal is too intricate for its end to be a special token")
            return Apart(stretch)
        self.wiring.spend(sum(len(moves) for _, moves in states) * (1 + len(word) // 8))
        before = {state for state, (accepts, _) in enumerate(states) if accepts}  # what is left of the word ends them
        for code in map(ord, reversed(word)):
            before = {
                state
                for state, (_, moves) in enumerate(states)
                if any(first <= code <= last and target in before for first, last, target in moves)
            }
        arcs = [(paths.START, expr.EMPTY, 0), *paths.arcs_of(states)]
        arcs += [(state, expr.EMPTY, paths.END) for state in sorted(before)]
        return tree.chain([Apart(paths.as_automaton(arcs)), Spellings([word])])

    # Back to rules

    def write(self, name: str, start: State, origin: str) -> None:
        """A rule for each state that several edges enter. Any other is written where it is entered."""
        states = states_from(start)
        entries = Counter(target for state in states for _, target in state.edges)
        named = [state for state in states if state is start or (entries[state] > 1 and state.edges)]
        names = {state: _name(name, number) for number, state in enumerate(named)}

        def body(state: State) -> Task[Node]:
            labels: dict[State, list[Node]] = {}
            for label, target in state.edges:
                is_settled = type(label) is Call and label.name in self.graphs
                labels.setdefault(target, []).append(Call(_name(label.name, 0)) if is_settled else label)  # type: ignore[attr-defined]
            options: list[Node] = [tree.EMPTY] * state.accepts
            for target, each in labels.items():
                rest = Call(names[target]) if target in names else (yield body(target))
                options.append(tree.Chain([tree.choice(each), rest]))
            return tree.choice(options)

        for state in named:
            self.rules[names[state]] = Rule(tree.run(body(state)), origin)


def _name(rule: str, state: int) -> str:
    return f"{rule} state {state}"


def _word(label: Node) -> str | None:
    return tree.word_of(label.body) if type(label) is Terminal and not label.lazy else None


def _after(label: Node, stop: str) -> Node:
    """What is left to read of a label that follows a stop text."""
    word = _word(label)
    if word is None or not word.startswith(stop):
        return label
    return Terminal(tree.written(word[len(stop) :]), expression=expr.text(word[len(stop) :]))
