"""Draws a folded tree as rules of the grammar form."""

from __future__ import annotations

from oc_backend.frontends.ebnf.tree import (
    EMPTY,
    Apart,
    Call,
    Chain,
    Choice,
    Dispatch,
    Embedded,
    Lexeme,
    Node,
    Repeat,
    Rules,
    Spellings,
    Substring,
    Tokens,
    Words,
)
from oc_backend.frontends.wiring import Wiring
from oc_backend.grammar import terminals
from oc_backend.grammar.expr import UNBOUNDED
from oc_backend.grammar.form import SKIP
from oc_backend.grammar.terminals import Role


def draw(wiring: Wiring, rules: Rules, root: str) -> int:
    """Draw the rules that the root still calls, and return the root's symbol."""
    grammar = wiring.grammar
    symbols: dict[str, int] = {}
    pending: list[tuple[int, Node, int, str]] = []

    def new_rule(body: Node, origin: str) -> int:
        rule = grammar.rule(origin)
        start, end = grammar.ends(rule)
        pending.append((start, body, end, origin))
        return rule

    def symbol(node: Node, origin: str) -> int:
        if type(node) is Lexeme:  # Most nodes are one of these two, and `match` is slow.
            return SKIP if node is EMPTY else grammar.pattern(node.expression)
        if type(node) is Call:
            if node.name not in symbols:
                symbols[node.name] = new_rule(*rules[node.name])
            return symbols[node.name]
        match node:
            case Apart(expression, longest, most_tokens):
                roles = Role.LONGEST if longest else 0
                if most_tokens:
                    pattern = terminals.Pattern(expression)
                    return grammar.add(terminals.Terminal(pattern, roles, most_tokens=most_tokens))
                return grammar.pattern(expression, roles=roles)
            case Substring(chunks):
                return grammar.shared_terminal(terminals.Substring(chunks))
            case Spellings(words):
                wiring.spend(len(words) // 8)
                grammar.names += words
                return grammar.words(words, Role.SPELLS_TOKENS)
            case Words(words):
                return grammar.words(words)
            case Tokens(tokens, exclude, specials):
                wiring.spend(len(tokens) // 8)
                return grammar.tokens(tokens, exclude, exclude and specials)
            case Embedded(part, where):
                return grammar.embed(part, where)
        return new_rule(node, origin)

    first = symbol(Call(root), "")
    while pending:
        source, node, target, origin = pending.pop()
        wiring.spend(1)
        if type(node) is Lexeme or type(node) is Call:
            grammar.edge(source, symbol(node, origin), target)
            continue
        match node:
            case Chain(parts):
                states = [source, *[grammar.state() for _ in parts[1:]], target]
                pending += [(states[i], part, states[i + 1], origin) for i, part in enumerate(parts)]
            case Choice(parts):
                pending += [(source, part, target, origin) for part in parts]
            case Repeat(part, 0, 1):
                grammar.edge(source, SKIP, target)
                pending.append((source, part, target, origin))
            case Repeat(part, 0 | 1 as least, most) if most == UNBOUNDED:
                start, end = wiring.loop(source, target, skippable=least == 0)
                pending.append((start, part, end, origin))
            case Repeat(part, least, most):
                wiring.repeat(source, symbol(part, origin), least, most, target, origin)
            case Dispatch(pairs, excludes, loop, over_tokens):
                dispatch = wiring.token_dispatch if over_tokens else wiring.dispatch
                after, resume = dispatch(source, [trigger for trigger, _ in pairs], excludes, loop, target)
                pending += [(after[trigger], call, resume, origin) for trigger, call in pairs]
            case _:
                grammar.edge(source, symbol(node, origin), target)
    return first
