"""Folds the regular regions of a grammar into lexemes, across its rules.

A rule that is regular is copied into its callers. `recursion` makes lexemes of rules that call themselves, or one
another, only first or last, and `loops` gathers the regular alternatives of the repeats that remain.
"""

from __future__ import annotations

from collections.abc import Sequence

from oc_backend.errors import UnsupportedError
from oc_backend.frontends.ebnf import loops, recursion, tree
from oc_backend.frontends.ebnf.paths import substrings
from oc_backend.frontends.ebnf.tree import (
    Apart,
    Applied,
    Call,
    Chain,
    Choice,
    Dispatch,
    Lexeme,
    Limited,
    Node,
    Repeat,
    Rule,
    Rules,
    Spellings,
    Substring,
    Task,
    Terminal,
    Words,
)
from oc_backend.frontends.wiring import Wiring
from oc_backend.grammar import expr

# Past these a region stays a rule. So a chain of rules that doubles at each level is never written out.
_LARGEST_COPY = 1 << 16
_LARGEST_TEXT_COPY = 1 << 20
_COPIED_BYTES = 1 << 23
_MOST_CHUNKS = 2000  # of a substring that is written out as an expression
_ROUNDS = 8  # Each makes lexemes of one more level of recursion inside recursion.


def fold(rules: Rules, root: str, wiring: Wiring) -> Rules:
    """The rules that the root reaches, folded."""
    for rounds_left in reversed(range(_ROUNDS)):
        folder = Folder(rules, wiring)
        tree.run(folder.rule(root))
        rules = folder.folded
        if not (rounds_left and folder.recursive and recursion.fuse_cycles(rules, root, wiring)):
            break
    return loops.gather(rules, folder.repeats, folder.recursive, wiring)


class Folder:
    """Folds nodes, and the rules that they call.

    `as_text` is for a node that has to be one expression: what would be kept apart is then joined too, and a Lark
    terminal is read without ignored text.
    """

    def __init__(self, rules: Rules, wiring: Wiring, as_text: bool = False) -> None:
        self.rules = rules
        self.wiring = wiring
        self.as_text = as_text
        self.folded: Rules = {}
        self.started: set[str] = set()
        self.recursive: set[str] = set()  # the rules that were called while they were being folded
        self.repeats: list[Repeat] = []  # those that are left in the folded rules
        self.copied = 0
        self._text_folder: Folder | None = None

    @property
    def text_folder(self) -> Folder:
        if self._text_folder is None:
            self._text_folder = self if self.as_text else Folder(self.rules, self.wiring, as_text=True)
        return self._text_folder

    def node(self, node: Node) -> Node:
        return tree.run(self.each([node]))[0]

    def rule(self, name: str) -> Task[None]:
        self.started.add(name)
        body, origin = self.rules[name]
        (body,) = yield self.each([body])
        if name in self.recursive:
            body = recursion.as_lexeme(name, body, self.wiring) or body
        self.folded[name] = Rule(body, origin)

    def each(self, nodes: Sequence[Node]) -> Task[list[Node]]:
        self.wiring.spend(len(nodes))
        done: list[Node] = []
        for node in nodes:
            if type(node) is Lexeme:
                pass
            elif type(node) is Call:
                if node.name not in self.started:
                    yield self.rule(node.name)
                node = self.inlined(node)
            elif type(node) is Chain:
                node = tree.chain((yield self.each(node.parts)))
            elif type(node) is Choice:
                node = tree.choice((yield self.each(node.parts)))
            elif type(node) is Repeat:
                node = tree.repeat((yield self.each([node.part]))[0], node.least, node.most)
                self.repeats += [node] if type(node) is Repeat else []
            elif type(node) is Terminal:
                (node,) = yield self.each([node.body if self.as_text else _with_pad(node)])
            elif type(node) is Applied:
                node = self.applied(node, (yield self.text_folder.each(node.parts)))
            elif type(node) is Limited:
                node = _limited(node, (yield self.text_folder.each([node.part]))[0])
            elif type(node) is Dispatch:
                yield self.each([call for _, call in node.rules])
            elif self.as_text:
                node = self.written_out(node)
            done.append(node)
        return done

    def inlined(self, call: Call) -> Node:
        if call.name not in self.folded:
            self.recursive.add(call.name)
            return call
        body = self.folded[call.name].body
        if isinstance(body, (Spellings, Substring, Words)):
            return body
        room = min(_LARGEST_TEXT_COPY if self.as_text else _LARGEST_COPY, _COPIED_BYTES - self.copied)
        if type(body) is not Lexeme or len(body.expression) > room:
            return call
        self.copied += len(body.expression)
        return body

    def applied(self, node: Applied, parts: list[Node]) -> Lexeme:
        if not all([tree.joins(part) for part in parts]):
            raise not_regular(node.name, node.where)
        result = tree.joined(node.operator, parts)
        self.wiring.spend(len(result.expression) // 64)
        return result

    def written_out(self, node: Node) -> Node:
        if isinstance(node, Spellings | Words):
            self.wiring.spend(len(node.words))
            return tree.choice([tree.literal(word) for word in node.words])
        if type(node) is Substring and len(node.chunks) <= _MOST_CHUNKS:
            self.wiring.spend(len(node.chunks))
            return Lexeme(substrings(node.chunks))
        return Lexeme(node.expression) if type(node) is Apart and not (node.longest or node.most_tokens) else node


def not_regular(operator: str, where: str) -> UnsupportedError:
    detail = "it needs a regular part of moderate size, with no recursion, tokens, JSON or inner max_tokens"
    return UnsupportedError(detail, where, keyword=operator)


def _limited(node: Limited, part: Node) -> Apart:
    if type(part) is not Lexeme:
        raise not_regular("max_tokens", node.where)
    return Apart(part.expression, most_tokens=node.most_tokens)


def _with_pad(terminal: Terminal) -> Node:
    """The pad starts the terminal's own lexeme where it can, since tokens begin with their space."""
    pad = tree.EMPTY if terminal.pad == expr.EMPTY else Lexeme(terminal.pad)
    if terminal.expression is None or not (terminal.longest or terminal.most_tokens):
        return tree.chain([pad, terminal.body])
    if terminal.overlaps_pad or terminal.most_tokens:
        return tree.chain([pad, Apart(terminal.expression, terminal.longest, terminal.most_tokens)])
    return Apart(expr.sequence(terminal.pad, terminal.expression), longest=True)
