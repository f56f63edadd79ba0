"""Shared tables and their shortcuts give the masks that reading each token byte by byte gives."""

import random

import pytest
from reference import ByBytes, compare, slices_of, vocabulary_of, words_over

import oc_backend as oc

SETS = ["[a-z]", "[a-z ]", ".", "[^/]", r"[\w-]", r"\S", "[a-f0-9]", "[^\n]", "(?:[a-z]|%4)", "[a-zé]"]
SETS += ["[A-Z]", "[a-zA-Z]", "[^é]", "[^A-Z]", r"[\s\S]", r"\p{L}"]
COUNTS = ["*", "+", "{3}", "{1,6}", "{2,14}", "{20}", "{0,40}", "{30,}", ""]
GLUE = ["", "", "/", "-", " ", " ", "ab", "z?", "(?:/a|-)", '"', "é"]
MARKERS = ["q/ab", "a-", "/a-", "%4 ", "zebra", "_9"]
TEXTS = ['ab zebra-q/ab%4 "x", z_9\\n é—日本 0f3a/a-zz"', "abcdefghijklmnopqrstuvwxyzabcdefg\n\u2028z", '["az","az"]']
TEXTS += [" abé zz é-a 日 a/ab az az"]


def random_runs(rng):
    parts = [rng.choice(SETS) + rng.choice(COUNTS) + rng.choice(GLUE) for _ in range(rng.choice([1, 1, 2]))]
    return rng.choice(["", "", "", " ", " ?"]) + "".join(parts)


def random_constraint(compiler, rng):
    pattern = rng.choice(["^", "^", ""]) + random_runs(rng) + rng.choice(["$", "$", ""])
    if rng.random() < 0.1:
        return compiler.structural_tag({"format": {"type": "any_text", "excludes": rng.sample(MARKERS, 2)}})
    if rng.random() < 0.25:
        first, second, third = (random_runs(rng).replace("/", r"\/").replace("\n", r"\n") for _ in range(3))
        return compiler.grammar(f"start: A start B | C\nA: /{first}/\nB: /{second}/\nC: /{third}/")
    if rng.random() < 0.25:
        return compiler.regex(pattern)
    least, most = sorted(rng.choices([0, 0, 0, 2, 5, 13, 16, 25, 38, 60, 300], k=2))
    lengths = rng.choice([{}, {"maxLength": most}, {"minLength": least}, {"minLength": least, "maxLength": most}])
    test = rng.choice([{"pattern": pattern}, {"pattern": pattern}, {"not": {"pattern": pattern}}, {}])
    string = {"type": "string", **test, **lengths}
    shapes = [{"type": "array", "items": string, "uniqueItems": True, "minItems": 1}, string, string]
    return compiler.json_schema(
        rng.choice([*shapes, {"type": "object", "propertyNames": string}]), whitespace="compact"
    )


def stretches(longest):
    return slices_of([text.encode() for text in TEXTS], random.Random(0), 300, longest)


def words():
    """Enough of each kind for slices to have rows, beside tokens that are nearly words."""
    rng = random.Random(0)
    ends = [*(letter.encode() for letter in 'Zé日\u2028\xa0-"\n'), b"\xc3", b"\xa9", b"a" * 13, b'",']
    short = [*words_over(b"abz", 6), *words_over(b"AZ", 3)]
    mixed = [rng.choice(short[:40]) + rng.choice(ends) + rng.choice([b"", b"", b"a", b"Az"]) for _ in range(200)]
    return [*short, *mixed, *(rng.choice([b" ", b" ", b"-", b'"']) + word for word in rng.sample(short + mixed, 300))]


@pytest.mark.parametrize(("tokens", "count"), [(stretches(4), 200), (stretches(24), 200), (words(), 40)])
def test_random_patterns(seeds, tokens, count):
    vocabulary = vocabulary_of(sorted({*filter(None, tokens), *(bytes([byte]) for byte in range(256))}))
    compiler = oc.Compiler(vocabulary, limits=oc.Limits(automaton_states=2000, step_work=10**8, table_work=10**8))
    compared = 0
    for seed in seeds(count):
        rng = random.Random(seed)
        try:
            constraint = random_constraint(compiler, rng)
        except (oc.UnsatisfiableError, oc.LimitError):
            continue
        try:
            compare([constraint], ByBytes(constraint), vocabulary, rng, steps=12)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from None
        compared += 1
    assert compared > len(seeds(count)) // 2


@pytest.mark.parametrize("others", [True, False])
def test_overlapping_key_patterns(others):
    """All but the first class of keys judge only the tokens that it leaves."""
    values = {name: {"enum": [0, number]} for number, name in enumerate(["abz", "zzz", "Az"], 1)}
    schema = {"type": "object", "patternProperties": values, "additionalProperties": others}
    vocabulary = vocabulary_of(sorted({*words(), b'z":1', b'zz":2', b'":3', *(bytes([byte]) for byte in range(256))}))
    constraint = oc.Compiler(vocabulary).json_schema(schema, whitespace="compact")
    matcher = ByBytes(constraint)
    for text in (b'{"', b'{"ab', b'{"abzz', b'{"zzzA', b'{"Az":3,"A', b'{"Az":0,"Az'):
        guide = constraint.guide()
        assert all(guide.advance(vocabulary.tokens.index(bytes([byte]))) for byte in text)
        expected = [at for at, token in enumerate(vocabulary.tokens) if at and matcher.is_prefix(text + token)]
        assert guide.allowed_tokens().tolist() == expected
