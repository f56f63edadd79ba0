"""Shared tables and their shortcuts give the masks that reading each token byte by byte gives."""

import random

import pytest
from reference import ByBytes, compare, slices_of, vocabulary_of

import oc_backend as oc

SETS = ["[a-z]", "[a-z ]", ".", "[^/]", r"[\w-]", r"\S", "[a-f0-9]", "[^\n]", "(?:[a-z]|%4)", "[a-zé]"]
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


@pytest.mark.parametrize("longest", [4, 24])
def test_random_patterns(seeds, longest):
    stretches = slices_of([text.encode() for text in TEXTS], random.Random(0), 300, longest)
    vocabulary = vocabulary_of(sorted({*stretches, *(bytes([byte]) for byte in range(256))}))
    compiler = oc.Compiler(vocabulary, limits=oc.Limits(automaton_states=2000))
    compared = 0
    for seed in seeds(200):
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
    assert compared > len(seeds(200)) // 2
