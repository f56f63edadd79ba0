"""Guides of one constraint on many threads build tables and recipes together, and get the usual masks."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from reference import slices_of, vocabulary_of

import oc_backend as oc

TEXT = b'{"id": "ab-12", "tags": ["tea", "milk and tea"], "note": "see (a (b)) zebra"} (ab (zebra)) tea'
TAGS = {"type": "array", "items": {"type": "string", "maxLength": 20}, "uniqueItems": True}
SOURCES = [
    ("json_schema", {"type": "object", "properties": {"id": {"pattern": r"^[a-z]{2,9}-\d+$"}, "tags": TAGS}}),
    ("grammar", 'root ::= [a-z ]{1,5} root | "(" root ")" root | "(" root | ""'),
    ("regex", "[a-z ]*a[a-z ]{6}"),
]


def masks(compiler, source, seed):
    rng, found = random.Random(seed), []
    guide = compiler.compile(*source).guide(budget=40 if seed % 2 else None)
    while len(found) < 30 and not guide.is_finished():
        found.append(guide.allowed_tokens().tolist())
        guide.draft(4)
        assert guide.advance(rng.choice(found[-1])), guide.error
    return found


@pytest.mark.parametrize("source", SOURCES)
def test_threads_share_one_constraint(source):
    vocabulary = vocabulary_of(
        sorted({*slices_of([TEXT], random.Random(0), 300, 6), *(bytes([b]) for b in range(256))})
    )
    shared = oc.Compiler(vocabulary)
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda seed: masks(shared, source, seed), range(12)))
    assert together == [masks(oc.Compiler(vocabulary), source, seed) for seed in range(12)]
