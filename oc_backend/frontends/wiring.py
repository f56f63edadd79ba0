"""The shapes that grammars and structural tags both draw: repeats, literals, and free text with triggers.

Each is drawn between two states of a rule. It never adds an edge into its source or out of its target, so several
shapes may share them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import groupby
from os.path import commonprefix

from oc_backend.grammar import expr
from oc_backend.grammar.expr import UNBOUNDED, Expr
from oc_backend.grammar.form import SKIP, Grammar
from oc_backend.grammar.terminals import Role
from oc_backend.limits import Limits
from oc_backend.support.work import Work

Token = int | str

_UNROLLED = 16
_MOST_NOTES = 100


def brief(text: str) -> str:
    """A user's text, short enough for a message."""
    return repr(text if len(text) <= 40 else text[:40] + "...")


def containing(strings: Iterable[str]) -> Expr:
    return expr.sequence(expr.ANYTHING, expr.either(*map(expr.text, sorted(set(strings)))), expr.ANYTHING)


def without(strings: Collection[str]) -> Expr:
    """Any text that holds none of the strings."""
    return expr.negate(containing(strings)) if strings else expr.ANYTHING


class Wiring:
    """A grammar being drawn, and the work spent on it."""

    def __init__(self, limits: Limits) -> None:
        self.grammar = Grammar()
        self.limits = limits
        self.spend = Work(limits, "Make the constraint smaller").spend

    def note(self, where: str, text: str) -> None:
        """Say in the report that a part was read leniently, or has no effect."""
        notes = self.grammar.notes
        if len(notes) < _MOST_NOTES and f"{where}: {text}" not in notes:
            notes.append(f"{where}: {text}")

    def step(self, source: int, symbol: int) -> int:
        """A new state, reached by reading the symbol."""
        target = self.grammar.state()
        self.grammar.edge(source, symbol, target)
        return target

    def loop(self, source: int, target: int, skippable: bool) -> tuple[int, int]:
        """Two states; whatever is drawn between them repeats."""
        first = self.step(source, SKIP)
        last = self.grammar.state()
        self.grammar.edge(last, SKIP, first)
        self.grammar.edge(first if skippable else last, SKIP, target)
        return first, last

    def repeat(self, source: int, symbol: int, least: int, most: int, target: int, origin: str) -> None:
        """The symbol `least` to `most` times, in a size that grows with the logarithm of the counts."""
        grammar = self.grammar
        spare = 0 if most == UNBOUNDED else most - least
        powers = [symbol]
        while _UNROLLED < max(least, spare) >= 1 << len(powers):
            double = grammar.rule(origin)
            grammar.alternative(double, [powers[-1]] * 2)
            powers.append(double)
        self.spend(_UNROLLED + len(powers) ** 2)
        needed = [symbol] * least if least <= _UNROLLED else [p for i, p in enumerate(powers) if least >> i & 1]
        for part in needed:
            source = self.step(source, part)
        if most == UNBOUNDED:
            first, last = self.loop(source, target, skippable=True)
            grammar.edge(first, symbol, last)
            return
        if spare <= _UNROLLED:
            for _ in range(spare):
                grammar.edge(source, SKIP, target)
                source = self.step(source, symbol)
        else:
            # Read the count in binary. `below[i]` takes any count under 2 ** i, each in one way.
            below = [target]
            for power in powers[: spare.bit_length() - 1]:
                below.append(grammar.state())
                grammar.edge(below[-1], power, below[-2])
                grammar.edge(below[-1], SKIP, below[-2])
            for i in reversed(range(spare.bit_length())):
                if spare >> i & 1:
                    grammar.edge(source, SKIP, below[i])
                    source = self.step(source, powers[i])
        grammar.edge(source, SKIP, target)

    def literal(self, text: str) -> int:
        """The symbol for a text, which also names any special token that it spells."""
        if not text:
            return SKIP
        self.grammar.names.append(text)
        return self.grammar.words([text], Role.SPELLS_TOKENS)

    def branch(self, source: int, literals: Iterable[str]) -> dict[str, int]:
        """The state after each literal. They share their prefixes, so that few are being read at once."""
        after: dict[str, int] = {}
        pending = [(source, 0, sorted(set(literals)))]
        self.grammar.names += pending[0][2]
        while pending:
            state, done, texts = pending.pop()
            self.spend(len(texts))
            if texts and len(texts[0]) == done:
                after[texts.pop(0)] = state
            for _, group in groupby(texts, lambda text: text[done]):  # noqa: B023 (used up within the turn)
                alike = list(group)
                shared = commonprefix([alike[0][done:], alike[-1][done:]])
                following = self.step(state, self.grammar.words([shared], Role.SPELLS_TOKENS))
                pending.append((following, done + len(shared), alike))
        return after

    def dispatch(
        self, source: int, triggers: Collection[str], excludes: Collection[str], loop: bool, target: int, roles: int = 0
    ) -> tuple[dict[str, int], int]:
        """Free text up to the first trigger: the state after each trigger, and the state where its content must end.

        The text and the trigger are apart because only the trigger may be written as a special token. `roles` are the
        free text's.
        """
        grammar = self.grammar
        forbidden = {*triggers, *excludes}
        self.spend(sum(len(text) + len(text) ** 2 // 64 for text in forbidden) + len(triggers) * len(excludes) // 8)
        heads = defaultdict(list)
        for text in forbidden:
            for cut in range(1, len(text)):
                heads[text[cut:]].append(text[:cut])
        # The text must not end in a way that, with the trigger's first characters, spells something else first.
        groups: dict[frozenset[str], list[str]] = {frozenset(): []}
        after = {}
        for trigger in triggers:
            if any(text in trigger for text in excludes):
                after[trigger] = grammar.state()
                continue
            endings = frozenset(head for cut in range(len(trigger)) for head in heads.get(trigger[: cut + 1], ()))
            groups.setdefault(endings, []).append(trigger)
        hub = self.step(source, SKIP)
        free = without(forbidden)
        for endings, group in groups.items():
            self.spend(len(free) // 64 + sum(map(len, endings)))
            if endings:
                spoilt = expr.sequence(expr.ANYTHING, expr.either(*map(expr.text, sorted(endings))))
                idle = self.step(hub, grammar.pattern(expr.both(free, expr.negate(spoilt)), roles=roles))
            else:
                idle = self.step(hub, grammar.pattern(free, roles=roles))
                grammar.edge(idle, SKIP, target)
            after |= self.branch(idle, group)
        return after, hub if loop else target

    def token_dispatch(
        self, source: int, triggers: Collection[Token], excludes: Collection[Token], loop: bool, target: int
    ) -> tuple[dict[Token, int], int]:
        """As `dispatch`, over whole tokens."""
        grammar = self.grammar
        hub = self.step(source, SKIP)
        grammar.edge(hub, grammar.tokens([*triggers, *excludes], exclude=True), hub)
        grammar.edge(hub, SKIP, target)
        return self.token_branch(hub, triggers), hub if loop else target

    def token_branch(self, source: int, tokens: Iterable[Token]) -> dict[Token, int]:
        """The state after each token."""
        return {token: self.step(source, self.grammar.tokens([token])) for token in dict.fromkeys(tokens)}
