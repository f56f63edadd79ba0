"""Keeps ignored text off the two ends of the output.

None may open it, so the rules that can come first get a second form whose first terminal has no pad. Some may close
it, but only where another terminal could still come: otherwise a model could write line feeds for ever after its
statement. So the rules that can come last get a second form too, with a pad wherever they could have gone on.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from oc_backend.frontends.ebnf import tree
from oc_backend.frontends.ebnf.lark.ignoring import nonempty
from oc_backend.frontends.ebnf.tree import (
    EMPTY,
    NOTHING,
    Apart,
    Call,
    Chain,
    Choice,
    Lexeme,
    Node,
    Repeat,
    Rule,
    Rules,
    Task,
    Terminal,
)
from oc_backend.frontends.wiring import Wiring
from oc_backend.grammar import expr
from oc_backend.grammar.expr import UNBOUNDED, Expr

_MOST_RIVALS = 64  # alternatives that are compared with one another
_SEARCH_STEPS = 200  # for a longer alternative that starts with a shorter one
_ALL_SEARCH_STEPS = 50_000  # Past these, only the plain cases get their closing pad.


def _symbols(node: Node) -> tuple[Node, ...]:
    return tuple(node.parts) if type(node) is Chain else () if node is EMPTY else (node,)


class Closing:
    """Adds the pad that may close the output. If more output may follow, a terminal that runs on gets one too."""

    def __init__(self, rules: Rules, pad: Expr, followed: bool, wiring: Wiring) -> None:
        self.rules = rules
        self.pad = Terminal(EMPTY, expression=expr.EMPTY, nullable=True, pad=pad)
        self.followed = followed
        self.wiring = wiring
        self.forms: dict[str, Node] = {}
        self.steps_left = _ALL_SEARCH_STEPS

    def last(self, node: Node) -> Task[Node]:
        """The node as the last part of the output; the very same node if nothing changes."""
        self.wiring.spend(1)
        if type(node) is Call:
            return (yield from self.last_call(node))
        if type(node) is Chain:
            if self.ends_in_a_round(node.parts):
                return tree.chain([node, self.pad])
            end = yield self.last(node.parts[-1])
            return node if end is node.parts[-1] else tree.chain([*node.parts[:-1], end])
        if type(node) is Choice:
            return (yield from self.last_choice(node))
        if type(node) is Repeat:
            if node.most == UNBOUNDED:
                return tree.chain([node, self.pad])
            end = yield self.last(node.part)
            if node.least == node.most:
                return tree.chain([tree.repeat(node.part, node.most - 1, node.most - 1), end])
            return tree.chain([tree.repeat(node.part, node.least, node.most - 1), Choice([self.pad, end])])
        # Nothing is known of the end of a terminal with no expression, nor of what came before an empty one.
        may_run_on = type(node) is not Terminal or node.longest or node.nullable or node.expression is None
        return tree.chain([node, self.pad]) if self.followed and may_run_on else node

    def ends_in_a_round(self, parts: Sequence[Node]) -> bool:
        """Whether the parts after a repeat could be the start of one more round, as in `(item ",")* item`."""
        for place, part in enumerate(parts[:-1]):
            if type(part) is Repeat and part.most == UNBOUNDED and self.steps_left > 0:
                after = tuple(parts[place + 1 :])
                if self.starts_a_rival(after, [tree.chain([part.part, *after])]):
                    return True
        return False

    def last_call(self, call: Call) -> Task[Node]:
        if call.name not in self.forms:
            body, origin = self.rules[call.name]
            if self.goes_on([body], (call,)):  # It is left-recursive.
                self.forms[call.name] = tree.chain([call, self.pad])
            else:
                self.forms[call.name] = form = Call(f"{call.name} last")
                changed = yield self.last(body)
                self.rules[form.name] = Rule(changed, origin)
                if changed is body:
                    self.forms[call.name] = call
        return call if self.forms[call.name] == call else self.forms[call.name]

    def last_choice(self, node: Choice) -> Task[Node]:
        parts = []
        for part in node.parts:
            rivals = [other for other in node.parts if other is not part] if len(node.parts) <= _MOST_RIVALS else []
            if part is EMPTY or (rivals and self.starts_a_rival(_symbols(part), rivals)):
                parts.append(tree.chain([part, self.pad]))
            else:
                parts.append((yield self.last(part)))
        return node if all(new is old for new, old in zip(parts, node.parts, strict=True)) else Choice(parts)

    def starts_a_rival(self, symbols: tuple[Node, ...], rivals: list[Node]) -> bool:
        if self.goes_on(rivals, symbols):
            return True
        bodies = [self.rules[symbol.name].body if type(symbol) is Call else symbol for symbol in symbols]
        opened = tuple(symbol for body in bodies for symbol in _symbols(body))
        return any(type(symbol) is Call for symbol in symbols) and self.goes_on(rivals, opened)

    def goes_on(self, nodes: Sequence[Node], symbols: tuple[Node, ...]) -> bool:
        """Whether a short search finds that one of the nodes can be these symbols, and then more."""
        if self.steps_left < 0:
            return False
        pending = [(0, _symbols(node)) for node in nodes]  # how many symbols are matched, and what is left
        opened: set[tuple[int, str]] = set()
        for step, (matched, left) in enumerate(pending):
            self.steps_left -= 1 + len(left) // 16
            if step > _SEARCH_STEPS:
                break
            if not left:
                continue
            if matched == len(symbols):
                return True
            head, rest = left[0], left[1:]
            if head is symbols[matched] or (type(head) is Call and head == symbols[matched]):
                pending.append((matched + 1, rest))
            elif type(head) is Call and (matched, head.name) not in opened:
                opened.add((matched, head.name))
                pending.append((matched, _symbols(self.rules[head.name].body) + rest))
            elif type(head) is Choice:
                pending += [(matched, _symbols(part) + rest) for part in head.parts[:_MOST_RIVALS]]
            elif type(head) is Repeat:
                pending.append((matched, _symbols(head.part) + _symbols(_later_rounds(head, head.least)) + rest))
                pending += [(matched, rest)] * (head.least == 0)
        return False


def _later_rounds(node: Repeat, least: int) -> Node:
    return tree.repeat(node.part, max(least - 1, 0), node.most if node.most == UNBOUNDED else node.most - 1)


class Opening:
    """Takes the pad off the first terminal of the output."""

    def __init__(self, rules: Rules, wiring: Wiring) -> None:
        self.rules = rules
        self.wiring = wiring
        self.nullable: set[int] = set()  # the nodes that can be empty, by identity
        self.started: set[str] = set()
        self.bare: dict[Terminal, Node] = {}

    def whole(self, node: Node) -> Node:
        self.find_nullable(node)
        return tree.choice([tree.run(self.first(node)), EMPTY if id(node) in self.nullable else NOTHING])

    def find_nullable(self, root: Node) -> None:
        """A chain can be empty once all of its parts can, and any other node once one can."""
        users: dict[int, list[Node]] = defaultdict(list)
        missing: dict[int, int] = {}
        empty: list[Node] = []
        pending = [root]
        while pending:
            node = pending.pop()
            if id(node) in missing:
                continue
            parts = [self.rules[node.name].body] if type(node) is Call else tree.children(node)
            missing[id(node)] = len(parts) if type(node) is Chain else 1
            if node is EMPTY or (type(node) is Terminal and node.nullable) or (type(node) is Repeat and not node.least):
                empty.append(node)
                missing[id(node)] = 0
            for part in () if type(node) is Terminal else parts:
                users[id(part)].append(node)
                pending.append(part)
        self.wiring.spend(len(missing))
        for node in empty:
            self.nullable.add(id(node))
            for user in users[id(node)]:
                missing[id(user)] -= 1
                if missing[id(user)] == 0:
                    empty.append(user)

    def first(self, node: Node) -> Task[Node]:
        """The node's texts that are not empty, with no pad before them."""
        self.wiring.spend(1)
        if type(node) is Terminal:
            return self.without_pad(node)
        if type(node) is Call:
            form = Call(f"{node.name} first")
            if node.name not in self.started:
                self.started.add(node.name)
                body, origin = self.rules[node.name]
                self.rules[form.name] = Rule((yield self.first(body)), origin)
            return form
        if type(node) is Repeat:
            least = 0 if id(node.part) in self.nullable else node.least
            return tree.chain([(yield self.first(node.part)), _later_rounds(node, least)])
        if type(node) is Chain:
            begun: Node = NOTHING
            for place, part in enumerate(node.parts):
                begun = tree.choice([tree.chain([begun, part]), (yield self.first(part))])
                if id(part) not in self.nullable:
                    return tree.chain([begun, *node.parts[place + 1 :]])
            return begun
        return (yield from tree.rebuilt(node, self.first)) if type(node) is Choice else NOTHING

    def without_pad(self, terminal: Terminal) -> Node:
        if terminal.expression == expr.EMPTY:
            return NOTHING
        if terminal not in self.bare:
            self.bare[terminal] = bare = replace(terminal, pad=expr.EMPTY, nullable=False)
            if terminal.nullable and terminal.expression:
                bare.expression = nonempty(terminal.expression)
                limited = Apart(bare.expression, most_tokens=terminal.most_tokens)
                bare.body = limited if terminal.most_tokens else Lexeme(bare.expression, depth=1)
        return self.bare[terminal]
