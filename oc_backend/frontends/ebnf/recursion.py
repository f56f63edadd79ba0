"""Rules that recur only at their first or last symbol are regular, and this writes them as such.

One rule becomes repeats. Several that call one another are the states of an automaton, as tools write them when
their notation cannot say "any text without these words".
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from oc_backend.frontends.ebnf import paths, tree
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
)
from oc_backend.frontends.regex import charsets
from oc_backend.frontends.wiring import Wiring
from oc_backend.grammar import expr, languages

_FIRST, _LAST = 0, -1  # the side of a chain, as an index
_MOST_COPIED_ARCS = 50_000  # An automaton is copied for each way in and out.
_ALPHANUMERIC = expr.chars(charsets.POSIX["alnum"])


class _Branch(NamedTuple):
    """An alternative of a rule: `beside` with a call to `callee` at one side, or alone."""

    beside: Node
    callee: str | None


def _branches(node: Node, callees: Collection[str], side: int, wiring: Wiring) -> Task[list[_Branch]]:
    wiring.spend(1)
    found: list[_Branch] = []
    if type(node) is Call and node.name in callees:
        return [_Branch(EMPTY, node.name)]
    if type(node) is Repeat and (node.least, node.most) == (0, 1):
        found = [_Branch(EMPTY, None), *(yield _branches(node.part, callees, side, wiring))]
    elif type(node) is Choice:
        for part in node.parts:
            found += yield _branches(part, callees, side, wiring)
    elif type(node) is Chain:
        inner: list[_Branch] = yield _branches(node.parts[side], callees, side, wiring)
        if any(branch.callee for branch in inner):
            others = node.parts[:-1] if side == _LAST else node.parts[1:]
            copied = sum(len(part.expression) for part in others if type(part) is Lexeme)
            wiring.spend(len(inner) * (len(others) + copied // 64))
            found = [
                _Branch(tree.chain([*others, beside] if side == _LAST else [beside, *others]), callee)
                for beside, callee in inner
            ]
    return found if any(branch.callee for branch in found) else [_Branch(node, None)]


def _split(node: Node, name: str, side: int, wiring: Wiring) -> tuple[Node, Node]:
    """What stands beside a call to the rule at this side of the node, and the node's other alternatives."""
    branches = tree.run(_branches(node, (name,), side, wiring))
    return (
        tree.choice([beside for beside, callee in branches if callee]),
        tree.choice([beside for beside, callee in branches if not callee]),
    )


class Unwound(NamedTuple):
    """The rule `A = prefix A | A suffix | core`."""

    prefix: Node
    core: Node
    suffix: Node

    def with_repeats(self) -> Node:
        return tree.chain([tree.repeat(self.prefix), self.core, tree.repeat(self.suffix)])


def _callees(body: Node) -> set[str]:
    return {node.name for node in tree.walk(body) if type(node) is Call}


def unwind(name: str, body: Node, wiring: Wiring) -> Unwound:
    if name not in _callees(body):
        return Unwound(NOTHING, body, NOTHING)
    prefix, rest = _split(body, name, _LAST, wiring)
    suffix, core = _split(rest, name, _FIRST, wiring)
    return Unwound(prefix, core, suffix)


def as_lexeme(name: str, body: Node, wiring: Wiring) -> Lexeme | None:
    """`A = A x A | p A | A s | c` as `operand (x operand)*` with `operand = p* c s*`, if those parts are lexemes."""
    if _callees(body) - {name}:
        return None
    unwound = unwind(name, body, wiring)
    infix, prefix = _split(unwound.prefix, name, _FIRST, wiring)
    operand = unwound._replace(prefix=prefix).with_repeats()
    whole = tree.chain([operand, tree.repeat(tree.chain([infix, operand]))])
    return whole if type(whole) is Lexeme else None


def fuse_cycles(rules: Rules, root: str, wiring: Wiring) -> bool:
    """Rewrite, in place, the folded rules that call one another with only a lexeme beside. False if there are none."""
    for side in (_LAST, _FIRST):
        calls = {name: _linear_callees(rule.body, side) for name, rule in rules.items()}
        wiring.spend(len(calls))
        cycles = list(_cycles(calls))
        uses = _uses([Call(root), *(rule.body for rule in rules.values())], wiring) if cycles else Counter()
        if sum(_fuse(cycle, rules, uses, side, wiring) for cycle in cycles):
            return True
    return False


def _uses(bodies: list[Node], wiring: Wiring) -> Counter[str]:
    """How often each rule is called."""
    nodes = [node for body in bodies for node in tree.walk(body)]
    wiring.spend(len(nodes) // 4)
    return Counter(node.name for node in nodes if type(node) is Call)


def _linear_callees(body: Node, side: int) -> list[str]:
    callees = []
    pending = [body]
    while pending:
        node = pending.pop()
        if type(node) is Call:
            callees.append(node.name)
        elif type(node) is Choice or (type(node) is Repeat and (node.least, node.most) == (0, 1)):
            pending += tree.children(node)
        elif type(node) is Chain and len(node.parts) == 2 and tree.joins(node.parts[-1 - side]):
            pending.append(node.parts[side])
    return callees


def _cycles(calls: dict[str, list[str]]) -> Iterator[list[str]]:
    """The strongly connected groups of two or more rules, by Kosaraju's two searches."""
    callers: dict[str, list[str]] = defaultdict(list)
    for name, callees in calls.items():
        for callee in callees:
            callers[callee].append(name)
    seen: set[str] = set()

    def search(name: str, neighbours: Callable[[str], list[str]], finished: list[str]) -> Task[None]:
        seen.add(name)
        for other in neighbours(name):
            if other not in seen:
                yield search(other, neighbours, finished)
        finished.append(name)

    order: list[str] = []
    for name in list(callers):
        if name not in seen and calls[name]:
            tree.run(search(name, calls.__getitem__, order))
    seen = calls.keys() - order
    for name in reversed(order):
        if name not in seen:
            group: list[str] = []
            tree.run(search(name, callers.__getitem__, group))
            if len(group) > 1:
                yield group


def _fuse(cycle: list[str], rules: Rules, uses: Counter[str], side: int, wiring: Wiring) -> bool:
    """Give each member that is called from elsewhere one lexeme for each way to leave the cycle."""
    members = set(cycle)
    labels: dict[tuple[str, object], list[expr.Expr]] = defaultdict(list)  # by caller, and callee or END
    exits: dict[str, list[Node]] = defaultdict(list)  # each member's alternatives that are not regular
    for name in cycle:
        for beside, callee in tree.run(_branches(rules[name].body, members, side, wiring)):
            if type(beside) is Lexeme and tree.joins(beside):
                labels[name, callee or paths.END].append(beside.expression)
            else:
                exits[name].append(_beside(beside, Call(callee), side) if callee else beside)
    from_inside = _uses([rules[name].body for name in cycle], wiring)
    from_exits = _uses([node for nodes in exits.values() for node in nodes], wiring)
    entries = [name for name in cycle if uses[name] > from_inside[name] or from_exits[name]]
    if len(entries) * (1 + len(exits)) * len(labels) > _MOST_COPIED_ARCS:
        return False
    arcs: list[paths.Arc] = [(name, expr.either(*texts), callee) for (name, callee), texts in labels.items()]
    inner = [arc for arc in arcs if arc[2] is not paths.END]
    if exits and not reads_one_letter(expr.either(*(label for _, label, _ in inner)), wiring):
        return False  # Its steps are few, and as rules it may have no conflicts.
    for entry in entries:
        bodies = [_lexeme(entry, arcs, len(cycle), side, wiring)]
        for name, nodes in exits.items():
            lexeme = _lexeme(entry, [*inner, (name, expr.EMPTY, paths.END)], len(cycle), side, wiring)
            bodies.append(_beside(lexeme, tree.choice(nodes), side))
        rules[entry] = Rule(tree.choice(bodies), rules[entry].origin)
    return True


def reads_one_letter(expression: expr.Expr, wiring: Wiring) -> bool:
    """Whether a letter or digit alone is a text of it, so that a word would take the parser many steps."""
    return not languages.is_empty(expr.both(expression, _ALPHANUMERIC), wiring.limits)


def _beside(beside: Node, node: Node, side: int) -> Node:
    return tree.chain([beside, node] if side == _LAST else [node, beside])


def _lexeme(entry: str, arcs: list[paths.Arc], state_count: int, side: int, wiring: Wiring) -> Node:
    """The texts from the entry to END, for arcs from caller to callee."""
    if not any(target is paths.END for _, _, target in arcs):
        return NOTHING
    if side == _LAST:
        arcs = [(paths.START, expr.EMPTY, entry), *arcs]
    else:  # A callee's text comes before its caller's.
        arcs = [(paths.START if callee is paths.END else callee, label, name) for name, label, callee in arcs]
        arcs.append((entry, expr.EMPTY, paths.END))
    if state_count <= paths.FEW_STATES:
        return Lexeme(paths.as_regex(arcs, wiring), depth=3 * state_count)
    expression = paths.as_automaton(arcs)
    wiring.spend(len(expression) // 64)
    return Apart(expression)
