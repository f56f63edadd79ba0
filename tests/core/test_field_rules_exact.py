"""Under the rules on a field, every mask equals the one worked out from a list of all valid texts."""

import random
from collections import Counter

import finite
from field_rules import IMPORTS, Maker, obeys
from reference import Listed, compare, on_every_machine, slices_of, vocabulary_of

import oc_backend as oc

RULES = {"equal", "notEqual", "defines", "refersTo", "uniqueBy", "greaterThan", "atLeast", "lessThan", "atMost"}


def check_seed(seed):
    rng = random.Random(seed)
    try:
        schema, candidates = Maker(rng).whole()
    except finite.TooLarge:
        return "too large"
    texts = [finite.dump(each) for each in candidates if obeys(schema, each)]
    vocabulary = vocabulary_of(slices_of([b"[]{}", *map(finite.dump, candidates)], rng, 150))
    compiler = oc.Compiler(vocabulary, whitespace="compact", property_order="declared")
    try:
        constraint = compiler.json_schema(schema, imports={"data": IMPORTS})
        compare(on_every_machine(constraint), Listed(texts), vocabulary, rng, steps=40)
        lost = [text for text in texts if constraint.recognizer().advance(text) != "accepting"]
        assert not lost, lost[:3]
    except oc.UnsatisfiableError:
        assert not texts, (seed, schema)
        return "empty"
    except oc.UnsupportedError as error:
        assert error.keyword in RULES and "x-oc" in error.where, (seed, error)
        return f"refused: {error.detail}"
    except AssertionError as error:
        raise AssertionError(f"seed {seed}: {schema}\n{error}") from None
    return "compared"


def test_masks_match_brute_force(seeds):
    outcomes = Counter(check_seed(seed).split(":")[0] for seed in seeds(400))
    assert outcomes["compared"] > 5 * outcomes["refused"] and outcomes["compared"] > outcomes.total() / 2
