"""Gathers the regular alternatives of a repeat that is not regular as a whole.

In `(text | link)*` with `text = [a-z]+`, a word can be cut into texts in every way, and a mask would follow them all.
With `text = [a-z]`, each letter is a step of the parser. Written as `text* (link text*)*`, a run of text is one lexeme.
Under a greatest count, `(text | link){0,9}`, it is enough that no text follows a text.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cached_property

from oc_backend.errors import LimitError
from oc_backend.frontends.ebnf import recursion, tree
from oc_backend.frontends.ebnf.tree import EMPTY, NOTHING, Call, Chain, Choice, Lexeme, Node, Repeat, Rule, Rules, Task
from oc_backend.frontends.regex import charsets
from oc_backend.frontends.wiring import Wiring
from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import UNBOUNDED
from oc_backend.limits import Limits

_DEEPEST_CALL = 6  # how many rules deep a repeat's regular alternatives are looked for
_LARGEST_TEXT = 1 << 17
_MOST_STATES = 1000
_MOST_ROUNDS = 4000  # of all bounded repeats together, as each round becomes two rules


def gather(rules: Rules, repeats: Iterable[Repeat], recursive: Collection[str], wiring: Wiring) -> Rules:
    """The folded rules, with each such repeat as a rule of its own. `repeats` are all that they hold."""
    gatherer = _Gatherer(rules, wiring)
    unwound = {name: body for name in sorted(recursive) if (body := gatherer.unwound(name))}
    if not unwound and not any(_is_loop(node) and gatherer.has_costly_text(node.part) for node in repeats):
        return rules
    for name, (body, origin) in rules.items():
        gatherer.origin = origin
        gatherer.gathered[name] = Rule(tree.run(gatherer.visit(unwound.get(name, body))), origin)
    return gatherer.gathered


def _is_loop(node: Repeat) -> bool:
    return node.most == UNBOUNDED or max(node.least, 1) < node.most <= _MOST_ROUNDS


class _Gatherer:
    def __init__(self, rules: Rules, wiring: Wiring) -> None:
        self.rules = rules
        self.wiring = wiring
        self.gathered: Rules = {}
        self.origin = ""
        self.rounds_left = _MOST_ROUNDS
        # By the identity of the repeated part, and the counts. Each holds that part, so that it lives on.
        self.made: dict[tuple[int, int, int], tuple[Node, Call]] = {}

    @cached_property
    def limits(self) -> Limits:
        return self.wiring.limits.replace(automaton_states=_MOST_STATES)

    def unwound(self, name: str) -> Node | None:
        """The rule's body with repeats for its own recursion, if they are of the kind that is gathered."""
        unwound = recursion.unwind(name, self.rules[name].body, self.wiring)
        if unwound.prefix == Call(name):  # `A = A A | core`
            text, _ = tree.run(self.split(unwound.core))
            if text is not NOTHING and self.runs(text):
                return tree.repeat(unwound._replace(prefix=NOTHING).with_repeats(), 1)
        return unwound.with_repeats() if any(map(self.has_costly_text, (unwound.prefix, unwound.suffix))) else None

    def has_costly_text(self, node: Node) -> bool:
        return node is not NOTHING and self.is_costly(tree.run(self.split(node))[0])

    def visit(self, node: Node) -> Task[Node]:
        self.wiring.spend(1)
        if type(node) is not Repeat or not _is_loop(node):
            return (yield from tree.rebuilt(node, self.visit))
        key = (id(node.part), node.least, node.most)
        if key in self.made:
            return self.made[key][1]
        text, other = yield self.split(node.part)
        if not self.is_costly(text):
            return (yield from tree.rebuilt(node, self.visit))
        call = Call(f"repeat {len(self.made)}")
        self.made[key] = node.part, call
        if node.least > 1:  # The first rounds may need a text to be cut, so they stay as they are.
            first = tree.repeat((yield self.visit(node.part)), node.least - 1, node.least - 1)
            most = node.most if node.most == UNBOUNDED else node.most - node.least + 1
            body = tree.chain([first, (yield self.visit(Repeat(node.part, 1, most)))])
        elif node.most == UNBOUNDED:
            later = tree.chain([(yield self.visit(other)), tree.repeat(text)])
            body = tree.chain([tree.repeat(text, node.least), tree.repeat(later)])
            body = tree.choice([body, tree.repeat(later, 1)]) if node.least else body
        else:
            body = self.counted(call.name, text, (yield self.visit(other)), node)
        self.gathered[call.name] = Rule(body, self.origin)
        return call

    def counted(self, name: str, text: Lexeme, other: Node, node: Repeat) -> Node:
        """Up to `node.most` rounds. Two texts that could be written as one are never read in a row."""
        runs = self.runs(text)
        if not runs or node.most > self.rounds_left:
            return Repeat(tree.choice([text, other]), node.least, node.most)
        self.rounds_left -= node.most
        run = self.define(f"{name} run", runs[0])
        others = [each for each in text.alternatives if each is not runs[0]]
        other = self.define(f"{name} other", tree.choice([*others, other]))
        anything: Node = EMPTY  # at most so many rounds
        after_run: Node = EMPTY  # and the first is not a run
        for left in range(1, node.most):
            anything, after_run = self.rounds(f"{name} {left}", run, other, anything, after_run)
        return tree.choice([Chain([run, after_run]), Chain([other, anything]), NOTHING if node.least else EMPTY])

    def rounds(self, name: str, run: Node, other: Node, anything: Node, after_run: Node) -> tuple[Node, Node]:
        """The two rules of `counted` for one more round."""
        no_run = self.define(f"{name} after run", Choice([EMPTY, Chain([other, anything])]))
        return self.define(name, Choice([no_run, Chain([run, after_run])])), no_run

    def define(self, name: str, body: Node) -> Call:
        self.gathered[name] = Rule(body, self.origin)
        return Call(name)

    def runs(self, text: Lexeme) -> list[Lexeme]:
        return [each for each in text.alternatives or [text] if self.is_run(each)]

    def is_run(self, text: Lexeme) -> bool:
        """Whether any two of its texts in a row are one of them too."""
        beyond = expr.both(expr.sequence(text.expression, text.expression), expr.negate(text.expression))
        try:
            self.wiring.spend(languages.cost(beyond, self.limits))
        except LimitError:
            self.wiring.spend(_MOST_STATES)
            return False
        return languages.is_empty(beyond, self.limits)

    def is_costly(self, text: Node) -> bool:
        """Whether a run of these texts can be cut in many ways, or has to be cut after each letter."""
        if type(text) is not Lexeme or text is NOTHING or text is EMPTY or len(text.expression) > _LARGEST_TEXT:
            return False
        try:
            onward, work = languages.onward_chars(text.expression, self.limits)
            self.wiring.spend(work)
            if charsets.overlap(onward, languages.first_chars(text.expression, self.limits)):
                return True
            return recursion.reads_one_letter(text.expression, self.wiring)
        except LimitError:
            self.wiring.spend(_MOST_STATES)
            return True

    def may_be_empty(self, node: Node) -> bool:
        return type(node) is Lexeme and not node.word and languages.matches(node.expression, "", self.wiring.limits)

    def split(self, node: Node, inside: tuple[str, ...] = ()) -> Task[tuple[Lexeme, Node]]:
        """Some regular alternatives of the node, and all its others. `inside` names the rules that led to it."""
        self.wiring.spend(1)
        text: Node = NOTHING
        other = node
        if type(node) is Lexeme and tree.joins(node):
            self.wiring.spend(len(node.expression) // 1024)
            return node, NOTHING
        if type(node) is Call and len(inside) < _DEEPEST_CALL and node.name not in inside:
            text, other = yield self.split(self.rules[node.name].body, (*inside, node.name))
        elif type(node) is Choice:
            halves = []
            for part in node.parts:
                halves.append((yield self.split(part, inside)))
            text, other = (tree.choice(parts) for parts in zip(*halves, strict=True))
        elif type(node) is Chain:
            text, other = yield self.split_chain(node, inside)
        elif type(node) is Repeat and node.least <= 1 and node.most in (1, UNBOUNDED):
            text, other = yield self.split(node.part, inside)
            if node.most == UNBOUNDED:
                other = tree.chain([tree.repeat(text), other, tree.repeat(node.part)])
            text = tree.repeat(text, node.least, node.most)
        return (text, other) if type(text) is Lexeme and text is not NOTHING and tree.joins(text) else (NOTHING, node)

    def split_chain(self, node: Chain, inside: tuple[str, ...]) -> Task[tuple[Node, Node]]:
        """Text between delimiters is left where it is: taking it would write the nesting out, level by level."""
        places = [place for place, part in enumerate(node.parts) if not tree.joins(part)]
        if len(places) != 1:
            return NOTHING, node
        before, (middle, *after) = node.parts[: places[0]], node.parts[places[0] :]
        if all(map(self.may_be_empty, (*before, *after))):
            text, other = yield self.split(middle, inside)
        elif type(middle) is Repeat and not middle.least:
            text, other = EMPTY, middle.part if middle.most == 1 else Repeat(middle.part, 1, middle.most)
        else:
            return NOTHING, node
        return tree.chain([*before, text, *after]), tree.chain([*before, other, *after])
