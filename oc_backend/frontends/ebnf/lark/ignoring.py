"""Where one terminal ends and the next begins, in a grammar with `%ignore`.

Ignored text is read as a *pad* before each terminal. A terminal may not stop before a character that it could take,
provided that some ignored text starts with a character that it could not: that one can always end it, so the rule
makes no dead end. The same goes for ignored text itself, so a comment runs to the end of its line.
"""

from __future__ import annotations

from typing import NamedTuple

from oc_backend.errors import LimitError
from oc_backend.frontends.ebnf import paths, tree
from oc_backend.frontends.ebnf.folding import Folder, not_regular
from oc_backend.frontends.ebnf.tree import Apart, Chain, Choice, Lexeme, Node, Repeat, Spellings, Substring, Terminal
from oc_backend.frontends.regex import charsets
from oc_backend.frontends.regex.charsets import Ranges
from oc_backend.frontends.wiring import Wiring
from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import Expr

_MOST_STATES = 5000  # of a terminal whose ends are looked at


class _Run(NamedTuple):
    """An accepting state of the ignored text that goes on while it can: a line comment, for one."""

    state: int
    takes: Ranges


def nonempty(expression: Expr) -> Expr:
    return expr.both(expression, expr.SOMETHING)


class Ignoring:
    """One grammar's ignored text. `once` allows a single match of it between two terminals, and not many."""

    def __init__(self, ignored: Expr, once: bool, wiring: Wiring) -> None:
        self.wiring = wiring
        self.limits = wiring.limits.replace(automaton_states=min(_MOST_STATES, wiring.limits.automaton_states))
        self.once = once
        self.starts = self.first_chars(ignored) if ignored != expr.NOTHING else ()
        self.any_cut = expr.repeat(ignored, 0, 1 if once else expr.UNBOUNDED) if self.starts else expr.EMPTY
        self.arcs: list[paths.Arc] = []  # of the pad, less the ends of its runs
        self.runs: list[_Run] = []
        self.pads: dict[tuple[int, ...], Expr] = {(): self.any_cut}  # by the runs in which they may end
        self.taken: dict[Expr, Ranges] = {}  # what each pad can take where it could also end
        if self.starts and not once:
            self.find_runs(ignored)

    def first_chars(self, expression: Expr) -> Ranges:
        self.wiring.spend(1 + languages.cost(expression, self.wiring.limits))
        return charsets.union(languages.first_chars(expression, self.wiring.limits))

    def onward_chars(self, expression: Expr, where: str) -> Ranges:
        try:
            onward, work = languages.onward_chars(expression, self.limits)
        except LimitError:
            onward, work = list(charsets.ALL), _MOST_STATES
            self.wiring.note(where, "this is too intricate to be held to its longest match, so it may end at any match")
        self.wiring.spend(work)
        return charsets.union(onward)

    def can_end(self, onward: Ranges) -> bool:
        """Whether some ignored text starts with a character other than these."""
        return bool(charsets.difference(self.starts, onward))

    def find_runs(self, ignored: Expr) -> None:
        """Where ignored text goes on only with what could start more of it, as white space does, cuts do not matter."""
        if not charsets.difference(self.onward_chars(ignored, "%ignore"), self.starts):
            return
        try:
            states = languages.states(nonempty(ignored), self.limits)
        except LimitError:
            return
        self.wiring.spend(sum(len(moves) for _, moves in states))
        moves = [paths.by_target(moves) for _, moves in states]
        takes = [charsets.union(pair for ranges in targets.values() for pair in ranges) for targets in moves]
        accepting = [state for state, (accepts, _) in enumerate(states) if accepts]
        runs = [state for state in accepting if charsets.difference(takes[state], self.starts)]
        # What ends a run is the start of more ignored text. That must lead to a state where any terminal may follow.
        leading_on = paths.reaching(set(accepting).difference(runs), dict(enumerate(moves)))
        self.arcs = [(paths.START, expr.EMPTY, 0), (paths.START, expr.EMPTY, paths.END)]
        self.arcs += paths.arcs_of(states)
        for state in accepting:
            restarts = {to: charsets.difference(ranges, takes[state]) for to, ranges in moves[0].items()}
            restarts = {to: ranges for to, ranges in restarts.items() if ranges}
            if state in runs and leading_on.intersection(restarts):
                self.runs.append(_Run(state, takes[state]))
                self.arcs += [(state, expr.chars(ranges), to) for to, ranges in restarts.items()]
            else:
                self.arcs += [(state, expr.EMPTY, 0), (state, expr.EMPTY, paths.END)]
        if self.runs:
            self.pads.clear()

    def pad(self, first: Ranges) -> Expr:
        """The ignored text that may come before a text with one of these first characters."""
        ended = tuple(run.state for run in self.runs if not charsets.overlap(run.takes, first))
        if ended not in self.pads:
            self.pads[ended] = paths.as_automaton([*self.arcs, *((state, expr.EMPTY, paths.END) for state in ended)])
        return self.pads[ended]

    def resolve(self, terminal: Terminal, folder: Folder) -> None:
        """Fold the terminal's body, and fill in its other fields."""
        terminal.body = body = folder.node(terminal.body)
        if terminal.lazy or isinstance(body, Chain | Choice | Repeat | tree.Call):
            body = folder.text_folder.node(body)
        if word := tree.word_of(body):
            terminal.expression, terminal.pad = expr.text(word), self.pad(((ord(word[0]), ord(word[0])),))
        elif isinstance(body, Lexeme | Apart):
            self.resolve_pattern(terminal, body.expression)
        elif terminal.lazy:
            raise not_regular("lazy", terminal.where)
        else:
            terminal.pad, terminal.nullable = self.pad(charsets.ALL), type(body) is Substring
        self.wiring.spend(2 + len(terminal.pad) // 256)

    def resolve_pattern(self, terminal: Terminal, expression: Expr) -> None:
        terminal.nullable = languages.matches(expression, "", self.wiring.limits)
        terminal.expression = expression
        first = self.first_chars(expression) if self.starts else charsets.ALL
        if terminal.nullable and (terminal.lazy or not first):
            terminal.body, terminal.expression, terminal.lazy, terminal.stop = tree.EMPTY, expr.EMPTY, False, None
            return
        terminal.pad = pad = self.pad(first)
        if not self.starts or terminal.lazy:
            return
        onward = self.onward_chars(expression, terminal.where)
        terminal.longest = bool(onward) and self.can_end(onward)
        if terminal.longest:
            if pad not in self.taken:
                self.taken[pad] = charsets.union((*self.starts, *self.onward_chars(pad, "%ignore")))
            terminal.overlaps_pad = charsets.overlap(first, self.taken[pad])


def last_spelling(body: Node) -> str | None:
    """The literal that ends a folded body, if it may spell a special token."""
    last = body.parts[-1] if type(body) is Chain else body
    return tree.word_of(last) if type(last) is Spellings else None
