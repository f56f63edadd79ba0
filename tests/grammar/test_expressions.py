"""The operators and shortcuts of the expression store, against Python's `re` and plain simulation."""

import random
import re
from itertools import product

import pytest
from reference import ByBytes, compare, vocabulary_of, words_over

import oc_backend as oc
from oc_backend.frontends.regex import parse
from oc_backend.grammar import expr, languages

LIMITS = oc.Limits()
TEXTS = ["".join(chars) for size in range(7) for chars in product("ab", repeat=size)]


def matching(expression):
    return [text for text in TEXTS if languages.matches(expression, text, LIMITS)]


def counted(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "[ab]", "ab", "b?"])
    least = rng.randint(0, 3)
    parts = "".join(counted(rng, rng.randrange(depth)) for _ in range(rng.randint(1, 2)))
    return f"(?:{parts}{rng.choice(['', '', '|a', '|ba'])}){{{least},{least + rng.randint(0, 3)}}}"


def test_nested_counts(seeds):
    for seed in seeds(300):
        rng = random.Random(seed)
        pattern = rng.choice(["", "[ab]*"]) + counted(rng, 2) + counted(rng, 1)
        assert matching(parse(pattern, LIMITS)) == list(filter(re.compile(pattern).fullmatch, TEXTS)), pattern


def test_a_count_of_words_has_few_states():
    states = languages.states(parse(r"(\s*\S+\s*){1,200}", LIMITS), LIMITS)
    assert len(states) < 3 * 200


def test_long_lists_of_words(seeds):
    for seed in seeds(20):
        rng = random.Random(seed)
        pattern = rng.choice(["(?:%s)", "a*(?:%s)b?", "(?:%s){2}"]) % "|".join(rng.sample(TEXTS, 20))
        assert matching(parse(pattern, LIMITS)) == list(filter(re.compile(pattern).fullmatch, TEXTS)), pattern


def test_automata(seeds):
    for seed in seeds(200):
        rng = random.Random(seed)
        labels = ["a", "b", "", "ab", "a*", "b?", "[^\\s\\S]"]
        arcs = [(rng.choice([0, 2, 3]), rng.choice(labels), rng.randrange(5)) for _ in range(rng.randint(0, 8))]

        def is_path(text, arcs=arcs):
            reached = [(0, 0)]
            for state, at in reached:
                for label, target in [arc[1:] for arc in arcs if arc[0] == state]:
                    ends = [end for end in range(at, len(text) + 1) if re.fullmatch(label, text[at:end])]
                    reached += {(target, end) for end in ends}.difference(reached)
            return (1, len(text)) in reached

        expression = expr.automaton((source, parse(label, LIMITS), target) for source, label, target in arcs)
        expected = list(filter(is_path, TEXTS[:31]))
        assert [text for text in matching(expression) if len(text) < 5] == expected, arcs
        assert sorted(languages.examples(expression, 99, LIMITS, most=4)) == sorted(expected), arcs


@pytest.mark.parametrize(
    ("expression", "pattern"),
    [
        (expr.sequence(expr.sealed(parse(r"a(?!b)", LIMITS)), expr.text("b")), "ab"),
        (expr.repeat(expr.sealed(parse(r"\bab?\b", LIMITS))), "(ab?)*"),
        (expr.sealed(expr.repeat(expr.greedy(parse("a{1,2}|b+", LIMITS)), 2, 2)), "aaa|aaaa|aa?b+|b+aa?"),
    ],
)
def test_sealed_and_greedy(expression, pattern):
    assert matching(expression) == list(filter(re.compile(pattern).fullmatch, TEXTS))


def test_masks_of_counts_longer_than_any_token(seeds):
    """Their states share tables, by `counts.clamp_counts`."""
    vocabulary = vocabulary_of(words_over(b"ab ", 3))
    compiler = oc.Compiler(vocabulary)
    for seed in seeds(40):
        rng = random.Random(seed)
        counts = [f"{{{least},{least + rng.randint(0, 7)}}}" for least in rng.choices([0, 1, 2, 5, 6], k=3)]
        shape = rng.choice(["([ab]%s ?)%s b%s", " *[a-z]%s( a%s)%s", "(a%s|[ab]%sb) %s", "[ab]*a[ab]%s( b%s)%s"])
        constraint = compiler.regex(shape % tuple(counts))
        compare([constraint], ByBytes(constraint), vocabulary, rng, steps=25)


def test_words_with_thousands_of_first_characters():
    words = [chr(0x4E00 + number) + chr(0x4E00 + number * 7 % 100) for number in range(6000)]
    expression = parse(f"(?:{'|'.join(words)}|[a-z]+|(?i:ж)1)+", LIMITS)
    assert languages.matches(expression, words[17] + "ab" + words[5999] + "Ж1", LIMITS)
    assert not languages.matches(expression, words[17][0] + words[18][1], LIMITS)
