"""Every machine that can run a grammar gives the reference matcher's masks, and known grammars get known tiers."""

import json
import random
from collections import Counter

import pytest
from reference import ContextFree, check_texts, compare, on_every_machine, vocabulary_of, words_over

import oc_backend as oc

VOCABULARY = vocabulary_of([*words_over(b"abc", 3), b"aaaaaa", b"abcabc", b"ab", b"d"])


def random_grammar(rng):
    """The same grammar as GBNF, and as plain productions."""
    names = ["root", "x", "y", "z"][: rng.randint(1, 4)]
    rules = {}

    def element(depth):
        roll = rng.random()
        if roll < 0.45:
            word = "".join(rng.choices("abc", k=rng.choice([1, 1, 2])))
            return f'"{word}"', tuple(word.encode())
        if roll < 0.8 or not depth:
            name = rng.choice(names)
            return name, (name,)
        text, bodies = alternatives(depth - 1)
        group, repeat = f"g{len(rules)}", f"r{len(rules)}"
        suffix, counts = rng.choice([("?", (0, 1)), ("*", None), ("+", None), ("{2,3}", (2, 3)), ("", (1,))])
        rules[group] = bodies
        rules[repeat] = [(group,) * n for n in counts] if counts else [(group,) * (suffix == "+"), (repeat, group)]
        return f"({text}){suffix}", (repeat,)

    def alternatives(depth):
        rows = [[element(depth) for _ in range(rng.choice([0, 1, 2, 2, 3, 3]))] for _ in range(rng.randint(1, 3))]
        text = " | ".join(" ".join(text for text, _ in row) or '""' for row in rows)
        return text, [sum((symbols for _, symbols in row), ()) for row in rows]

    lines = []
    for name in names:
        text, rules[name] = alternatives(1)
        lines.append(f"{name} ::= {text}")
    return "\n".join(lines), ContextFree(rules)


@pytest.mark.parametrize("table_bytes", [0, 1 << 26])
def test_random_grammars(seeds, table_bytes):
    compiler = oc.Compiler(VOCABULARY, limits=oc.Limits(table_bytes=table_bytes))
    tiers = Counter()
    for seed in seeds(150):
        rng = random.Random(f"{seed} {table_bytes}")
        text, matcher = random_grammar(rng)
        if not matcher.is_prefix(b""):
            with pytest.raises(oc.UnsatisfiableError):
                compiler.grammar(text)
            continue
        constraint = compiler.grammar(text)
        tiers[constraint.tier] += 1
        try:
            compare(on_every_machine(constraint), matcher, VOCABULARY, rng, steps=6)
        except AssertionError as error:
            raise AssertionError(f"{text}\n{error}") from None
    assert tiers.keys() == {"dfa", "lalr", "earley"}


NOT_LALR = """
root ::= "a" x "d" | "b" y "d" | "a" y "e" | "b" x "e"
x ::= "c" z
y ::= "c" z
z ::= "(" z ")" | "n"
"""
TREE = {
    "type": "object",
    "properties": {"kids": {"items": {"$ref": "#"}, "type": "array"}},
    "additionalProperties": False,
}
FLAT = {
    "type": "object",
    "properties": {"a": {"type": "string"}, "b": {"type": "integer"}},
    "additionalProperties": False,
}


def test_a_flat_object_is_regular(compiler):
    report = compiler.json_schema(FLAT).report()
    assert (report.tier, report.ruled_out, report.side_memory) == ("dfa", {}, False)


def test_a_tree_needs_a_stack(compiler):
    report = compiler.json_schema(TREE).report()
    assert report.tier == "lalr"
    assert "#/properties/kids" in report.ruled_out["dfa"]
    assert json.loads(json.dumps(report.to_json()))["tier"] == "lalr"
    assert "not dfa" in str(report)


def test_an_ambiguous_grammar_runs_on_earley(compiler):
    constraint = compiler.grammar('root ::= e\ne ::= e "+" e | e "*" e | "(" e ")" | "1"')
    assert constraint.tier == "earley"
    assert "shift/reduce" in constraint.report().ruled_out["lalr"]
    assert "line 2" in constraint.report().ruled_out["lalr"]


def test_the_layered_form_of_that_grammar_is_lalr(compiler):
    assert compiler.grammar('root ::= root "+" t | t\nt ::= t "*" f | f\nf ::= "(" root ")" | [0-9]+').tier == "lalr"


def test_lalr_but_not_slr(compiler):
    assert compiler.grammar('root ::= l "=" r | r\nl ::= "*" r | "i" | "(" root ")"\nr ::= l').tier == "lalr"


def test_lr1_but_not_lalr(compiler):
    constraint = compiler.grammar(NOT_LALR)
    assert constraint.tier == "earley"
    assert "reduce/reduce" in constraint.report().ruled_out["lalr"]
    check_texts(constraint, accept=["acnd", "bc(n)e"], reject=["acn"], dead=["acnn"])


@pytest.mark.parametrize(
    ("grammar", "reason"),
    [
        ('root ::= "(" root ")" [a-z]+ | "[" root "a" | "1"', "has no one end"),
        ('root ::= "ab" root "x" | "a" root "y" | "b"', "can start alike"),
    ],
)
def test_unclear_lexemes_rule_out_lalr(compiler, grammar, reason):
    assert reason in compiler.grammar(grammar).report().ruled_out["lalr"]


@pytest.mark.parametrize("machine", ["lalr", "earley"])
def test_right_recursion_adds_a_constant_for_each_token(compiler, machine):
    constraint = compiler.grammar('root ::= "a" root | "(" root ")" | "b"')._on(machine)
    guide, sizes = constraint.guide(), []
    for _ in range(2):
        for _ in range(4096):
            assert guide.validate(b"b") == 1
            assert guide.advance(ord("a"))
        guide.allowed_tokens()
        sizes.append(constraint.report().sizes["bytes"])
    assert sizes[1] < 2.5 * sizes[0]


def test_a_very_ambiguous_grammar_with_long_tokens():
    vocabulary = vocabulary_of([b"a" * length for length in range(1, 33)] + [b"a" * 30 + b"b", b"a" * 31 + b"b"])
    guide = oc.Compiler(vocabulary).grammar('root ::= s "b"\ns ::= s s | "aa" | "aaaa" | "(" s ")"').guide()
    assert guide.allowed_tokens().tolist() == list(range(1, 34))
