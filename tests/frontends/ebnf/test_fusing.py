"""Regular regions become one lexeme each, which shows as few readings and little work, and keep their language."""

import random
from itertools import product

import pytest
from reference import ContextFree, compare, on_every_machine, vocabulary_of, words_over

import oc_backend as oc
from oc_backend.frontends import ebnf

PROSE = "The committee met on Tuesday to review the budget. " * 8
LINK = '\nlink ::= "[" root "]"\ntext ::= [^[\\]]+'


@pytest.mark.parametrize(
    "text",
    [
        "root ::= (text | link)+" + LINK,
        "root ::= (text | link){1,300}" + LINK,
        "root ::= ([A-Za-z]+ | [. ] | link){2,300}" + LINK,
        'root ::= (part "\\n"?)+\npart ::= item+\nitem ::= text | link' + LINK,
        "root ::= root item | item\nitem ::= text | link" + LINK,
        "root ::= root root | text | link" + LINK,
        "root ::= (text link?)*" + LINK,
    ],
)
def test_text_in_a_repeat_has_few_readings(text):
    constraint = oc.Compiler(limits=oc.Limits(readings=8, chart_items=40)).grammar(text)
    assert constraint.recognizer().advance(PROSE + "[a b]") == "accepting"
    assert constraint.report().sizes["terminals"] < 8


def test_nested_marks_are_not_written_out():
    nested = 'root ::= item+\nitem ::= [^*_]+ | "*" item+ "*" | "_" item+ "_"'
    assert ebnf.lower(nested, oc.Limits(), None).nbytes() < 8000


def without_word(word, side):
    """Rules for any text of a, b and c without the word: one for each of its prefixes that the text may end in."""
    arcs = []
    for size, char in product(range(len(word)), "abc"):
        read = word[:size] + char
        matched = max(length for length in range(len(read) + 1) if read.endswith(word[:length]))
        arcs += [(size, char, matched)] * (matched < len(word))
    states = range(len(word))
    bodies = [['""'] * (side == "last" or state == 0) for state in states]
    for source, char, target in arcs:
        if side == "last":
            bodies[source].append(f'"{char}" s{target}')
        else:
            bodies[target].append(f's{source} "{char}"')
    root = "s0" if side == "last" else " | ".join(f"s{state}" for state in states)
    return "\n".join([f"root ::= {root}", *(f"s{state} ::= {' | '.join(bodies[state])}" for state in states)])


@pytest.mark.parametrize(("word", "side"), list(product(["ab", "abacab"], ["first", "last"])))
def test_an_automaton_written_as_rules_is_fused(word, side):
    compiler = oc.Compiler()
    constraint = compiler.grammar(without_word(word, side))
    assert constraint.report().sizes["terminals"] <= (1 if side == "last" else len(word))
    rng = random.Random(0)
    for _ in range(100):
        text = "".join(rng.choices(["a", "b", "c", word[:-1], word[2:]], k=4))
        assert (constraint.recognizer().advance(text) == "accepting") == (word not in text), text


@pytest.mark.parametrize(("least", "most"), [(0, 2), (1, 3), (2, 4), (3, None)])
def test_counts_are_kept(least, most):
    vocabulary = vocabulary_of(words_over(b"ab()", 2))
    counts = [("item",) * count for count in range(least, (most or least) + 1)]
    rules = {
        "root": counts + [("root", "item")] * (most is None),
        "item": [("run",), (ord("b"),), (ord("("), "root", ord(")"))],
        "run": [(ord("a"),), ("run", ord("a"))],
    }
    constraint = oc.Compiler(vocabulary).grammar(f'root ::= ("a"+ | "b" | "(" root ")"){{{least},{most or ""}}}')
    for seed in range(8):
        compare(on_every_machine(constraint), ContextFree(rules), vocabulary, random.Random(seed), steps=6)
