"""The lexemes and roles that only grammars use, drawn directly and compared with brute force."""

import random
import re

import pytest
from reference import EOS, Listed, compare, on_every_machine, vocabulary_of, words_over

import oc_backend as oc
from oc_backend.compiling.constraint import Constraint
from oc_backend.compiling.generations import Generations
from oc_backend.compiling.sources import Lowered
from oc_backend.frontends import regex
from oc_backend.grammar.form import Grammar
from oc_backend.grammar.terminals import Role, Substring


def constraint_of(vocabulary, draw):
    """`draw` gives the alternatives of the root, each a list of symbols."""
    grammar = Grammar()
    grammar.root = grammar.rule("root")
    for symbols in draw(grammar):
        grammar.alternative(grammar.root, symbols)
    return Constraint(Lowered("grammar", grammar, 0, 0), (), Generations(vocabulary, oc.Limits()))


def test_substrings(seeds):
    vocabulary = vocabulary_of([*words_over(b"ab!", 3), *words_over("é".encode(), 2), b"abab", "aé!".encode()])
    for seed in seeds(150):
        rng = random.Random(seed)
        chunks = ["".join(rng.choices("aabé", k=rng.randint(0, 3))) for _ in range(rng.randint(0, 14))]
        chunks = "".join(chunks) * rng.randint(1, 3) if seed % 2 else chunks
        runs = {"".join(chunks[start:end]) for end in range(len(chunks) + 1) for start in range(end + 1)}
        constraint = constraint_of(
            vocabulary, lambda g, chunks=chunks: [[g.shared_terminal(Substring(chunks)), g.words(["!", "a!"])]]
        )
        texts = [(run + end).encode() for run in runs for end in ("!", "a!")]
        compare(on_every_machine(constraint), Listed(texts), vocabulary, rng, steps=15)


def test_longest_matches(seeds):
    vocabulary = vocabulary_of(words_over(b"ab ", 3))
    patterns = ["a{1,3}", " ?[ab]{1,2}", " ?a(bb)?", " ?b", " {0,2}ab?"]
    texts = [text.decode() for text in words_over(b"ab ", 4)]
    for seed in seeds(60):
        rng = random.Random(seed)
        chosen = [rng.choice(patterns), *rng.choices(patterns[1:], k=2)]
        sentences = [("", set())]  # each with the characters that may not come next
        for pattern in chosen:
            words = [text for text in texts if re.fullmatch(pattern, text)]
            sentences = [
                (text + word, {other[len(word)] for other in words if other.startswith(word) and other != word})
                for text, barred in sentences
                for word in words
                if word[0] not in barred
            ]
        constraint = constraint_of(
            vocabulary,
            lambda g, chosen=chosen: [
                [g.pattern(regex.parse(each, oc.Limits()), roles=Role.LONGEST) for each in chosen]
            ],
        )
        compare(on_every_machine(constraint), Listed(text.encode() for text, _ in sentences), vocabulary, rng, steps=12)


@pytest.mark.parametrize("specials", [False, True])
def test_a_named_token_is_not_text(specials):
    vocabulary = oc.Vocabulary([b"<eos>", b"<", b"a", b"<a", b"<s>"], eos_ids=[EOS], special_ids=[4])
    text = regex.parse("[<a]+", oc.Limits())
    guide = constraint_of(
        vocabulary, lambda g: [[g.pattern(text)], [g.tokens(["<a"]), g.tokens([1], exclude=True, specials=specials)]]
    ).guide()
    assert guide.allowed_tokens().tolist() == [1, 2, 3]
    assert guide.advance(2)
    assert guide.allowed_tokens().tolist() == [EOS, 1, 2]
    assert not guide.advance(3)
    guide.reset()
    assert guide.advance(3)
    assert guide.allowed_tokens().tolist() == [2, 3] + [4] * specials
